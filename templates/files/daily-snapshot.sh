# Saves a backup of this master in `snapshots`, and keeps the last seven.
: "${snapshots:?}" "${master:?}" "${fields:?}"
umask 077
mkdir -p "$snapshots"
chmod 700 "$snapshots"
exec 9<"$snapshots"
flock 9

folder=$snapshots/backup.daily
data=$(sed -n 's/^ *- --data-dir=//p' /etc/kubernetes/manifests/etcd.yaml)
clean_up() { rm -rf "$folder" "${data:?}"/gkube-backup.daily*; }
trap clean_up EXIT
trap 'exit 1' HUP INT TERM
clean_up

# etcd may be starting, after a boot. A member without a quorum would give old data a new date.
await_etcd() {
    for _ in $(seq 60); do
        ! etcdctl endpoint health || return 0
        sleep 10
    done
    return 1
}

# The data is there twice for a moment. Below 15% and 10% a kubelet starts to evict pods.
check_room() {
    needed=$(($(stat -c %s "$data/member/snap/db") / 512 + $(du -sk /etc/kubernetes/ | cut -f1)))
    df -k --output=avail,size "$1" | awk -v needed="$needed" '
        function crosses(share) { return $1 >= $2 * share && $1 - needed < $2 * share }
        NR == 2 { exit $1 - needed < 1048576 || crosses(0.15) || crosses(0.1) }' && return
    echo "no room for a snapshot on the disk of $1" >&2
    return 1
}

# The API's own JSON member. While the API is down, the last one that it gave serves.
cluster_configuration() {
    kept=$snapshots/.cluster-configuration
    if kubectl --kubeconfig /etc/kubernetes/admin.conf --request-timeout 30s \
        get --raw /api/v1/namespaces/kube-system/configmaps/kubeadm-config |
        grep -oE '"ClusterConfiguration": *"([^"\\]|\\.)*"' >"$folder/configuration"; then
        sync "$folder/configuration"
        mv "$folder/configuration" "$kept"
    fi
    if [ -s "$kept" ]; then cut -d: -f2- "$kept"; else echo null; fi
}

sum() { sha256sum <"$1" | cut -d' ' -f1; }

write_manifest() {
    version=$(sed -n 's|^ *image: .*/kube-apiserver:v\([0-9]*\.[0-9]*\.[0-9]*\).*|\1|p' /etc/kubernetes/manifests/kube-apiserver.yaml)
    record=$(cat /var/lib/gkube/host.json)
    configuration=$(cluster_configuration)
    printf '%s, "created": "%s", "kubernetes_version": "%s",\n"record": %s,\n"cluster_configuration": %s,\n' \
        "${fields%?}" "$created" "${version:?}" "${record:?}" "$configuration" >manifest.json
    printf '"files": {"etcd.db": "%s", "kubernetes.tar": "%s"}}\n' "$(sum etcd.db)" "$(sum kubernetes.tar)" >>manifest.json
    sha256sum manifest.json >manifest.sha256
}

await_etcd
check_room "$data"
check_room "$snapshots"
created=$(date -u +%Y-%m-%dT%H:%M:%SZ)
take_snapshot
cd "$folder" || exit
write_manifest
tar --format=ustar -cf whole etcd.db kubernetes.tar manifest.json manifest.sha256
sync whole

name=$master-$(echo "$created" | tr -d :).backup
mv whole "$snapshots/$name"
cd "$snapshots" || exit
sync .
# The new one stays even if the clock has gone back.
printf '%s\n' "$master"-????-??-??T??????Z.backup | grep -vxF "$name" | sort -r | tail -n +7 | xargs -r rm -f
echo "saved $snapshots/$name"
