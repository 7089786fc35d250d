# Whether unattended-upgrades reboots the host.
[ -x /usr/bin/unattended-upgrade ] || exit 0
apt-config dump --format '%v%n' Unattended-Upgrade::Automatic-Reboot | grep -xiE 'true|yes|on|1' | found automatic-reboot
