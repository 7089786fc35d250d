# Stops the control plane and sets etcd's data aside. Unless the master only `withdraws`, the data
# and the CA certificates in $work take its place.
: "${work:?}" "${withdraws?}"
mkdir -p /etc/kubernetes
cd /etc/kubernetes || exit
now=$(date -u +%Y%m%dT%H%M%SZ)

set_aside() {
    systemctl stop kubelet
    end_static_pods kube-apiserver kube-controller kube-scheduler etcd
    # Without them an empty etcd cannot start by itself after a reboot.
    [ -z "$withdraws" ] || rm -f manifests/etcd.yaml manifests/kube-*.yaml /var/lib/gkube/joined
    # From a disk of its own the data would be copied, which can stop half way or fill the other.
    aside=/var/lib/gkube
    [ "$(findmnt -n -o TARGET -T /var/lib/etcd/)" = "$(findmnt -n -o TARGET -T $aside/)" ] || aside=/var/lib/etcd
    [ ! -e /var/lib/etcd/member ] || mv /var/lib/etcd/member "$aside/etcd-before-$now"
}

# kubeadm makes the rest again, for this host's name and address.
bring_files() {
    mkdir -p "$work/files" pki/etcd
    tar -C "$work/files" -xf "$work/kubernetes.tar"
    for file in ca.crt ca.key sa.key sa.pub front-proxy-ca.crt front-proxy-ca.key etcd/ca.crt etcd/ca.key; do
        cmp -s "$work/files/pki/$file" "pki/$file" || cp -p "$work/files/pki/$file" "pki/$file"
    done
    # The data is of no use without the key that encrypted it.
    key=api-server/encryption.yaml
    if [ -e "$work/files/$key" ] && ! cmp -s "$work/files/$key" "$key"; then
        [ ! -e "$key" ] || cp -p "$key" "/var/lib/gkube/etcd-before-$now.encryption.yaml"
        mkdir -p api-server && cp -p "$work/files/$key" "$key"
    fi
    (
        cd "$work/files" || exit
        rm -f admin.conf super-admin.conf kubelet.conf controller-manager.conf scheduler.conf \
            manifests/etcd.yaml manifests/kube-apiserver.yaml manifests/kube-controller-manager.yaml \
            manifests/kube-scheduler.yaml pki/apiserver* pki/front-proxy-client.* \
            pki/etcd/server.* pki/etcd/peer.* pki/etcd/healthcheck-client.*
        tar -cf - .
    ) | tar --skip-old-files -xf -
    [ ! -e /sys/fs/selinux/enforce ] || restorecon -R /etc/kubernetes /var/lib/etcd || true
}

if [ -n "$withdraws" ]; then
    set_aside
elif [ -e "$work/data/member" ]; then
    trap '' HUP
    bring_files
    set_aside
    mv "$work/data/member" /var/lib/etcd/member
    sync -f /var/lib/etcd
    rm -rf "$work"
fi
