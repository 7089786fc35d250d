# Runs kubeadm with a configuration that may hold a token, and so exists only in memory.
: "${arguments:?}" "${config?}" "${discovery=}"
trap 'rm -f /run/gkube/kubeadm.yaml /run/gkube/discovery.conf' EXIT
printf '%s' "$config" >/run/gkube/kubeadm.yaml

# kubeadm would copy the host's proxy, password and all, into the control plane and kube-proxy.
for variable in $(env | sed -nE 's/^([A-Za-z_][A-Za-z0-9_]*_proxy)=.*/\1/Ip'); do unset "$variable"; done

if [ -n "$discovery" ]; then
    printf '%s' "$discovery" >/run/gkube/discovery.conf
    # What a join that did not finish left behind would fail the next one's checks.
    [ ! -e /etc/kubernetes/kubelet.conf ] || exit 0
    systemctl stop kubelet
    systemctl --no-reload enable kubelet 2>/dev/null
    rm -f /etc/kubernetes/bootstrap-kubelet.conf /etc/kubernetes/pki/ca.crt
fi

# From here on, what kubeadm leaves on the host is gkube's, even if it does not finish.
: >/var/lib/gkube/ran-kubeadm
run() {
    # shellcheck disable=SC2086 # a list of words
    "${kubeadm:-kubeadm}" $arguments ${config:+--config /run/gkube/kubeadm.yaml} || return
    # A master without this mark is taken out of etcd and joined again.
    [ -z "$discovery" ] || [ ! -e /etc/kubernetes/manifests/etcd.yaml ] ||
        echo 'This host has joined the cluster named in host.json.' >/var/lib/gkube/joined
}
logged run || {
    journalctl --no-pager -o cat -n 300 -u kubelet 2>/dev/null | grep -E '^[EF][0-9]{4}|^Error' | tail -n 3 | cut -c1-300
    exit 1
}
