"""What the lab needs of the machine that it runs on."""

import fcntl
import os
import platform
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from .paths import LOCK
from .util import LabError, run, say

# A program or a file, and the package that has it.
NEEDS = {
    "apt-ftparchive": "apt-utils",
    "curl": "curl",
    "gcc": "gcc",
    "gpg": "gpg",
    "gpg-agent": "gpg-agent",
    "gpgv": "gpgv",
    "ip": "iproute2",
    "mke2fs": "e2fsprogs",
    "mmdebstrap": "mmdebstrap",
    "openssl": "openssl",
    "perl": "perl-base",
    "runc": "runc",
    "tinyproxy": "tinyproxy-bin",
    "ssh": "openssh-client",
    "/etc/ssl/certs/ca-certificates.crt": "ca-certificates",
    "/usr/include/jansson.h": "libjansson-dev",
    "/usr/include/stdio.h": "libc6-dev",
    "/usr/share/keyrings/debian-archive-keyring.gpg": "debian-archive-keyring",
}

KERNEL = platform.release()


def has_cgroup_v2() -> bool:
    return Path("/sys/fs/cgroup/cgroup.controllers").exists()


def owner() -> tuple[int, int]:
    """The user and group that called scripts/lab, before sudo."""
    user, group = os.environ.get("GKUBE_LAB_USER", "0:0").split(":")
    return int(user), int(group)


def prepare() -> None:
    if platform.machine() != "x86_64":
        raise LabError("only x86-64 machines can run the lab")
    if not Path("/proc/sys/net/bridge").exists():
        raise LabError(
            "the kernel lacks br_netfilter, and the lab loads no module: sudo modprobe br_netfilter"
        )
    install(NEEDS)


def install(needs: Mapping[str, str]) -> None:
    missing = [pkg for need, pkg in needs.items() if not (shutil.which(need) or Path("/", need).is_file())]
    if missing:
        say(f"installing {' '.join(missing)}")
        run("apt-get", "update")
        command = ["apt-get", "-o", "DPkg::Lock::Timeout=300", "install", "--yes", "--no-install-recommends"]
        run(*command, *missing, env={"DEBIAN_FRONTEND": "noninteractive"})


@contextmanager
def exclusive() -> Iterator[None]:
    """Make commands that change the lab take turns."""
    LOCK.parent.mkdir(parents=True, exist_ok=True)
    with LOCK.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
