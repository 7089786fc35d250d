"""Kubernetes and an old CoreDNS: from their release downloads, conda-forge or a Go module."""

import shutil
import socket
import urllib.request
from pathlib import Path

from . import golang
from .cache import cached, file_hash
from .profiles import COREDNS_VERSION
from .util import LabError, copy, remove, run, say

HOST_PROGRAMS = ("kubeadm", "kubelet", "kubectl")
CONTROL_PLANE = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
PROGRAMS = (*HOST_PROGRAMS, *CONTROL_PLANE, "kube-proxy")


def _from_conda(packages: list[str], programs: tuple[str, ...], out: Path) -> None:
    root = out / "conda"
    create = ["micromamba", "create", "--yes", "--quiet", "--no-deps", "-c", "conda-forge"]
    run(*create, "--root-prefix", root, "--prefix", root / "env", *packages, env={"HOME": str(root)})
    for program in programs:
        copy(root / "env/bin" / program, out / program)
    remove(root)


def _download(url: str, target: Path) -> None:
    try:
        with urllib.request.urlopen(url, timeout=60) as response, target.open("wb") as file:
            shutil.copyfileobj(response, file)
        with urllib.request.urlopen(f"{url}.sha256", timeout=60) as response:
            expected = response.read().decode().split()[0]
    except OSError as error:
        raise LabError(f"cannot download {url}: {error}") from error
    if file_hash(target) != expected:
        raise LabError(f"{url} does not match its checksum")


def _resolves(name: str) -> bool:
    try:
        return bool(socket.getaddrinfo(name, None))
    except socket.gaierror:
        return False


def kubernetes(version: str) -> Path:
    module = golang.releases("kubernetes").get(version)
    if module and not _resolves("dl.k8s.io"):
        return golang.programs(module)

    def build(out: Path) -> None:
        say(f"downloading Kubernetes {version}")
        if shutil.which("micromamba") and not module:
            packages = [f"kubernetes-{part}={version}" for part in ("server", "node", "client")]
            _from_conda(packages, PROGRAMS, out)
            return
        for program in PROGRAMS:
            _download(f"https://dl.k8s.io/release/v{version}/bin/linux/amd64/{program}", out / program)
            (out / program).chmod(0o755)

    return cached(f"kubernetes-{version}", [], build)


def coredns() -> Path:
    def build(out: Path) -> None:
        say(f"downloading CoreDNS {COREDNS_VERSION}")
        if shutil.which("micromamba"):
            _from_conda([f"coredns={COREDNS_VERSION}"], ("coredns",), out)
            return
        name = f"coredns_{COREDNS_VERSION}_linux_amd64.tgz"
        _download(
            f"https://github.com/coredns/coredns/releases/download/v{COREDNS_VERSION}/{name}", out / name
        )
        run("tar", "-xzf", name, "coredns", cwd=out)

    return cached(f"coredns-{COREDNS_VERSION}", [], build) / "coredns"
