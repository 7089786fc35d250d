# systemd is not reloaded, which could cut containers off their GPUs. Other files in the directory stay.
: "${units:?}" "${files:?}" "${snapshots:?}"
for unit in $units; do
    systemctl --no-reload disable "$unit" 2>/dev/null || true
    systemctl stop "$unit" 2>/dev/null || true
    systemctl reset-failed "$unit" 2>/dev/null || true
    rm -f "/var/lib/systemd/timers/stamp-$unit"
done
rm -rf "$snapshots"/*-????-??-??T??????Z.backup "$snapshots/backup.daily" "$snapshots/.cluster-configuration"
# shellcheck disable=SC2086 # a list of gkube's own paths
rm -f $files
rmdir "$snapshots" /etc/gkube 2>/dev/null || true
