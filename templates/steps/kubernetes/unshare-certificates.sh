# kubeadm would keep them for two hours, with a token that only sets their expiry.
export no_proxy='*' NO_PROXY='*'
kubectl() { command kubectl --kubeconfig /etc/kubernetes/admin.conf --cache-dir /run/gkube/kubectl -n kube-system "$@"; }
owner=$(kubectl get secret kubeadm-certs --ignore-not-found -o 'jsonpath={.metadata.ownerReferences[0].name}')
kubectl delete secret --ignore-not-found kubeadm-certs ${owner:+"$owner"}
