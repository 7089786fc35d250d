# The audit log stays, as other logs do.
rm -rf /etc/kubernetes/api-server /var/lib/gkube/kube-apiserver-before.yaml
