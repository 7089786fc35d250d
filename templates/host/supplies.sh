# Prints "KIND URL WHY" for each server that does not answer, "no-headers" if no repository has
# them, and "no-modules WHY" if apt cannot install the `prebuilt` packages.
# Any answer will do, from anyone: nothing of it is used. It writes only to memory.
: "${repositories?}" "${registries?}" "${headers=}" "${header_rpms=}" "${prebuilt=}"
work=$(mktemp -d /run/gkube-look.XXXXXX) || exit 0
trap 'rm -rf "$work"' EXIT
chmod 755 "$work"
[ -n "${https_proxy-}" ] || direct=yes

# A bare Debian has no curl, and apt must then go the way that curl will. Prints why there was no answer.
ask() {
    if command -v curl >/dev/null 2>&1; then
        curl --silent --show-error --insecure --head --max-time 10 --output /dev/null "$1" 2>&1 | head -n 1
    elif [ -x /usr/lib/apt/apt-helper ]; then
        mkdir "$work/$2" 2>/dev/null
        timeout 25 /usr/lib/apt/apt-helper -o Acquire::https::Verify-Peer=false -o Acquire::https::Verify-Host=false \
            ${direct:+-o Acquire::https::Proxy=DIRECT} -o Acquire::Retries=0 -o Acquire::http::Timeout=10 -o APT::Sandbox::User=root \
            download-file "${1}gkube" "$work/$2/page" 2>&1 |
            grep -m 1 -oE '(Could not (connect|resolve)|Cannot initiate|Temporary failure|Connection timed out|Invalid response from proxy).*'
    fi
}

look() {
    for _ in 1 2; do
        why=$(ask "$2" "$3")
        [ -n "$why" ] || return 0
    done
    printf '%s\n' "$1 $2 $why"
}

# apt's own lists may be old or missing, and a check must not change them.
printf '#clear APT::Update::%s;\n' Pre-Invoke Post-Invoke Post-Invoke-Success >"$work/apt.conf"
printf '%s "%s";\n' Dir::Cache::pkgcache '' Dir::Cache::srcpkgcache '' Dir::State::Lists "$work/lists" \
    Dir::Log::Planner /dev/null Acquire::Languages none Acquire::GzipIndexes true >>"$work/apt.conf"
apt_is_fresh() {
    mkdir -p "$work/lists/partial"
    output=$(LC_ALL=C timeout 60 apt-get -c "$work/apt.conf" -q update 2>&1) &&
        ! printf '%s\n' "$output" | grep -qE '^(E|W: (Failed|Some index|GPG)|Err:)' &&
        apt-cache -c "$work/apt.conf" show dpkg >/dev/null 2>&1
}

apt_lacks() {
    ! apt-cache -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= show "$headers" >/dev/null 2>&1 &&
        apt_is_fresh && ! apt-cache -c "$work/apt.conf" show "$headers" >/dev/null 2>&1
}

# shellcheck disable=SC2086 # a list of packages
apt_refuses() (
    set -f
    apt_is_fresh && ! output=$(LC_ALL=C apt-get -c "$work/apt.conf" -q -s --ignore-hold --no-install-recommends install $prebuilt 2>&1) &&
        printf '%s\n' "$output" | grep -E 'Depends:|^E: ' | head -n 6
)

# A repository that fails may be the one that has them.
dnf_lacks() {
    for package in $header_rpms; do
        output=$(timeout 120 dnf -q -y "--setopt=cachedir=$work" "--setopt=logdir=$work" "--setopt=persistdir=$work" \
            '--setopt=*.skip_if_unavailable=False' --disableexcludes=all repoquery --available "$package" 2>/dev/null) || return 1
        [ -n "$output" ] || return 0
    done
    return 1
}

count=0
for url in $repositories; do look repository "$url" "$count" & count=$((count + 1)); done
for url in $registries; do look registry "$url" "$count" & count=$((count + 1)); done
[ -z "$headers" ] || ! apt_lacks || echo no-headers
[ -z "$header_rpms" ] || ! dnf_lacks || echo no-headers
[ -z "$prebuilt" ] || apt_refuses | sed 's/^ */no-modules /'
wait
