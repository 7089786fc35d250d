# Makes $work/data from the snapshot, with the tool in etcd's own image. Nothing that runs is touched.
: "${work:?}" "${config:?}" "${runtime:?}" "${name:?}" "${address:?}" "${token:?}"
trap 'rm -f /run/gkube/restore.yaml' EXIT
printf '%s' "$config" >/run/gkube/restore.yaml

image=$(sed -n 's/^ *image: //p' /etc/kubernetes/manifests/etcd.yaml 2>/dev/null) ||
    image=$(kubeadm config images list --config /run/gkube/restore.yaml | grep '/etcd:')
if [ "$runtime" = docker ]; then
    has_image() { docker image inspect "$image" >/dev/null 2>&1; }
    in_image() { docker run --rm --network none -v "$work:$work" "$image" "$@"; }
else
    has_image() { ctr -n k8s.io images ls -q | grep -qxF "$image"; }
    in_image() {
        if ctr --version | grep -qE ' v?2\.4\.0( |$)'; then
            echo "the ctr of containerd 2.4.0 cannot mount a directory: install another release" >&2
            return 1
        fi
        # Without the "--", a ctr may take the binary's flags for its own.
        ctr -n k8s.io run --rm --mount "type=bind,src=$work,dst=$work,options=rbind:rw" -- \
            "$image" "gkube-$token-$$" "$@"
    }
fi
has_image || kubeadm config images pull --config /run/gkube/restore.yaml

# etcd 3.6 has this only in etcdutl, which some images lack.
in_etcdutl() { in_image etcdutl "$@"; }
in_etcdctl() { in_image etcdctl "$@"; }
complaint=
for tool in in_etcdutl in_etcdctl etcdutl ''; do
    if [ -z "$tool" ]; then
        printf '%s\n' "$complaint" "cannot run etcdutl from $image: fix that, or put etcd's etcdutl in /usr/local/bin" >&2
        exit 1
    fi
    usage=$("$tool" snapshot restore --help 2>&1) || { complaint=${complaint:-$usage} && continue; }
    case $usage in *--initial-cluster*) break ;; esac
done
# Otherwise the revision goes back, and whoever has seen a later one keeps stale objects.
case $usage in
*--bump-revision*) set -- --bump-revision 1000000000 --mark-compacted ;;
*) echo "this etcd cannot raise its revision: restart every kubelet afterwards" && set -- ;;
esac

rm -rf "$work/data" "$work/draft"
peer=https://$address:2380
logged "$tool" snapshot restore "$work/etcd.db" --data-dir "$work/draft" --name "$name" \
    --initial-cluster "$name=$peer" --initial-advertise-peer-urls "$peer" --initial-cluster-token "$token" "$@"
sync -f "$work"
mv "$work/draft" "$work/data"
