# Fails unless the runtimes' data can be copied into `folder`. An empty root is not copied.
: "${folder:?}" "${containerd_root?}" "${docker_root?}"
kibibytes() { du -sxk --exclude='before-data-dir.*' "$1/" 2>/dev/null | awk '{ n = $1 } END { print n + 0 }'; }

needed=0
free=$(df -Pk "$folder" | awk 'NR == 2 { print $4 }')
measure() {
    [ -n "$2" ] || return 0
    for mark in "$2"/btrfs/subvolumes/* "$2"/zfs/graph/* "$2"/devicemapper/metadata \
        "$2"/*.btrfs/snapshots/* "$2"/*.zfs/metadata.db "$2"/*.devmapper/*.db; do
        [ -e "$mark" ] || continue
        echo "$2 has layers in btrfs, zfs or the device mapper, which a copy of the files would break" >&2
        exit 1
    done
    needed=$((needed + $(kibibytes "$2")))
    # What an unfinished move left there is replaced.
    free=$((free + $(kibibytes "$folder/$1") + $(kibibytes "$folder/.gkube-$1")))
}
measure containerd "$containerd_root"
measure docker "$docker_root"

if [ "$free" -le "$needed" ]; then
    echo "the copy takes $((needed / 1024)) MiB, and $folder has $((free / 1024)) MiB free" >&2
    exit 1
fi
