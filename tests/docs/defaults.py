"""A default is a version that has run: gkube's defaults are what the lab's shipped profile offers."""

import re
import sys
from collections.abc import Iterator

from binary import ROOT

sys.path.insert(0, str(ROOT / "tests/lab"))

from lab import golang, profiles
from lab.containers import images

HEADER = (ROOT / "modules/base/defaults.h").read_text().replace("\\\n", "")


def _default(name: str) -> str:
    return str(re.findall(rf'#define {name} +"(.*?)"', HEADER)[0])


def defaults_are_the_shipped_profiles_versions() -> Iterator[str]:
    shipped = profiles.PROFILES["shipped"].kubernetes
    offered = {
        "DEFAULT_KUBERNETES_VERSION": shipped,
        "DEFAULT_PLUGIN_VERSION": list(golang.releases("device-plugin"))[-1],
        "TOOLKIT_PACKAGE_VERSION": f"{golang.version_of('toolkit')}-1",
        "CONTAINERD_SERIES": golang.version_of("containerd").rpartition(".")[0],
        "CNI_PLUGINS_VERSION": golang.version_of("cni-plugins"),
        "KUEUE_VERSION": golang.version_of("kueue"),
        "DRA_DRIVER_VERSION": golang.version_of("dra-driver"),
        "HELM_VERSION": golang.version_of("helm"),
        # The lab has only stand-ins under these two names: try a new release by hand.
        "FLANNEL_IMAGE": images.FLANNEL,
        "FLANNEL_CNI_IMAGE": images.FLANNEL_CNI,
    }
    for name, version in offered.items():
        if _default(name) != version:
            yield f"{name} is {_default(name)}, and the shipped profile has {version}"
    if f"/v{golang.version_of('metallb')}/" not in _default("METALLB_MANIFEST"):
        yield f"METALLB_MANIFEST is not that of {golang.version_of('metallb')}, which the shipped profile has"
    if golang.version_of("conformance") != shipped:
        yield f"the conformance tests are not those of {shipped}"


def the_last_two_minor_versions_get_the_patches_that_ran() -> Iterator[str]:
    table = (ROOT / "modules/cluster/target.c").read_text()
    newest = re.findall(r'^    \{"1\.\d+", "([\d.]+)"', table, re.MULTILINE)[-2:]
    offered = list(golang.releases("kubernetes"))
    if newest != offered:
        yield f"target.c ends with {newest}, and the shipped profiles have {offered}"


CHECKS = [defaults_are_the_shipped_profiles_versions, the_last_two_minor_versions_get_the_patches_that_ran]
