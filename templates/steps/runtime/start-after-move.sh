# Starts what copy-data.sh stopped, on whichever directories the configuration names by now.
list=/var/lib/gkube/stopped-for-move
status=0
for unit in containerd.service docker.socket docker.service cri-docker.service kubelet.service; do
    grep -qsxF "$unit" "$list" || continue
    # Its configuration was rolled back after it had started.
    if [ -e "/var/lib/gkube/pending/${unit%.service}" ]; then verb=restart; else verb=start; fi
    systemctl "$verb" "$unit" || status=1
done
[ "$status" != 0 ] || rm -f "$list"
exit "$status"
