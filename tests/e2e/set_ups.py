"""Hosts as administrators have set them up. Each row has the public report that it comes from."""

from faults import CONTAINERD, Named, Prevented, edit, shadow, write

INSTALL = "apt-get -q update; apt-get -qy install"
OLD_CERTIFICATE = """
mkdir -p /var/lib/kubelet/pki; cd /var/lib/kubelet/pki
openssl req -x509 -newkey rsa:2048 -nodes -subj "/O=system:nodes/CN=system:node:$(hostname)" \
    -keyout key -out crt
cat crt key >kubelet-client-old.pem; rm crt key; ln -s kubelet-client-old.pem kubelet-client-current.pem
"""
ONLY_SSH = """nft 'add table inet site;
    add chain inet site input { type filter hook input priority 0; policy drop; };
    add rule inet site input ct state established,related accept; add rule inet site input iif lo accept;
    add rule inet site input tcp dport 22 accept'"""
OPERATORS_RUNTIME = """\
version = 2
[plugins."io.containerd.grpc.v1.cri".containerd]
  default_runtime_name = "nvidia"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.nvidia]
  runtime_type = "io.containerd.runc.v2"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.nvidia.options]
  BinaryName = "/usr/local/nvidia/toolkit/nvidia-container-runtime"
"""
SWAP_SERVICE = """\
[Service]
Type=oneshot
ExecStart=/usr/sbin/swapon /zram0
[Install]
WantedBy=sysinit.target
"""
FULL_BOOT = """
cp -a /boot /root/boot; mount -t tmpfs -o size=1m none /boot
head -c 600000 /dev/zero >/boot/initrd.img-"$(uname -r)"
"""
NO_FORWARDING = "/etc/ssh/sshd_config.d/cis.conf"


def file(path, text):
    return {"plant": write(path, text), "mend": f"rm {path}"}


def mounted(folder, options):
    plant = f"mkdir -p {folder}; mount --bind {folder} {folder}; mount -o remount,bind,{options} {folder}"
    return {"plant": plant, "mend": f"umount {folder}"}


