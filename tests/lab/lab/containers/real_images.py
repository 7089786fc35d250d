"""Images of upstream's real programs. Each has the version that its tag says, and what upstream's has."""

import json
from pathlib import Path

from .. import golang
from ..cache import cached, file_hash
from ..packaging import charts
from ..util import LabError, copy
from . import layers
from .image import ALL_GPUS, Catalogue, Image, image


def _programs(name: str, tag: str) -> Path:
    version = tag.removeprefix("v").partition("-")[0]
    if version not in golang.releases(name):
        raise LabError(f"kubeadm asks for {name} {tag}; pin that version in a module under tests/lab/go")
    return golang.programs(golang.releases(name)[version])


def etcd(tag: str) -> Image:
    built = _programs("etcd", tag)
    names = {"etcd": "server", "etcdctl": "etcdctl", "etcdutl": "etcdutl"}
    files = {f"usr/local/bin/{name}": built / program for name, program in names.items()}
    return image([layers.files("real-etcd", files)], command="etcd")


def coredns(tag: str) -> Image:
    layer = layers.files("real-coredns", {"coredns": _programs("coredns", tag) / "coredns"})
    return image([layer], "/coredns", user="65532:65532")


def device_plugins(tools: Path) -> Catalogue:
    catalogue: Catalogue = {}
    name = "nvidia-device-plugin"
    for version, folder in golang.releases("device-plugin").items():
        layer = layers.files("real-device-plugin", {f"usr/bin/{name}": golang.programs(folder) / name})
        reference = f"nvcr.io/nvidia/k8s-device-plugin:v{version}"
        catalogue[reference] = image([layers.base(tools), layer], name, env=ALL_GPUS)
    return catalogue


def metallb() -> Catalogue:
    return {
        f"quay.io/metallb/{path.name}:v{golang.version_of('metallb')}": image(
            [layers.files("real-metallb", {path.name: path})], f"/{path.name}"
        )
        for path in golang.programs("metallb").iterdir()
    }


def add_ons() -> Catalogue:
    def one(folder: str, path: str, user: str = "") -> Image:
        layer = layers.files(f"real-{folder}", {path: golang.programs(folder) / Path(path).name})
        return image([layer], f"/{path}", user=user)

    # Prometheus 3.16.0 is the Go module's 0.316.0.
    _, number, patch = golang.version_of("prometheus").split(".")
    return {
        f"quay.io/prometheus/prometheus:v{number[0]}.{int(number[1:])}.{patch}": one(
            "prometheus", "bin/prometheus", "65534"
        ),
        f"registry.k8s.io/metrics-server/metrics-server:v{golang.version_of('metrics-server')}": one(
            "metrics-server", "metrics-server", "65534"
        ),
        f"docker.io/rancher/local-path-provisioner:v{golang.version_of('local-path')}": one(
            "local-path", "usr/bin/local-path-provisioner"
        ),
    }


def kueue() -> Catalogue:
    version = golang.version_of("kueue")
    layer = layers.files("real-kueue", {"manager": golang.programs("kueue") / "kueue"})
    return {
        f"registry.k8s.io/kueue/kueue:v{version}": image([layer], "/manager", user="65532:65532"),
        f"registry.k8s.io/kueue/charts/kueue:{version}": chart("kueue", version),
    }


def dra_driver(tools: Path) -> Catalogue:
    programs = [
        golang.programs("dra-driver") / "gpu-kubelet-plugin",
        golang.programs("toolkit") / "nvidia-cdi-hook",
    ]
    layer = layers.files("real-dra-driver", {f"usr/bin/{path.name}": path for path in programs})
    name = f"registry.k8s.io/dra-driver-nvidia/dra-driver-nvidia-gpu:v{golang.version_of('dra-driver')}"
    return {name: image([layers.base(tools), layer], env=ALL_GPUS)}


def chart(name: str, version: str) -> Image:
    archive = charts.repository() / f"{name}-{version}.tgz"

    def build(out: Path) -> None:
        copy(archive, out / file_hash(archive))

    config = json.dumps({"apiVersion": "v2", "name": name, "version": version}).encode()
    return Image(config, list(cached("chart-layer", [archive], build).iterdir()), is_chart=True)
