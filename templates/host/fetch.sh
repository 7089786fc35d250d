# Downloads a file and installs it as `path`, or unpacks it there if `unpack` is set.
# One that was `sent` from a bundle is not downloaded.
: "${url:?}" "${checksum_url?}" "${path:?}" "${mode:?}" "${unpack?}" "${sha256?}" "${member?}"

download() {
    curl --fail --silent --show-error --location --proto "=$3" --proto-redir "=$3" \
        --connect-timeout 20 --speed-limit 1000 --speed-time 60 \
        --output "$2" "$1"
}

if [ -n "$unpack" ]; then folder=$path; else folder=${path%/*}; fi
mkdir -p "$folder"
# By the step's name, so that what a power cut left is cleared away.
work=$folder/.gkube.${lock:-fetch}
rm -rf "$work"
mkdir -m 700 "$work"
trap 'rm -rf "$work"' EXIT
# Plain http may carry only what a checksum verifies.
protocols=https
case $url in http://*) [ -z "$checksum_url$sha256" ] || protocols=http,https ;; esac
if [ -n "${sent-}" ]; then mv "$sent" "$work/file"; else download "$url" "$work/file" "$protocols"; fi

if [ -n "$checksum_url" ]; then
    download "$checksum_url" "$work/sum" https
    sha256=$(awk 'NR == 1 { print $1 }' "$work/sum")
fi
if [ -n "$checksum_url$sha256" ]; then
    found=$(sha256sum <"$work/file" | cut -d' ' -f1)
    if [ "$found" != "$sha256" ]; then
        echo "wrong checksum: the download has $found, but ${checksum_url:-gkube} says $sha256" >&2
        exit 1
    fi
fi
if [ -n "$member" ]; then
    tar -xzOf "$work/file" "$member" >"$work/member"
    mv "$work/member" "$work/file"
fi

# Renaming replaces a binary that is running, and never leaves half of one.
if [ -n "$unpack" ]; then
    mkdir "$work/unpacked"
    tar --no-same-owner -xzf "$work/file" -C "$work/unpacked"
    sync -f "$work" 2>/dev/null || sync
    mv -f "$work"/unpacked/* "$path"
else
    chmod "$mode" "$work/file"
    sync "$work/file"
    mv -fT "$work/file" "$path"
fi
[ ! -e /sys/fs/selinux/enforce ] || restorecon -R "$path" || true
