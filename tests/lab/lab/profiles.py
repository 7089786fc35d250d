"""What a lab is made of: distributions, versions and package lists."""

from dataclasses import dataclass, replace

from . import golang


@dataclass(frozen=True)
class Profile:
    suite: str
    release: str
    runtime: str
    kubernetes: str
    drivers: tuple[str, ...]
    docker_packages: str  # Debian's packages that hold the daemon and its client
    newer_kubernetes: tuple[str, ...] = ()  # also offered, to upgrade to
    rpm_drivers: tuple[str, ...] = ()  # with these, hosts pose as Rocky Linux; they are runfiles too
    shipped: bool = False  # upstream's programs are the real ones, at the versions that go/ pins
    training: bool = False  # the registry has PyTorch and perftest, and the mirror RDMA's packages
    conformance: bool = False  # the registry has the images of Kubernetes' conformance tests


PROFILES = {
    "default": Profile(
        suite="trixie",
        release="13",
        runtime="containerd",
        kubernetes="1.34.3",
        drivers=("595.91.07", "610.57.04"),
        docker_packages="docker.io docker-cli",
    ),
    "docker": Profile(
        suite="bookworm",
        release="12",
        runtime="docker",
        kubernetes="1.23.6",
        drivers=("580.178.04", "595.91.07", "610.57.04"),
        docker_packages="docker.io",
    ),
}
PROFILES["upgrade"] = replace(PROFILES["default"], kubernetes="1.33.4", newer_kubernetes=("1.34.3",))
PROFILES["rpm"] = replace(
    PROFILES["default"], rpm_drivers=("580.178.04", "595.71.05", "595.91.07", "610.57.04")
)

PREVIOUS_KUBERNETES, SHIPPED_KUBERNETES = golang.releases("kubernetes")
PROFILES["shipped"] = replace(
    PROFILES["default"], kubernetes=SHIPPED_KUBERNETES, drivers=("595.91.07",), shipped=True
)
PROFILES["training"] = replace(PROFILES["shipped"], training=True)
PROFILES["conformance"] = replace(PROFILES["shipped"], conformance=True)
PROFILES["shipped-upgrade"] = replace(
    PROFILES["shipped"], kubernetes=PREVIOUS_KUBERNETES, newer_kubernetes=(SHIPPED_KUBERNETES,)
)

# Installed on a bare host.
BASE_PACKAGES = "systemd systemd-sysv dbus openssh-server sudo iproute2 procps ca-certificates mount"

# Offered by the lab's Debian mirror, with their dependencies.
MIRROR_PACKAGES = (
    "curl ca-certificates iptables nftables conntrack socat ethtool kmod containerd python3 haproxy "
    "nfs-common nfs-kernel-server"
)

RDMA_PACKAGES = "rdma-core ibverbs-providers ibverbs-utils infiniband-diags perftest"

# Unpacked to make images and downloads from.
TOOL_PACKAGES = (
    "busybox-static conntrack containerd containernetworking-plugins docker-registry etcd-client "
    "etcd-server iptables nftables python3 python3-grpcio python3-yaml"
)

# What makes a Rocky Linux host and its packages out of Debian.
RPM_PACKAGES = (
    "dnf dnf-plugins-core rpm createrepo-c gpg gpg-agent curl iptables nftables conntrack socat ethtool"
)

# Installed on a bare Rocky Linux host.
ROCKY_INSTALLED = (
    "bash ca-certificates curl-minimal dnf dnf-plugins-core dracut glibc iproute kernel kernel-core kmod "
    "libseccomp linux-firmware python3 rocky-release shadow-utils systemd xz"
)

# The one that hosts run, and a newer one.
ROCKY_KERNELS = ("5.14.0-570.26.1.el9_6.x86_64", "5.14.0-570.58.1.el9_6.x86_64")

# Debian's builds of what Ubuntu Server has besides.
UBUNTU_PACKAGES = "cloud-init systemd-resolved unattended-upgrades needrestart libpam-systemd"

# Each is first what Ubuntu's hosts start with or are offered, and then what `updates` publishes.
UBUNTU_KERNELS = ("6.8.0-138", "6.8.0-149")
UBUNTU_DRIVERS = ("580.178.04", "580.196.07")

TOOLKIT_VERSIONS = ("1.19.1", golang.version_of("toolkit"))
CNI_VERSION = golang.version_of("cni-plugins")
COREDNS_VERSION = "1.8.4"

# The last patch release of each minor version of the device plugin, 0.7 to 0.20.
PLUGIN_PATCHES = {
    7: 3,
    8: 2,
    9: 0,
    10: 0,
    11: 0,
    12: 3,
    13: 0,
    14: 5,
    15: 1,
    16: 2,
    17: 4,
    18: 2,
    19: 3,
    20: 2,
}

DEBIAN_MIRROR = "mirror.lab.test"
WEB_NAMES = (
    DEBIAN_MIRROR,
    "archive.ubuntu.com",
    "developer.download.nvidia.com",
    "dl.fedoraproject.org",
    "dl.k8s.io",
    "dl.rockylinux.org",
    "download.docker.com",
    "get.helm.sh",
    "github.com",
    "nvidia.github.io",
    "raw.githubusercontent.com",
    "security.ubuntu.com",
    "us.download.nvidia.com",
)

# The name that a client connects to, and the name that images carry.
REGISTRIES = {
    "ghcr.io": "ghcr.io",
    "k8s.gcr.io": "k8s.gcr.io",
    "nvcr.io": "nvcr.io",
    "quay.io": "quay.io",
    "registry-1.docker.io": "docker.io",
    "registry.cn-beijing.aliyuncs.com": "registry.cn-beijing.aliyuncs.com",
    "registry.k8s.io": "registry.k8s.io",
}

CLOUD_NAMES = ("compute.googleapis.com", "oauth2.googleapis.com", "ros.aliyuncs.com")
SERVED_NAMES = (*WEB_NAMES, *REGISTRIES, *CLOUD_NAMES)
