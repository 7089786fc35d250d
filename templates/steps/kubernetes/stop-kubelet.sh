# Without a reload, which can take the GPUs from containers outside Kubernetes.
systemctl --no-reload disable kubelet
systemctl stop kubelet
