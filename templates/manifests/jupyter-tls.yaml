apiVersion: v1
kind: Secret
metadata: {namespace: gkube-addons, name: jupyter-tls}
type: kubernetes.io/tls
data:
  tls.crt: ${certificate}
  tls.key: ${key}
