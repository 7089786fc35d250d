# The UIDs of pods in which a container has a GPU device, and no privilege that would explain it.
for task in /run/containerd/io.containerd.runtime.v2.task/*/* /run/docker/containerd/daemon/io.containerd.runtime.v2.task/*/*; do
    pid=
    read -r pid <"$task/init.pid" || [ -n "$pid" ] || continue
    for device in "/proc/$pid/root/dev/"nvidia[0-9]*; do
        [ ! -e "$device" ] || grep -qF '"CAP_SYS_ADMIN"' "$task/config.json" ||
            tr _ - <"/proc/$pid/cgroup" | sed -nE 's/.*pod([-0-9a-f]{36}).*/\1/p'
        break
    done
done | sort -u | found pod-with-gpu
