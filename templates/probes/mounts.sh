# The file system under each directory that gkube, a package or a service uses. It asks none of them, since one may hang.
containerd=$(sed -n "s/^root *= *[\"']\([^\"']*\).*/\1/p" /etc/containerd/config.toml)
docker=$(tr -d '\n' </etc/docker/daemon.json | sed -nE 's/.*"(data-root|graph)"[[:space:]]*:[[:space:]]*"([^"]*)".*/\2/p')
# A flag in the unit wins, and dockerd does not start with both.
flag() { cat "/etc/systemd/system/$1.service" "/etc/systemd/system/$1.service.d"/*.conf | sed -nE "/^ *#/d; s/.* --$2[= ]+(\/[^ ]*).*/\1/p" | tail -n 1 | grep .; }
containerd=$(flag containerd root || printf '%s' "$containerd")
docker=$(flag docker data-root || printf '%s' "$docker")
folders='/boot /etc /opt/cni/bin /tmp /usr/bin /usr/local/bin /var/backups /var/cache /var/lib/dkms /var/lib/dpkg
    /var/lib/etcd /var/lib/gkube /var/lib/kubelet /var/log /var/tmp'

# shellcheck disable=SC2086 # a list of directories
timeout 10 readlink -m "${containerd:-/var/lib/containerd}" "${docker:-/var/lib/docker}" $folders |
    sed 's/ /\\040/g' | names="containerd docker $folders" units=$(sed -n 's/^Where=//p' /etc/systemd/system/*.wants/*.mount /etc/systemd/system/*.requires/*.mount) awk '
    function holds(mount, path) { return mount == "/" || index(path "/", mount "/") == 1 }
    BEGIN {
        split(ENVIRON["names"], name)
        for (n = split(ENVIRON["units"], unit, "\n"); n; n--) listed[unit[n]]
        while ((getline <"/etc/fstab") > 0)
            if ($1 !~ /^#/ && $2 ~ /^\/./ && sub(/\/*$/, "", $2) && ($4 !~ /noauto/ || $4 ~ /automount/)) listed[$2]
        while ((getline <"/proc/self/mountinfo") > 0) {
            if ($5 ~ /\/(pods|sandboxes)\/|^\/run\//) continue
            options[$5] = $NF ~ /^ro(,|$)/ ? "ro," $6 : $6
            type[$5] = $(NF - 2)
        }
    }
    {
        best = "/"
        for (mount in options) if (holds(mount, $0) && length(mount) > length(best)) best = mount
        print "found mount", name[NR], $0, best, type[best], options[best] ((best in listed) ? ",listed" : "")
        for (mount in listed) if (holds(mount, $0) && !(mount in options)) print "found unmounted", name[NR], mount
    }'
