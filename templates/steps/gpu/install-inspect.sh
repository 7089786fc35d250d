# Installs the base64 binary in `gkube`, unless this host has another architecture or lacks its libraries.
: "${gkube?}" "${path:?}" "${record:?}" "${version:?}"

mkdir -p "${path%/*}"
new=$(mktemp "${path%/*}/.gkube.XXXXXX")
trap 'rm -f "$new"' EXIT
printf '%s' "$gkube" | base64 -d >"$new"
chmod 755 "$new"

if answer=$("$new" --version 2>&1) && [ "$answer" = "gkube $version" ]; then
    printf '%s\n' "$version" >"$record"
    mv -fT "$new" "$path"
    [ ! -e /sys/fs/selinux/enforce ] || restorecon "$path" || true
else
    rm -f "$path"
    reason=$(printf '%s\n' "$answer" | sed "s|.*$new: ||; q" | cut -c1-160)
    printf '%s\n' "$version" "${reason:-it does not start}" >"$record"
fi
