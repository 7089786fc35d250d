: "${service:?}"
systemctl --no-reload disable "$service" 2>/dev/null || true
systemctl stop "$service" 2>/dev/null || true
