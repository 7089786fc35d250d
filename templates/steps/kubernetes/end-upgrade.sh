cd /var/lib/gkube || exit
[ ! -e pending/downloads ] || dnf -q clean packages
rm -f driver-before.json NVIDIA-*.run pending/downloads
