# Waits for a step that has outlived its connection, and prints its last log lines.
: "${lock:?}"
flock "/run/gkube/$lock.lock" true
tail -n 15 "/var/lib/gkube/$lock.log" 2>/dev/null || true
