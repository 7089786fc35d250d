# Replaces the scheduler's manifest and gkube's configuration of it, and rolls both back unless a
# new scheduler stays healthy. No `config` removes gkube's. The kubelet starts whatever is in its
# directory, so nothing is prepared or kept there.
: "${manifest:?}" "${expected:?}" "${config?}" "${original?}" "${own_config?}" "${health:?}"
live=/etc/kubernetes/manifests/kube-scheduler.yaml
folder=/etc/kubernetes/gpushare
state=/var/lib/gkube/scheduler
unfinished=/var/lib/gkube/pending/scheduler

# A second scheduler in an ordinary pod has a network of its own.
schedulers() {
    grep -lx kube-scheduler /proc/[0-9]*/comm 2>/dev/null | cut -d/ -f3 | while read -r pid; do
        [ "$(readlink "/proc/$pid/ns/net")" != "$(readlink /proc/1/ns/net)" ] || echo "$pid"
    done
}

all_logs() { find /var/log/pods/kube-system_kube-scheduler-*/ -name '*.log' 2>/dev/null; }
new_logs() { all_logs | grep -vxF "$old_logs"; }

# Waits until a new process has been healthy for five seconds. Gives up at the start numbered $1.
await() {
    deadline=$(($(date +%s) + 240)) steady=0 last='' starts=''
    while [ "$steady" -lt 5 ]; do
        sleep 1
        now=$(schedulers)
        if [ -n "$now" ] && [ "$now" = "$last" ] && ! echo "$now" | grep -qxF "$old" &&
            curl --silent --fail --insecure --noproxy '*' --max-time 3 --output /dev/null "$health"; then
            steady=$((steady + 1))
            continue
        fi
        steady=0 last=$now
        # Each start has a log, which the kubelet keeps only for a while.
        starts=$({ echo "$starts"; new_logs; } | sort -u)
        [ "$(echo "$starts" | grep -c .)" -lt "$1" ] && [ "$(date +%s)" -lt "$deadline" ] || return 1
    done
}

# $1 becomes $2, all at once.
install_file() {
    cp "$1" /etc/kubernetes/.gkube-new && chmod "$3" /etc/kubernetes/.gkube-new &&
        sync /etc/kubernetes/.gkube-new && mv -f /etc/kubernetes/.gkube-new "$2" || return 1
    [ ! -e /sys/fs/selinux/enforce ] || restorecon "$2" || true
}

# Makes the pair of files with this name the live ones.
switch_to() {
    old=$(schedulers) old_logs=$(all_logs)
    ! cmp -s "$state/$1.manifest" "$live" || old=
    [ ! -s "$state/$1.config" ] || { mkdir -p "$folder" && install_file "$state/$1.config" "$folder/scheduler.yaml" 644; } || return 1
    install_file "$state/$1.manifest" "$live" "$(stat -c %a "$live")" && await "$2" || return 1
    [ -s "$state/$1.config" ] || rm -rf "$folder" "$state"
    rm -f "$unfinished" "$state"/new.* "$state"/old.*
}

change() {
    switch_to new 3 && return 0
    echo "the scheduler did not come back. Its last log lines:"
    new_logs | xargs -r ls -tr | tail -n 2 | xargs -r tail -qn 3 | cut -c1-400
    if switch_to old 99; then
        echo "its manifest and configuration were rolled back, and it runs again"
    else
        echo "its manifest and configuration were rolled back, and it still does not run"
    fi
    return 1
}

if [ "$(sha256sum <"$live" | cut -d' ' -f1)" != "$expected" ]; then
    echo "$live has just been changed by something else"
    exit 1
fi

# A rollback would restore a configuration that has never run.
pid=$(schedulers | head -n 1)
if [ -n "$own_config" ] && [ -n "$pid" ] && age=$(ps -o etimes= -p "$pid") &&
    [ "$(stat -L -c %Y "$own_config")" -gt $(($(date +%s) - age + 1)) ]; then
    echo "$own_config has changed since the scheduler started: restart the scheduler with it first"
    exit 1
fi

mkdir -p "$state"
# After an interrupted run, these still hold the last state that worked.
if [ ! -e "$unfinished" ]; then
    cp "$live" "$state/old.manifest"
    cat "$folder/scheduler.yaml" >"$state/old.config" 2>/dev/null || true
fi
printf '%s' "$manifest" >"$state/new.manifest"
printf '%s' "$config" >"$state/new.config"
[ -z "$original" ] || cp "$live" "$state/original.yaml"
sync "$state"/*
: >"$unfinished"
logged change
