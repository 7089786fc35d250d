# Headless, so that Prometheus finds every node's exporter behind the name.
apiVersion: v1
kind: Service
metadata:
  namespace: gkube-addons
  name: dcgm-exporter
  labels: {name: gkube-dcgm-exporter}
  annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9400"}
spec:
  clusterIP: None
  selector: {name: gkube-dcgm-exporter}
  ports: [{name: metrics, port: 9400}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {namespace: gkube-addons, name: dcgm-exporter}
spec:
  selector:
    matchLabels: {name: gkube-dcgm-exporter}
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 100%}}
  template:
    metadata:
      labels: {name: gkube-dcgm-exporter}
    spec:
      nodeSelector: {nvidia.com/gpu.present: "true"}
      # It holds the GPUs open, which would keep MIG from changing.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: gkube/plugin, operator: NotIn, values: [moving]}]}]
      tolerations: [{operator: Exists}]
      automountServiceAccountToken: false
      volumes: [{name: pods, hostPath: {path: /var/lib/kubelet/pod-resources}}]
      containers:
        - name: exporter
          image: ${image}
          env:
            - {name: DCGM_EXPORTER_LISTEN, value: ":9400"}
            - {name: DCGM_EXPORTER_KUBERNETES, value: "true"}
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          ports: [{name: metrics, containerPort: 9400}]
          readinessProbe:
            httpGet: {path: /health, port: 9400}
            periodSeconds: 3
          # The profiling counters need SYS_ADMIN.
          securityContext:
            runAsUser: 0
            capabilities: {add: [SYS_ADMIN], drop: [ALL]}
          volumeMounts: [{name: pods, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}]
