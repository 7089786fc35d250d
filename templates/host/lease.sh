# Takes, renews or (with 0 seconds) gives up the cluster's lease. Prints the holder if it is
# another's. Time is this host's uptime, so no clock needs to agree with any other.
# A run that has `looked_at` the hosts already gets it only if nobody has had it since.
: "${id:?}" "${holder:?}" "${seconds:?}" "${renewing?}" "${looked_at?}" "${boot_id?}"
set -eu
mkdir -p /run/gkube
chmod 700 /run/gkube
exec 9>>/run/gkube/lease
flock 9

now=$(cut -d. -f1 /proc/uptime)
# A reboot erases the last holder.
[ -z "$looked_at" ] || { [ "$looked_at" -ge 0 ] && grep -qxF "$boot_id" /proc/sys/kernel/random/boot_id; } || exit 75
if read -r owner until name </run/gkube/lease && [ "$owner" != "$id" ]; then
    # Whoever has had it since we did may have changed what we saw, even if they are done.
    if [ "$until" -ge "${looked_at:-$((now + 1))}" ] || [ -n "$renewing" ]; then
        printf '%s\n' "$name"
        exit 75
    fi
fi
printf '%s %s %s\n' "$id" "$((now + seconds))" "$holder" >/run/gkube/lease