REFUSED = [
    # k3s-io/k3s 7372
    Named("noexec under dpkg", "g1", "mounts", "dpkg runs", **mounted("/var/lib/dpkg", "noexec")),
    Named("noexec on /opt", "m1", "mounts", "/opt/cni/bin", **mounted("/opt", "noexec")),
    Named("read-only /usr/local", "g1", "mounts", "read-only", **mounted("/usr/local", "ro")),
    # kubernetes/kubeadm 2127
    Named(
        "disk that is listed and not mounted",
        "m1",
        "mounts",
        "mount /var/lib/etcd",
        **edit("/etc/fstab", "echo LABEL=etcd /var/lib/etcd xfs nofail 0 0 >>"),
    ),
    # moby/moby 47966
    Named(
        "forwarding is turned off later",
        "g1",
        "kernel-settings",
        "/etc/sysctl.conf:2",
        **file("/etc/sysctl.conf", "# CIS\nnet.ipv4.ip_forward=0\n"),
    ),
    # kubernetes-sigs/kubespray 9456
    Named(
        "banned module",
        "g1",
        "kernel-settings",
        "cis.conf:1",
        **file("/etc/modprobe.d/cis.conf", "install overlay /bin/false\n"),
    ),
    Named(
        "missing module",
        "g1",
        "kernel-settings",
        "br_netfilter",
        **shadow("modprobe", 'case $* in *br_netfilter) exit 1 ;; esac; exec /usr/sbin/modprobe "$@"'),
    ),
    # kubernetes/kubeadm 69
    Named(
        "the site's own etcd",
        "g1",
        None,
        "move the directory away",
        "mkdir -p /var/lib/etcd/member",
        "rm -r /var/lib/etcd",
    ),
    # kubernetes/kubeadm 2500
    Named(
        "old client certificate",
        "g1",
        "leftovers",
        "kubelet-client",
        OLD_CERTIFICATE,
        "rm -r /var/lib/kubelet",
    ),
    # kubernetes-sigs/kubespray 11664
    Named(
        "kubeadm's drop-in",
        "g1",
        "leftovers",
        "10-kubeadm.conf",
        **file(
            "/etc/systemd/system/kubelet.service.d/10-kubeadm.conf",
            "[Service]\nExecStart=\nExecStart=/usr/bin/kubelet\n",
        ),
    ),
    # kubernetes/kubernetes 86760
    Named(
        "removed flag",
        "g1",
        "kubelet-flags",
        "--container-runtime",
        **file("/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--container-runtime=remote\n"),
    ),
    # NVIDIA/gpu-operator 188
    Named(
        "runtime that is gone", "m1", "leftovers", "/usr/local/nvidia", **file(CONTAINERD, OPERATORS_RUNTIME)
    ),
    # NVIDIA/nvidia-docker 1711
    Named(
        "driver container that is gone",
        "g1",
        "leftovers",
        "root = /run/nvidia/driver",
        **file(
            "/etc/nvidia-container-runtime/config.toml",
            '[nvidia-container-cli]\nroot = "/run/nvidia/driver"\n',
        ),
    ),
    # NVIDIA/nvidia-docker 614
    Named(
        "another system's ldconfig",
        "g1",
        "leftovers",
        "ldconfig.real",
        **file(
            "/etc/nvidia-container-runtime/config.toml",
            '[nvidia-container-cli]\nldconfig = "@/sbin/ldconfig.real"\n',
        ),
    ),
    # kubernetes/kubeadm 139
    Named(
        "forwarding is rejected",
        "g1",
        "packet-filter",
        "FORWARD",
        f"{INSTALL} iptables; iptables -A FORWARD -j REJECT --reject-with icmp-host-prohibited",
        "iptables -F",
    ),
    # kubernetes-sigs/kubespray 7878
    Named(
        "only SSH gets in",
        "g1",
        "packet-filter",
        "input",
        f"{INSTALL} nftables; {ONLY_SSH}",
        "nft flush ruleset",
    ),
    # kubermatic/kubeone 3726
    Named(
        "sshd forwards nothing",
        "m1",
        "ssh-forwarding",
        "disableforwarding",
        write(NO_FORWARDING, "DisableForwarding yes\n") + "; systemctl restart ssh",
        f"rm {NO_FORWARDING}; systemctl restart ssh",
    ),
    # kubernetes-sigs/kubespray 7355
    Named("the distribution's runc", "g1", "packages", "runc", f"{INSTALL} runc", "apt-get -qy purge runc"),
    # NVIDIA/deepops 1123
    Named(
        "vendor's pin",
        "g1",
        "packages",
        "00-vendor",
        **file("/etc/apt/preferences.d/00-vendor", "Package: nvidia-*\nPin: version *\nPin-Priority: -1\n"),
    ),
    # kubernetes/kubeadm 930
    Named(
        "no place for layers",
        "g1",
        "runtime-disk",
        "overlay",
        "mkdir -p /srv/layers /var/lib/containerd; mount --bind /srv/layers /var/lib/containerd",
        "umount /var/lib/containerd",
    ),
    # kubernetes-sigs/kubespray 5484
    Named(
        "wildcard search domain",
        "g1",
        "search-domain",
        "site.test",
        shadow("getent", "echo 192.0.2.80 $2")["plant"] + "; echo search site.test >>/etc/resolv.conf",
        "rm /usr/local/sbin/getent; sed -i /^search/d /etc/resolv.conf",
    ),
    # kubernetes-sigs/kubespray 10080
    Named(
        "fapolicyd",
        "g1",
        "fapolicyd",
        "deny",
        "systemd-run --unit fapolicyd sleep 999",
        "systemctl stop fapolicyd",
    ),
    # kubernetes/kubeadm 2974
    Named(
        "the kubelet's port",
        "g1",
        "ports",
        "10250",
        "systemd-run --unit squat --socket-property ListenStream=10250 true",
        "systemctl stop squat.socket",
    ),
    Named("full /boot", "g1", "disk", "/boot", FULL_BOOT, "umount /boot"),
]

