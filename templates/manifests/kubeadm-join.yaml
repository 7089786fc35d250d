apiVersion: ${api}
kind: JoinConfiguration
discovery:
  file:
    kubeConfigPath: /run/gkube/discovery.conf
  tlsBootstrapToken: ${token}
controlPlane: ${control_plane}
nodeRegistration: ${registration}
---
# The discovery file: it names the API server and its CA certificate.
apiVersion: v1
kind: Config
clusters:
  - name: cluster
    cluster:
      server: ${server}
      certificate-authority-data: ${authority}
contexts:
  - name: join
    context: {cluster: cluster, user: node}
current-context: join
users:
  - name: node
    user:
      token: ${token}
---
apiVersion: v1
kind: Secret
type: bootstrap.kubernetes.io/token
metadata:
  namespace: kube-system
  name: ${secret_name}
stringData:
  description: gkube joins one node with this token, and then deletes it
  token-id: ${token_id}
  token-secret: ${token_secret}
  expiration: ${expiration}
  usage-bootstrap-authentication: "true"
  auth-extra-groups: system:bootstrappers:kubeadm:default-node-token
