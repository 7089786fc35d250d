# etcd reads its certificates for each connection, and so is not restarted.
: "${kubelet_config?}" "${must_answer?}"
trap 'rm -rf /run/gkube/renew.yaml /run/gkube/renewed' EXIT
cd /etc/kubernetes || exit
(umask 077 && tar -cf /var/lib/gkube/certificates-before.tar pki ./*.conf)

renew() {
    kubeadm certs renew all || return
    # A kubelet without a valid certificate does not even start the static pods.
    if [ -n "$kubelet_config" ]; then
        printf '%s' "$kubelet_config" >/run/gkube/renew.yaml
        mkdir -p /run/gkube/renewed
        kubeadm init phase kubeconfig kubelet --config /run/gkube/renew.yaml --kubeconfig-dir /run/gkube/renewed || return
        # The kubelet keeps the certificate and the key in one file, which it renews from now on.
        own=/var/lib/kubelet/pki/kubelet-client-$(date +%Y-%m-%d-%H-%M-%S).pem
        (umask 077 && sed -n 's/^ *client-\(certificate\|key\)-data: //p' /run/gkube/renewed/kubelet.conf |
            while read -r part; do echo "$part" | base64 -d; done >"$own") || return
        ln -sf "$own" /var/lib/kubelet/pki/kubelet-client-current.pem
    fi
    end_static_pods kube-apiserver kube-controller kube-scheduler
    # This also ends the kubelet's back-off for those that were crashing.
    systemctl restart kubelet
}
logged renew

[ -n "$must_answer" ] || exit 0
port=$(sed -n 's/^ *- --secure-port=//p' manifests/kube-apiserver.yaml)
address=$(sed -n 's/^ *- --advertise-address=//p' manifests/kube-apiserver.yaml)
deadline=$(($(date +%s) + 240))
until why=$(curl -fsS --noproxy '*' --cacert pki/ca.crt -m 5 "https://$address:$port/readyz" 2>&1); do
    [ "$(date +%s)" -lt "$deadline" ] || { echo "$why" >&2 && exit 1; }
    sleep 0.5
done
