# Removes a service of gkube's. systemd is not reloaded, which could cut containers off their GPUs.
: "${service:?}" "${files:?}" "${last_words=}"
systemctl --no-reload disable "$service" 2>/dev/null || true
systemctl stop "$service" 2>/dev/null || true
systemctl reset-failed "$service" 2>/dev/null || true
sh -c "$last_words"
# shellcheck disable=SC2086 # a list of gkube's own paths
rm -f $files
rmdir /etc/gkube 2>/dev/null || true
