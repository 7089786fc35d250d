"""Upstream's Go programs. Each folder under go/ is a module that pins one release, and lists its programs."""

import re
import shutil
import threading
from dataclasses import dataclass, replace
from pathlib import Path

from . import machine
from .cache import cached
from .paths import SOURCE
from .util import LabError, run, say

MODULES = SOURCE / "go"

# NVIDIA's programs leave NVML's symbols open until they have loaded the library.
LAZY = "'-extldflags=-Wl,--export-dynamic -Wl,--unresolved-symbols=ignore-in-object-files -Wl,-z,lazy'"


@dataclass(frozen=True)
class Recipe:
    """What upstream's own build sets. {version}, {major} and {minor} are filled in."""

    module: str
    variables: tuple[str, ...] = ()
    tags: str = ""
    cgo: bool = False
    linker: str = ""


KUBERNETES_VERSION = ("gitVersion=v{version}", "gitMajor={major}", "gitMinor={minor}", "gitTreeState=clean")

RECIPES = {
    "cni-plugins": Recipe(
        "github.com/containernetworking/plugins",
        ("github.com/containernetworking/plugins/pkg/utils/buildversion.BuildVersion=v{version}",),
    ),
    "containerd": Recipe(
        "github.com/containerd/containerd/v2",
        ("github.com/containerd/containerd/v2/version.Version=v{version}",),
        tags="no_btrfs",
    ),
    "coredns": Recipe("github.com/coredns/coredns", tags="grpcnotrace"),
    "crictl": Recipe("sigs.k8s.io/cri-tools", ("sigs.k8s.io/cri-tools/pkg/version.Version=v{version}",)),
    "device-plugin": Recipe(
        "github.com/NVIDIA/k8s-device-plugin",
        ("github.com/NVIDIA/k8s-device-plugin/internal/info.version=v{version}",),
        cgo=True,
        linker=LAZY,
    ),
    "dra-driver": Recipe(
        "sigs.k8s.io/dra-driver-nvidia-gpu",
        ("sigs.k8s.io/dra-driver-nvidia-gpu/internal/info.version=v{version}",),
        cgo=True,
        linker=LAZY,
    ),
    "etcd": Recipe("go.etcd.io/etcd/server/v3"),
    "helm": Recipe("helm.sh/helm/v4", ("helm.sh/helm/v4/internal/version.version=v{version}",)),
    "kubernetes": Recipe(
        "k8s.io/kubernetes",
        tuple(
            f"k8s.io/{package}/version.{setting}"
            for package in ("component-base", "client-go/pkg")
            for setting in KUBERNETES_VERSION
        ),
        tags="selinux,notest,grpcnotrace",
    ),
    "kueue": Recipe("sigs.k8s.io/kueue", ("sigs.k8s.io/kueue/pkg/version.GitVersion=v{version}",)),
    "local-path": Recipe("github.com/rancher/local-path-provisioner", ("main.VERSION=v{version}",)),
    "metallb": Recipe("go.universe.tf/metallb"),
    "metrics-server": Recipe(
        "sigs.k8s.io/metrics-server", ("k8s.io/client-go/pkg/version.gitVersion=v{version}",)
    ),
    # Without the web UI, and without any service discovery but Kubernetes'.
    "prometheus": Recipe("github.com/prometheus/prometheus", tags="remove_all_sd,enable_kubernetes_sd"),
    "runc": Recipe("github.com/opencontainers/runc", tags="seccomp", cgo=True),
    "toolkit": Recipe(
        "github.com/NVIDIA/nvidia-container-toolkit",
        ("github.com/NVIDIA/nvidia-container-toolkit/internal/info.version={version}",),
        cgo=True,
        linker=LAZY,
    ),
}
RECIPES["conformance"] = replace(RECIPES["kubernetes"])

# One build takes every processor, and a second would compile the same packages again.
_building = threading.Lock()


def _recipe(folder: str) -> Recipe:
    return RECIPES[re.sub(r"-[\d.]+$", "", folder)]


def version_of(folder: str) -> str:
    pattern = rf"^(?:require |\t){re.escape(_recipe(folder).module)} v(\S+)"
    return str(re.findall(pattern, (MODULES / folder / "go.mod").read_text(), re.MULTILINE)[0])


def releases(name: str) -> dict[str, str]:
    """The folders that pin this project, by version."""
    folders = [path.name for path in sorted(MODULES.iterdir()) if _recipe(path.name) is RECIPES[name]]
    return {version_of(folder): folder for folder in folders}


def compile_into(out: Path, folder: str, *command: str) -> None:
    """`command` is a verb of `go` that takes build flags, and its packages."""
    recipe, version = _recipe(folder), version_of(folder)
    if not shutil.which("go"):
        raise LabError("the shipped profiles are built with Go; install it from go.dev, or from conda-forge")
    if "seccomp" in recipe.tags:
        machine.install({"/usr/include/seccomp.h": "libseccomp-dev", "pkg-config": "pkg-config"})
    major, minor, _ = version.split(".")
    variables = [f"-X {v.format(version=version, major=major, minor=minor)}" for v in recipe.variables]
    flags = ["-trimpath", "-buildvcs=false", "-gcflags=all=-dwarf=false", f"-tags={recipe.tags}"]
    flags += [f"-ldflags=-s -w {recipe.linker} {' '.join(variables)}", "-o", f"{out}/"]
    # The compiler is a fifth faster if it collects less garbage.
    env = {"CGO_ENABLED": str(int(recipe.cgo)), "GOGC": "400"}
    with _building:
        say(f"compiling {recipe.module} {version}")
        run("go", command[0], *flags, *command[1:], cwd=MODULES / folder, env=env)


def programs(folder: str) -> Path:
    """A folder with the module's tools."""

    def build(out: Path) -> None:
        compile_into(out, folder, "build", "tool")

    return cached(f"go-{folder}", [MODULES / folder], build)
