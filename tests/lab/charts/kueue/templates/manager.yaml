{{- $own := .Values.controllerManager }}
{{- $config := .Values.managerConfig.controllerManagerConfigYaml }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: kueue}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kueue}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, namespace: {{ .Release.Namespace }}, name: kueue}]
---
apiVersion: v1
kind: Secret
metadata: {name: kueue-webhook-server-cert}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: kueue}
data: {config.yaml: {{ toJson $config }}}
---
apiVersion: v1
kind: Service
metadata: {name: kueue-webhook-service}
spec:
  selector: {app: kueue}
  ports: [{port: 443, targetPort: 9443}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: kueue-controller-manager}
spec:
  selector: {matchLabels: {app: kueue}}
  template:
    metadata:
      labels: {app: kueue}
      annotations: {config: {{ sha256sum $config }}}
    spec:
      serviceAccountName: kueue
      priorityClassName: {{ $own.manager.priorityClassName }}
      nodeSelector: {{ toJson $own.nodeSelector }}
      tolerations: {{ toJson $own.tolerations }}
      volumes:
        - {name: config, configMap: {name: kueue}}
        - {name: certificate, secret: {secretName: kueue-webhook-server-cert}}
        - {name: visibility, emptyDir: {}}
      containers:
        - name: manager
          image: {{ $own.manager.image.repository }}:{{ .Chart.AppVersion }}
          args: [--config=/config/config.yaml, --zap-log-level=2]
          resources: {{ toJson $own.manager.resources }}
          readinessProbe: {{ merge (dict "httpGet" (dict "path" "/readyz" "port" 8081)) $own.readinessProbe | toJson }}
          volumeMounts:
            - {name: config, mountPath: /config}
            - {name: certificate, mountPath: /tmp/k8s-webhook-server/serving-certs}
            - {name: visibility, mountPath: /visibility}
