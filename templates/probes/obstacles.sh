# What would stop a host from becoming a node, each under the key that preflight/obstacles.c explains.
[ -z "${under_way-}" ] && [ ! -e /etc/kubernetes/kubelet.conf ] || exit 0
present() { for path; do [ ! -e "$path" ] || printf '%s\n' "$path"; done; }

present /var/lib/kubelet/pki/kubelet-client-current.pem /var/lib/kubelet/*_manager_state \
    /etc/kubernetes/admin.conf /etc/kubernetes/manifests/kube-apiserver.yaml | found old-cluster-file
grep -l '^ExecStart=' /etc/systemd/system/kubelet.service.d/*.conf /usr/lib/systemd/system/kubelet.service.d/*.conf | found kubelet-drop-in
grep '^KUBELET_EXTRA_ARGS=' /etc/default/kubelet | grep -oE -- '--[a-z-]+' | found kubelet-flag

runtime=$(sed -n "s/^ *default_runtime_name *= *[\"']\([^\"']*\).*/\1/p" /etc/containerd/config.toml)
awk -v table="runtimes.$runtime.options]" '/^ *\[/ { inside = index($0, table) } inside && $1 == "BinaryName" { print $3 }' /etc/containerd/config.toml |
    tr -d "\"'" | while read -r program; do
    [ -z "$program" ] || have "$program" || printf '%s\n' "$program"
done | found missing-runtime
sed -nE 's/^ *(root|ldconfig) *= *"@?([^"]+)".*/\1 \2/p' /etc/nvidia-container-runtime/config.toml | while read -r key path; do
    [ "$key" = ldconfig ] && [ -e "$path" ] || [ -d "$path/usr" ] || printf '%s\n' "$key = $path"
done | found toolkit-path
grep -qE "^ *snapshotter *= *[\"'][^o\"']" /etc/containerd/config.toml || grep -qE '"storage-driver" *: *"[^o]' /etc/docker/daemon.json &&
    echo yes | found own-snapshotter

present /snap/bin/docker | found docker-snap
systemctl is-active --quiet fapolicyd && ! grep -q '^permissive *= *1' /etc/fapolicyd/fapolicyd.conf &&
    ! grep -qr /usr/local/bin /etc/fapolicyd/rules.d && echo active | found fapolicyd
[ ! -e /sys/fs/cgroup/cgroup.controllers ] || for name in cpu cpuset memory pids; do
    grep -qw $name /sys/fs/cgroup/cgroup.controllers || echo $name
done | found missing-controller
! have modprobe || for module in overlay br_netfilter; do
    [ -d /sys/module/$module ] || { modprobe -nq $module && ! grep -qx 1 /proc/sys/kernel/modules_disabled; } || echo $module
done | found missing-module

# The next initramfs is written beside the old one.
largest=$(stat -c %s /boot/initrd.img-* /boot/initramfs-*.img | sort -n | tail -n 1)
[ "$(df -Pk /boot | awk 'NR == 2 { print $4 }')" -le $((${largest:-0} / 1024)) ] && echo full | found boot-is-full

# A Match block may decide otherwise for the operator.
grep -qiE '^[[:space:]]*Match[[:space:]]' /etc/ssh/sshd_config /etc/ssh/sshd_config.d/*.conf ||
    sshd -T | grep -xE 'disableforwarding yes|allowtcpforwarding (no|remote)' | found no-forwarding

sed -nE 's/^(search|domain)[[:space:]]+//p' /etc/resolv.conf | tr -s '[:space:]' '\n' | grep -E '^[[:alnum:]]' | head -n 3 | while read -r domain; do
    ! timeout 1 getent hosts "gkube-$$.example.com.$domain." >/dev/null || printf '%s\n' "$domain"
done | found wildcard-domain

iptables-save -t filter | grep -E '^(:|-A )(INPUT|FORWARD) ' | head -n 500 | found iptables-rule
nft list ruleset | awk '$1 == "table" { skip = $3 == "firewalld" || $2 == "ip6" || $2 == "bridge" }
    $1 == "chain" { inside = 0; upper = $2 ~ /^[A-Z]/ } / hook (input|forward) / { inside = !skip && !upper }
    inside && $1 != "}" { $1 = $1; print }' | head -n 500 | found nft-rule

# Lines of "PATTERN WHY".
dpkg-query -W -f '${db:Status-Want} ${db:Status-Status} ${Package}\n' |
    awk '$1 == "hold" && $2 != "installed" { print $3, "a hold: run `apt-mark unhold " $3 "`" }' | found blocked-package
for file in /etc/apt/preferences /etc/apt/preferences.d/*; do
    case ${file##*/} in *.pref) ;; *.*) continue ;; esac
    awk -v RS= '/\nPin: *(version \*|release \*|release o=\*)[ ]*\n/ && /\nPin-Priority: *-/ && match($0, /(^|\n)Package:[^\n]*/) {
        for (n = split(substr($0, RSTART, RLENGTH), word); n > 1; n--) print word[n], "a negative priority in " FILENAME }' "$file"
done | found blocked-package
sed -nE 's/^exclude(pkgs)? *= *//p' /etc/dnf/dnf.conf | tr -s ', ' '\n' | sed -n 's|..*|& an exclude in /etc/dnf/dnf.conf|p' | found blocked-package
