# Goes before apt.sh and dnf.sh, which define `installed`.
exec 8>/run/gkube/packages.lock
flock 8
! command -v cloud-init >/dev/null 2>&1 || timeout 600 cloud-init status --wait >/dev/null 2>&1 || true

# What gkube itself brought is all that `down --purge` may remove.
update_record() {
    installed | sort -u >/run/gkube/packages-after
    [ -s /run/gkube/packages-after ] || return 0
    record=/var/lib/gkube/installed
    touch "$record"
    comm -13 /run/gkube/packages-before /run/gkube/packages-after | sort -u - "$record" |
        comm -12 - /run/gkube/packages-after >"$record.new"
    mv "$record.new" "$record"
}

keep_record() {
    installed | sort -u >/run/gkube/packages-before
    trap update_record EXIT
}

# What gkube itself held is all that it releases. A hold is recorded before it is set, and forgotten
# after it has ended.
holds=/var/lib/gkube/held

record_holds() {
    touch "$holds"
    printf '%s\n' "$@" | sort -u - "$holds" >"$holds.new"
    mv "$holds.new" "$holds"
}

forget_holds() {
    [ -e "$holds" ] || return 0
    printf '%s\n' "$@" | sort -u | comm -13 - "$holds" >"$holds.new"
    mv "$holds.new" "$holds"
    [ -s "$holds" ] || rm "$holds"
}
