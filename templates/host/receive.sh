# Saves the standard input as `path`, unless that is there already.
: "${path:?}" "${size:?}" "${sha256:?}"
is_right() { [ -f "$1" ] && [ "$(sha256sum <"$1" | cut -d' ' -f1)" = "$sha256" ]; }

! is_right "$path" || exit 0
umask 077
mkdir -p "${path%/*}"
trap 'rm -f "$path.part"' EXIT
head -c "$size" >"$path.part"
is_right "$path.part" || {
    echo "wrong checksum: the file was corrupted in transfer" >&2
    exit 1
}
mv "$path.part" "$path"
