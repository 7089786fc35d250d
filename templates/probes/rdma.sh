# RDMA ports, and what GPUDirect depends on.
for module in ib_uverbs rdma_ucm ib_umad; do
    [ ! -d "/sys/module/$module" ] || echo "$module" | found rdma-module
done
! have ofed_info || echo yes | found rdma-vendor-stack
set -- /sys/class/infiniband/*/ports/*
[ -e "$1" ] || exit 0

# The first line of the first file that can be read.
value() {
    for file; do
        read -r line <"$file" && printf %s "$line" && return
    done
}

# Whether a PCI bridge validates the source of requests: bit 0 of its ACS capability's control.
has_acs() {
    at=256
    for _ in $(seq 64); do
        header=$(od -An -tu4 -j"$at" -N4 "$1/config") && [ -n "$header" ] || return
        if [ $((header & 0xffff)) = 13 ]; then
            control=$(od -An -tu2 -j$((at + 6)) -N2 "$1/config")
            [ $((control & 1)) = 1 ]
            return
        fi
        at=$((header >> 20 & 0xffc))
        [ "$at" -ge 256 ] || return
    done
    return 1
}

for port; do
    device=${port%/ports/*}
    name=${device##*/}
    id=$name
    if [ -e "$device/device/vendor" ] && [ -e "$device/device/class" ]; then
        # These adapters lead to the host's own NVSwitches.
        ! timeout 20 grep -qa SW_MNG "$device/device/vpd" || continue
        path=$(readlink -f "$device/device")
        id=${path##*/}
    fi
    interface=$(value "$port"/gid_attrs/ndevs/0)
    layer=$(value "$port/link_layer")
    if [ "$layer" = InfiniBand ]; then
        mtu=$(timeout 5 ibv_devinfo -d "$name" -i "${port##*/}" | awk '$1 == "active_mtu:" { print $2 }')
        times=$(value "$port/counters/link_downed")
    else
        mtu=$(value "/sys/class/net/$interface/mtu")
        times=$(value "/sys/class/net/$interface/carrier_down_count")
    fi
    printf '%s|' "$id" "$name" "${port##*/}" "$(value "$port/state")" "$(value "$port/phys_state")" "$layer" \
        "$(value "$port/rate")" "$mtu" "$(value "$device/board_id" "$device/device/device")" "$times" \
        "$(value "$device/device/current_link_width")"
    value "$device/device/max_link_width"
    echo
done | found rdma-port

cut -d. -f1 /proc/uptime | found rdma-uptime
! grep -q 'Open Kernel Module' /proc/driver/nvidia/version || echo yes | found rdma-open-module
pid=$(systemctl show -p MainPID --value containerd)
awk '/^Max locked memory/ { print $4 }' "/proc/$pid/limits" | found rdma-memlock

# A virtual machine needs ACS, and the first bridge is the processor's root port.
systemd-detect-virt -q --vm || for device in /sys/class/infiniband/*; do
    bridge=$(readlink -f "$device/device/..")
    while [ -e "$bridge/../config" ]; do
        ! has_acs "$bridge" || echo "${bridge##*/}"
        bridge=${bridge%/*}
    done
done | sort -u | found rdma-acs
