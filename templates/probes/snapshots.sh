# A master's daily snapshots, and whether one is being taken.
if [ -d /var/backups/gkube ]; then
    timeout 10 find /var/backups/gkube/ -maxdepth 1 -type f -name '*-????-??-??T??????Z.backup' -printf 'found snapshot %f\n' ||
        echo 'found snapshots unreadable'
fi
[ "$(systemctl is-active gkube-snapshot.service)" != activating ] || echo 'found snapshots running'
