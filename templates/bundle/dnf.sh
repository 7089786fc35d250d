# As apt.sh, with dnf. It resolves for an empty root, where it also imports the keys that it checks
# the packages with. The index has a line of "NAME BASE64" for each file of the metadata, and for
# `files`, because a minimal host has no tar.
: "${folder:?}" "${sets:?}" "${only_list?}" "${repositories?}" "${release:?}"
root=$folder/root
mkdir -p "$folder/repos" "$folder/packages" "$folder/downloads" "$folder/containerd" "$folder/empty/etc/dnf"
[ -n "$only_list" ] || command -v createrepo_c >/dev/null ||
    { echo 'the collector needs createrepo_c: run "dnf install createrepo_c" on it' >&2 && exit 1; }

find /etc/yum.repos.d -maxdepth 1 -name '*.repo' ! -name 'gkube-*' -exec cp -L -t "$folder/repos" {} +
for file in "$root"/etc/yum.repos.d/*.repo; do
    [ ! -e "$file" ] || sed "s|^gpgkey=file://|&$root|" "$file" >"$folder/repos/${file##*/}"
done
[ ! -d /etc/dnf/vars ] || cp -r /etc/dnf/vars "$folder/empty/etc/dnf"
version=$(rpm -q --provides --whatprovides system-release | sed -n 's/^system-release(releasever) = //p')
platform=$(sed -n 's/^PLATFORM_ID="\(.*\)"/\1/p' /etc/os-release)

in_empty_root() {
    dnf -y --installroot "$folder/empty" --releasever "${version:-$release}" "--setopt=reposdir=$folder/repos" \
        ${platform:+"--setopt=module_platform_id=$platform"} --setopt=install_weak_deps=False \
        '--setopt=*cuda*.module_hotfixes=True' --disableplugin=versionlock "$@" </dev/null
}

offered() { in_empty_root -q repoquery "$1"; }

printf '%s\n' "$sets" | while read -r packages; do
    set -f
    # shellcheck disable=SC2046,SC2086 # a list of packages
    set -- $(choose_versions offered $packages)
    for repository in $repositories; do set -- "--enablerepo=$repository" "$@"; done
    in_empty_root install --downloadonly --destdir "$folder/downloads" "$@" >&2
done

for file in "$folder"/downloads/*.rpm; do
    sum=$(sha256sum <"$file" | cut -d' ' -f1)
    rpm -qp --nosignature --qf "%{NAME} %{ARCH} %|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE} $sum.rpm\n" "$file" |
        sed 's/ 0:/ /' >>"$folder/packages/files"
    case ${file##*/} in containerd*) rpm2archive - <"$file" | tar -xzC "$folder/containerd" ;; esac
    mv "$file" "$folder/packages/$sum.rpm"
done
cut -d' ' -f1,3,4 "$folder/packages/files"
[ -z "$only_list" ] || exit 0
createrepo_c -q --no-database "$folder/packages" >&2
cd "$folder/packages" || exit
for file in files repodata/*; do echo "$file $(base64 -w0 <"$file")"; done >"$folder/index"
