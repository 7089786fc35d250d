# Replaces the old binaries with the downloaded ones. The downloads are deleted only when all are installed.
: "${programs:?}" "${version:?}"
: >/var/lib/gkube/pending/kubelet
for program in $programs; do
    cp -p "/usr/local/lib/gkube/$program-$version" /usr/local/bin/.gkube-new
    sync /usr/local/bin/.gkube-new
    mv /usr/local/bin/.gkube-new "/usr/local/bin/$program"
    [ ! -e /sys/fs/selinux/enforce ] || restorecon "/usr/local/bin/$program" || true
done
rm -rf /usr/local/lib/gkube
