: "${runfile:?}" "${sha256?}" "${module_option?}" "${mark:?}"

# /tmp may be small, or mounted noexec.
work=$(mktemp -d "$runfile.XXXXXX")
trap 'rm -rf "$work" "$runfile"' EXIT

found=$(sha256sum <"$runfile" | cut -d' ' -f1)
if [ -n "$sha256" ] && [ "$found" != "$sha256" ]; then
    echo "wrong checksum: the download has $found, but driver.sha256 says $sha256" >&2
    exit 1
fi

# The mark comes first, as the installer continues when the connection is lost.
: >"$mark"
TMPDIR=$work logged sh "$runfile" --silent --dkms ${module_option:+"$module_option"} || {
    [ -e /usr/bin/nvidia-uninstall ] || rm -f "$mark"
    explain_build
    exit 1
}
