# Each active port writes to itself, which measures the adapter and its PCIe link.
command -v ib_write_bw >/dev/null || exit 0
for port in /sys/class/infiniband/*/ports/*; do
    device=${port%/ports/*}
    grep -q ACTIVE "$port/state" || continue
    ! timeout 20 grep -qas SW_MNG "$device/device/vpd" || continue
    set -- -d "${device##*/}" -i "${port##*/}" -p 18517 -s 1048576 -D 5 -F --report_gbits
    echo "port $2 $4"
    timeout 60 ib_write_bw "$@" >/dev/null 2>&1 </dev/null &
    # Until it listens, or has ended. /proc has the port in hexadecimal.
    for _ in $(seq 100); do
        ! grep -qis ':4855 .* 0A ' /proc/net/tcp /proc/net/tcp6 || break
        kill -0 $! 2>/dev/null || break
        sleep 0.1
    done
    timeout 60 ib_write_bw "$@" 127.0.0.1 2>&1 </dev/null
    wait
done
