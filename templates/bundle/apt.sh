# Downloads each line of `sets` with all that it depends on into $folder/packages, writes
# $folder/index, and prints "NAME VERSION FILE" for each package. gkube's own sources, keys and pins
# are under $folder/root. This host's apt keeps its own state.
: "${folder:?}" "${sets:?}" "${only_list?}"
root=$folder/root
mkdir -p "$folder/lists/partial" "$folder/archives/partial" "$folder/sources" "$folder/packages" \
    "$root/etc/apt/sources.list.d" "$root/etc/apt/preferences.d"

# NVIDIA's repository comes as a package. With a mirror, gkube's own entry stands for the one in it.
for keyring in "$root"/var/lib/gkube/cuda-keyring*.deb; do
    [ ! -e "$keyring" ] || dpkg-deb -x "$keyring" "$root"
done
[ ! -e "$root/etc/apt/sources.list.d/gkube-cuda.list" ] || rm -f "$root"/etc/apt/sources.list.d/cuda*
find /etc/apt/sources.list.d -maxdepth 1 ! -type d ! -name 'gkube-*' -exec cp -L -t "$folder/sources" {} +
for list in "$root"/etc/apt/sources.list.d/*; do
    [ -e "$list" ] || continue
    key=$(sed -n 's/.*signed-by=\([^] ]*\).*/\1/p' "$list" | head -n 1)
    [ ! -f "$root$key" ] || sed -i "s|signed-by=|&$root|" "$list"
    cp "$list" "$folder/sources"
done

: >"$folder/nothing"
printf '%s "%s";\n' Dir::Etc::SourceParts "$folder/sources" Dir::State::Lists "$folder/lists" \
    Dir::Cache "$folder" Dir::Cache::archives "$folder/archives" APT::Sandbox::User root \
    APT::Install-Recommends false Acquire::Retries 3 Acquire::Languages none Debug::NoLocking true >"$folder/apt.conf"
export APT_CONFIG="$folder/apt.conf"
printf '#clear APT::Update::%s;\n' Pre-Invoke Post-Invoke Post-Invoke-Success >"$folder/no-hooks.conf"
apt-get -q -c "$folder/no-hooks.conf" update >&2

resolve() {
    apt-get -qq -y -o "Dir::Etc::PreferencesParts=$pins/all" -o "Dir::Cache::archives=$folder/archives" \
        --download-only --allow-downgrades --ignore-hold --allow-change-held-packages ${only_list:+--print-uris} "$@"
}

printf '%s\n' "$sets" | while read -r packages; do
    set -f
    # shellcheck disable=SC2046,SC2086 # a list of packages
    set -- $(choose_versions $packages)
    pins=$(mktemp -d "$folder/pins.XXXXXX")
    borrow_pins "$pins" "$@"
    cp -r "$root/etc/apt/preferences.d/." "$pins/all"
    # Once for a host that has nothing, and once for what this one would have to upgrade as well.
    resolve -o "Dir::State::status=$folder/nothing" install "$@" >>"$folder/wanted"
    resolve install "$@" >>"$folder/wanted" || true
done

if [ -n "$only_list" ]; then
    awk '/^'\''/ { split($2, part, "_"); sub(/%3a/, ":", part[2]); print part[1], part[2], "-" }' "$folder/wanted" | sort -u
    exit 0
fi
for deb in "$folder"/archives/*.deb; do
    sum=$(sha256sum <"$deb" | cut -d' ' -f1)
    {
        dpkg-deb --field "$deb"
        printf 'Filename: ./%s\nSize: %s\nSHA256: %s\n\n' "$sum.deb" "$(stat -c %s "$deb")" "$sum"
    } >>"$folder/index"
    # shellcheck disable=SC2016 # dpkg's own variables
    echo "$(dpkg-deb --show --showformat '${Package} ${Version}' "$deb") $sum.deb"
    case ${deb##*/} in containerd.io_*) dpkg-deb -x "$deb" "$folder/containerd" ;; esac
    mv "$deb" "$folder/packages/$sum.deb"
done
