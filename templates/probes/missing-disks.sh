# The disks that a service's drop-in waits for, and that are not mounted.
for file in /etc/systemd/system/*.service.d/gkube-disks.conf; do
    [ -f "$file" ] || continue
    awk 'NR == FNR { mounted[$5]; next } $1 $2 == "#Disk:" && !($3 in mounted) { print $3, $5, FILENAME }' \
        /proc/self/mountinfo "$file"
done | found missing-disk
