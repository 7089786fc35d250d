systemctl --no-reload disable cri-docker 2>/dev/null || true
systemctl stop cri-docker 2>/dev/null || true

# kubeadm removes no container while cri-dockerd is down, and only warns about it.
if systemctl is-active --quiet docker; then
    docker ps -aq --filter label=io.kubernetes.pod.uid | xargs -r docker rm -f >/dev/null
fi
rm -rf /var/lib/cri-dockerd /run/cri-dockerd.sock
