# Unlike dpkg, apt waits for a package lock that someone else holds.
: "${package:?}" "${mirrored?}"
logged apt-get -q -y --no-remove --reinstall -o DPkg::Lock::Timeout=600 \
    -o APT::Sandbox::User=root -o Dpkg::Use-Pty=0 -o Dpkg::Options::=--force-confold install "$package"
echo cuda-keyring >>/var/lib/gkube/installed
rm -f "$package"

# The package's own entry is for upstream, which this host may not reach.
[ -z "$mirrored" ] || dpkg --listfiles cuda-keyring | grep '^/etc/apt/sources\.list\.d/.' |
    while read -r list; do
        [ ! -f "$list" ] || sed -i 's/^deb /#gkube# &/' "$list"
    done
