: "${image:?}"
export no_proxy='*' NO_PROXY='*'
kubectl --kubeconfig /etc/kubernetes/admin.conf --cache-dir /run/gkube/kubectl -n kube-system \
    set image daemonset/kube-proxy "kube-proxy=$image"
