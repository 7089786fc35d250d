apiVersion: v1
kind: Secret
metadata:
  namespace: gkube-addons
  name: jupyter
  annotations:
    gkube/revision: ${revision}
data:
  password: ${password}
---
apiVersion: v1
kind: Service
metadata: {namespace: gkube-addons, name: jupyter}
spec:
  type: ${type}
  selector:
    name: gkube-jupyter
    gkube/tls: ${tls}
  ports:
    - port: ${port}
      targetPort: 8888
      nodePort: ${node_port}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: gkube-addons, name: jupyter}
spec:
  # The old pod holds the GPUs that the new one needs.
  strategy: {type: Recreate}
  selector:
    matchLabels: {name: gkube-jupyter}
  template:
    metadata:
      labels:
        name: gkube-jupyter
        gkube/tls: ${tls}
      annotations:
        gkube/password: ${revision}
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchFields:
                  - key: metadata.name
                    operator: In
                    values:
                      - ${node}
      tolerations: ${tolerations}
      automountServiceAccountToken: false
      # The Service's own variables include JUPYTER_PORT, which the server would take for its port.
      enableServiceLinks: false
      volumes:
        - name: home
          hostPath:
            path: ${folder}
            type: DirectoryOrCreate
        # A pod's own /dev/shm has 64 MiB, too little for data loaders and NCCL.
        - name: shm
          emptyDir: {medium: Memory}
        - ${tls_volume}
      initContainers:
        # The kubelet creates the directory for root. One that has files keeps its owner.
        - name: own-home
          image: ${image}
          command: [sh, -c, '[ -n "$(ls -A /home/jovyan)" ] || chown 1000:100 /home/jovyan']
          env: [{name: NVIDIA_VISIBLE_DEVICES, value: void}]
          securityContext: {runAsUser: 0}
          volumeMounts: [{name: home, mountPath: /home/jovyan}]
      containers:
        - name: notebook
          image: ${image}
          env:
            - name: JUPYTER_TOKEN
              valueFrom: {secretKeyRef: {name: jupyter, key: password}}
            - ${no_gpus}
            - ${tls_arguments}
          resources: ${resources}
          readinessProbe:
            httpGet:
              path: /api
              port: 8888
              scheme: ${scheme}
            periodSeconds: 2
            failureThreshold: 30
          securityContext: {allowPrivilegeEscalation: false}
          volumeMounts:
            - {name: home, mountPath: /home/jovyan}
            - {name: shm, mountPath: /dev/shm}
            - ${tls_mount}