# The proofs run after a reboot.
WORKING = [
    # kubernetes/kubernetes 34726
    Prevented(
        "service that turns swap on",
        "g1",
        "touch /zram0; "
        + write("/etc/systemd/system/zram.service", SWAP_SERVICE)
        + "; systemctl enable --now zram",
        "systemctl is-active kubelet",
    ),
    # kubernetes/kubeadm 144
    Prevented(
        "host name that changes", "g1", "echo g1.site.test >/etc/hostname", "hostname | grep site.test"
    ),
    # k0sproject/k0sctl 1093
    Prevented(
        "capitals in the host name",
        "g2",
        "hostname GPU-02; echo GPU-02 >/etc/hostname",
        "hostname | grep GPU",
    ),
    # kubermatic/kubeone 3726
    Prevented(
        "strict umask",
        "g1",
        write("/etc/sudoers.d/umask", "Defaults umask=0077\n"),
        "runuser -u nobody -- cat /etc/apt/sources.list.d/gkube-docker.list",
    ),
    # kubermatic/kubeone 444
    Prevented("login without a group", "g1", "usermod -g users ops; groupdel ops", "! getent group ops"),
    # k0sproject/k0sctl 437
    Prevented(
        "short secure_path",
        "m1",
        write("/etc/sudoers.d/path", "Defaults secure_path=/usr/sbin:/usr/bin\n"),
        "test -x /usr/local/bin/kubeadm",
    ),
    # kubermatic/kubeone 1578 and 2297; NVIDIA/deepops 1110
    Prevented(
        "held runtime", "g2", f"{INSTALL} containerd; apt-mark hold containerd", "! dpkg -s containerd.io"
    ),
    # kubermatic/kubeone 2090; kubernetes/kubeadm 297
    Prevented("names that do not resolve", "m1", ": >/etc/hosts", "! grep localhost /etc/hosts"),
    # k0sproject/k0sctl 716 and 1100
    Prevented(
        "floating address",
        "m1",
        "ip address add 192.0.2.240/32 dev eth0",
        "grep node-ip=192.0.2.11 /var/lib/kubelet/kubeadm-flags.env",
    ),
    # NVIDIA/nvidia-docker 1388
    Prevented(
        "vendor's older toolkit",
        "g1",
        write(
            "/etc/apt/preferences.d/vendor",
            "Package: *nvidia-container*\nPin: version 1.19.1-1\nPin-Priority: 1001\n",
        ),
        "! dpkg -l | grep 'nvidia-container.* 1.19'",
    ),
    # kubernetes/kubeadm 1294
    Prevented(
        "the kubelet's folder is a link",
        "g2",
        "mkdir /data/kubelet; ln -s /data/kubelet /var/lib/kubelet",
        "grep 'mountpoint /data$' /etc/systemd/system/kubelet.service.d/gkube-disks.conf",
    ),
    # kubernetes-sigs/kubespray 13378
    Prevented(
        "CNI folder of another user", "g2", "install -d -o ops /opt/cni/bin", "test -x /opt/cni/bin/flannel"
    ),
    # kubernetes/kubernetes 80078
    Prevented(
        "no IPv6",
        "g2",
        write(
            "/etc/sysctl.d/60-ipv6.conf",
            "net.ipv6.conf.all.disable_ipv6=1\nnet.ipv6.conf.lo.disable_ipv6=1\n",
        )
        + "; sysctl -p /etc/sysctl.d/60-ipv6.conf",
        "! ip -6 address | grep inet6",
    ),
]
