"""The images that the registry offers."""

import json
from pathlib import Path

from .. import binaries, debian, programs
from ..cache import cached, file_hash
from ..packaging import overrides
from ..profiles import PLUGIN_PATCHES, Profile
from ..util import LabError, run, symlink, write
from . import conformance, layers, real_images, training
from .image import ALL_GPUS, Catalogue, Image, image

FLANNEL = "ghcr.io/flannel-io/flannel:v0.28.9"
FLANNEL_CNI = "ghcr.io/flannel-io/flannel-cni-plugin:v1.9.1-flannel3"


def _kubeadm_references(version: str) -> list[str]:
    kubeadm = binaries.kubernetes(version) / "kubeadm"

    def build(out: Path) -> None:
        write(out / "list", run(kubeadm, "config", "images", "list", "--kubernetes-version", version))

    return (cached("image-list", [kubeadm], build) / "list").read_text().split()


def _older_than_its_tag(name: str, tools: Path) -> Image:
    """Behind a wrapper that adapts newer options."""
    if name == "coredns":
        files = {"usr/libexec/coredns": binaries.coredns()}
        return image([layers.base(tools), layers.files(name, files)], "/coredns")
    files = {"usr/libexec/etcd": tools / "usr/bin/etcd"}
    files |= {f"usr/local/bin/{path.name}": path for path in sorted(tools.glob("usr/bin/etcd[cu]tl"))}
    return image([layers.base(tools), layers.files(name, files)], command="etcd")


def _kubernetes(version: str, profile: Profile) -> Catalogue:
    built, tools = binaries.kubernetes(version), debian.tools(profile)
    base = layers.base(tools)
    # Upstream's have no shell, but conda-forge's programs need glibc.
    below = [] if profile.shipped else [base]

    def named(name: str, tag: str) -> Image:
        if name in binaries.CONTROL_PLANE:
            return image([*below, layers.files(name, {f"usr/local/bin/{name}": built / name})])
        if name == "kube-proxy":
            proxy = layers.files(name, {"usr/libexec/kube-proxy": built / name})
            return image([base, layers.network_tools(tools), proxy])
        if name == "pause":
            return image(
                [layers.files(name, {name: programs.program(name, "-static")})], "/pause", user="65535:65535"
            )
        if profile.shipped:
            return {"coredns": real_images.coredns, "etcd": real_images.etcd}[name](tag)
        return _older_than_its_tag(name, tools)

    catalogue: Catalogue = {}
    for reference in _kubeadm_references(version):
        name, _, tag = reference.rpartition("/")[2].partition(":")
        catalogue[reference] = catalogue[f"registry.k8s.io/{reference.partition('/')[2]}"] = named(name, tag)
    return catalogue


def _device_plugins(tools: Path) -> Catalogue:
    stack = [layers.base(tools), layers.python(tools), layers.grpc(tools), layers.files("device-plugin", {})]
    catalogue: Catalogue = {}
    for minor, last in PLUGIN_PATCHES.items():
        for patch in range(last + 1):
            registry = "docker.io" if (minor, patch) < (8, 2) else "nvcr.io"
            env = (*ALL_GPUS, f"LAB_PLUGIN_VERSION=0.{minor}.{patch}")
            reference = f"{registry}/nvidia/k8s-device-plugin:v0.{minor}.{patch}"
            catalogue[reference] = image(stack, "nvidia-device-plugin", env=env)
    return catalogue


def _gpushare(tools: Path) -> Catalogue:
    stack = [layers.base(tools), layers.python(tools), layers.grpc(tools)]
    stack += [layers.files("device-plugin", {}), layers.files("gpushare", {})]
    name = "registry.cn-beijing.aliyuncs.com/acs/k8s-gpushare"
    return {
        f"{name}-schd-extender:v1.0.0-ce6f800-aliyun": image(stack, command="gpushare-sche-extender"),
        f"{name}-plugin:v1.0.0-2656995-aliyun": image(
            stack, command="gpushare-device-plugin-v2", env=ALL_GPUS
        ),
    }


