# Stops every container, and copies the runtimes' data into `folder`. An empty root is not copied.
: "${folder:?}" "${containerd_root?}" "${docker_root?}"

stop() {
    for unit; do
        systemctl is-active --quiet "$unit" || continue
        echo "$unit" >>/var/lib/gkube/stopped-for-move
        systemctl stop "$unit"
    done
}

# Calls its arguments with each namespace and task of containerd's.
each_task() {
    for task in /run/containerd/*.task/*/*; do
        [ -d "$task" ] || continue
        space=${task%/*}
        "$@" "${space##*/}" "${task##*/}" 2>/dev/null || true
    done
}
ask_to_end() { ctr -n "$1" tasks kill "$2"; }
force_to_end() { ctr -n "$1" tasks delete --force "$2"; }
if_running() { ctr -n "$1" tasks ls | grep "^$2 .*RUNNING"; }

# Waits for up to $1 seconds until the command $2 prints nothing for any task.
await() {
    limit=$(($(date +%s) + $1))
    while [ -n "$(each_task "$2")" ] && [ "$(date +%s)" -lt "$limit" ]; do sleep 0.5; done
}

# Containers outlive containerd, and Docker too with live-restore.
stop kubelet.service cri-docker.service docker.service docker.socket
if systemctl is-active --quiet containerd; then
    each_task ask_to_end
    await 30 if_running
    each_task force_to_end
    await 10 echo
fi
stop containerd.service

# Docker records where each container's volumes are, and would go on mounting the old ones.
point_volumes_at() {
    for config in "$partial"/containers/*/config.v2.json; do
        [ -f "$config" ] || continue
        old="\"$real/volumes/" new="\"$1/volumes/" awk '{
            while (at = index($0, ENVIRON["old"])) {
                printf "%s%s", substr($0, 1, at - 1), ENVIRON["new"]
                $0 = substr($0, at + length(ENVIRON["old"]))
            }
            print
        }' "$config" >"$config.new"
        cat "$config.new" >"$config"
        rm "$config.new"
    done
}

copy() {
    from=$2 to=$folder/$1 partial=$folder/.gkube-$1 mark=/var/lib/gkube/moving-$1
    [ -n "$from" ] || return 0
    mkdir -p "$from"
    real=$(readlink -f "$from")
    real=$real awk 'index($2, ENVIRON["real"] "/") == 1 && $3 ~ /^(overlay|tmpfs)$/ { print $2 }' /proc/mounts |
        sort -r | xargs -r umount
    if grep -hsF -e "$from/" -e "$real/" /proc/[0-9]*/mounts | cut -c1-200 | sort -u | head -n 5 | grep . >&2; then
        echo "these mounts still use $from" >&2
        exit 1
    fi

    # Only a copy that no runtime has switched to is thrown away.
    [ "$(sed -n 2p "$mark" 2>/dev/null)" != "$to" ] || rm -rf --one-file-system "$to"
    rm -rf --one-file-system "$partial"
    mkdir -m 700 "$partial"
    chcon --reference="$real" "$partial" 2>/dev/null || true
    # Named on its own, xattr makes a loss an error: overlayfs keeps deletions there.
    logged find "$real" -mindepth 1 -maxdepth 1 ! -name 'before-data-dir.*' ! -name lost+found \
        -exec cp -a --preserve=xattr -t "$partial" {} +
    point_volumes_at "$to"
    chown --reference="$real" "$partial"
    chmod --reference="$real" "$partial"
    sync -f "$partial"
    [ ! -d "$to" ] || rmdir "$to"
    printf '%s\n' "$from" "$to" >"$mark"
    mv -T "$partial" "$to"
}
copy containerd "$containerd_root"
copy docker "$docker_root"
