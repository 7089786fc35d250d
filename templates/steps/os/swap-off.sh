# With no swap left in fstab, systemd would find a swap partition by itself at the next boot.
: "${units?}"
swapoff -a
set -f
for unit in swap.target $units; do
    [ -e "/etc/systemd/system/$unit" ] || printf '%s\n' "$unit" >>/var/lib/gkube/masked-swap
done
systemctl --no-reload mask swap.target
for unit in $units; do
    # A unit file in /etc cannot be masked.
    systemctl mask -- "$unit" || systemctl disable -- "$unit"
done