def _add_ons(tools: Path) -> Catalogue:
    base = layers.base(tools)
    flannel = [base, layers.network_tools(tools), layers.python(tools), layers.files("flannel", {})]
    plugin = layers.files("flannel-cni", {"flannel": programs.program("flannel-cni", "-l:libjansson.a")})
    sample = layers.files("cuda-sample", {"cuda-samples/vectorAdd": programs.program("vector-add")})
    return {
        FLANNEL: image(flannel, "/opt/bin/flanneld"),
        "ghcr.io/lab/greeter:1": image([base], command="sh"),
        FLANNEL_CNI: image([base, plugin], command="sh"),
        "nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0": image(
            [base, sample], "/cuda-samples/vectorAdd", env=ALL_GPUS
        ),
        "registry.k8s.io/e2e-test-images/busybox:1.36.1-1": image([base], command="sh"),
    }


def _optional(tools: Path) -> Catalogue:
    stack = [layers.base(tools), layers.python(tools), layers.grpc(tools)]
    stack += [layers.files(name, {}) for name in ("device-plugin", "flannel", "add-ons")]

    def stand_in(program: str, *env: str, user: str = "") -> Image:
        return image(stack, "stand-in", env=(f"LAB_PROGRAM={program}", *env), user=user)

    notebook = ("LAB_PROGRAM=notebook", "JUPYTER_PORT=8888", *ALL_GPUS)
    return {
        "quay.io/jupyter/tensorflow-notebook:cuda-2026-11-02": image(
            stack, command="stand-in", env=notebook, user="1000:100"
        ),
        "ghcr.io/headlamp-k8s/headlamp:v0.46.0": stand_in("headlamp", user="100:101"),
        "nvcr.io/nvidia/k8s/dcgm-exporter:4.5.3-4.8.2-distroless": stand_in("dcgm", *ALL_GPUS),
        "nvcr.io/nvidia/k8s/dcgm-exporter:4.6.0-4.8.3-distroless": stand_in("dcgm", *ALL_GPUS),
        "docker.io/grafana/grafana:13.2.6": stand_in("grafana", user="472"),
        "quay.io/metallb/controller:v0.16.1": stand_in("metallb"),
    }


def _qualified(reference: str) -> str:
    first, slash, _ = reference.partition("/")
    if not slash:
        return f"docker.io/library/{reference}"
    return reference if "." in first else f"docker.io/{reference}"


def _supplied(archive: Path) -> Catalogue:
    """The tagged images in a file that `docker save` wrote."""

    def build(out: Path) -> None:
        run("tar", "-xf", archive, "-C", out)
        if not (out / "manifest.json").exists():
            raise LabError(f"{archive} is not in the format of docker save")
        entries = json.loads((out / "manifest.json").read_text())
        for entry in entries:
            hashes = [file_hash(out / layer) for layer in entry["Layers"]]
            for digest, layer in zip(hashes, entry["Layers"], strict=True):
                symlink(out / "layers" / digest, f"../{layer}")
            entry["Layers"] = hashes
        write(out / "manifest.json", json.dumps(entries))

    folder = cached("supplied-image", [archive], build)
    catalogue: Catalogue = {}
    for entry in json.loads((folder / "manifest.json").read_text()):
        stack = [folder / "layers" / digest for digest in entry["Layers"]]
        supplied = Image((folder / entry["Config"]).read_bytes(), stack)
        catalogue |= {_qualified(tag): supplied for tag in entry["RepoTags"] or []}
    return catalogue


def build_catalogue(profile: Profile) -> Catalogue:
    tools = debian.tools(profile)
    catalogue = _add_ons(tools) | _gpushare(tools) | _optional(tools)
    if profile.shipped:
        catalogue |= real_images.device_plugins(tools) | real_images.metallb() | real_images.add_ons()
        catalogue |= real_images.kueue() | real_images.dra_driver(tools)
        catalogue["ghcr.io/lab/charts/greeter:1.0.0"] = real_images.chart("greeter", "1.0.0")
    else:
        catalogue |= _device_plugins(tools)
    for version in (profile.kubernetes, *profile.newer_kubernetes):
        catalogue |= _kubernetes(version, profile)
    if profile.training:
        catalogue |= training.images(profile)
    if profile.conformance:
        catalogue |= conformance.images(profile)
    for archive in overrides.image_archives():
        catalogue |= _supplied(archive)
    return catalogue
