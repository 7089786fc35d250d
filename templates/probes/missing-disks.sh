# The disks that a service's drop-in waits for, and that are not mounted. A node that has no drop-in yet goes by fstab.
{
    for file in /etc/systemd/system/*.service.d/gkube-disks.conf; do
        [ -f "$file" ] || continue
        awk 'NR == FNR { mounted[$5]; next } $1 $2 == "#Disk:" && !($3 in mounted) { print $3, $5, FILENAME }' \
            /proc/self/mountinfo "$file"
    done | grep . ||
        [ ! -e /etc/kubernetes/kubelet.conf ] ||
        awk 'NR == FNR { mounted[$5]; next } $1 !~ /^#/ && $4 !~ /noauto/ && !($2 in mounted) &&
            $2 ~ /^\/var(\/lib(\/etcd|\/kubelet|\/containerd)?)?$/ { print $2, $2, FILENAME }' /proc/self/mountinfo /etc/fstab
} | found missing-disk
