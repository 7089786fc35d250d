"""The schema against docs/inventory.md and the pages that it leaves keys to."""

import json
import re
from collections.abc import Iterator

from binary import ROOT
from markdown import section, tables
from schema import TOP, Place, places

# The maps that each section documents. Its tables are of the first, unless they say "Key under".
SECTIONS = {
    ("inventory.md", "Top-level keys"): ["", "runtime", "addons.manifests"],
    ("inventory.md", "Hosts"): ["nodes"],
    ("inventory.md", "Settings for hosts"): ["nodes", "gpu", "driver", "toolkit", "taints"],
    ("inventory.md", "Kubernetes"): ["kubernetes"],
    ("networks.md", "Settings"): ["kubernetes.network"],
    ("api-server.md", "Settings"): ["kubernetes.api_server"],
    ("api-server.md", "OIDC"): ["kubernetes.api_server.oidc"],
    ("charts.md", "Settings"): ["addons.charts"],
    ("storage.md", "Local volumes"): ["addons.local_storage"],
    ("storage.md", "NFS"): ["addons.nfs"],
    ("monitoring.md", "Prometheus and Grafana"): ["addons.monitoring"],
    ("addons.md", "The GPU Operator"): ["addons.gpu_operator"],
    ("inventory.md", "Device plugin"): ["plugin"],
    ("ssh.md", "Settings"): ["ssh"],
    ("ssh.md", "Host keys"): ["ssh"],
    ("sharing.md", "Sharing GPUs"): ["gpu"],
    ("sharing.md", "gpushare"): ["gpushare"],
    ("teams.md", "Settings"): ["teams.*", "teams.*.members", "teams.*.notebook"],
    ("teams.md", "Queues"): ["addons.kueue"],
    ("health.md", "Quarantine"): ["health"],
    ("clouds.md", "Settings"): ["nodes", "cloud"],
    ("addons.md", "Add-ons"): ["addons"],
    ("addons.md", "jupyter"): ["addons.jupyter"],
    ("addons.md", "Other add-ons"): [
        "addons",
        "addons.dashboard",
        "addons.load_balancer",
        "addons.load_balancer.manifest",
        "addons.manifests",
    ],
    ("mirrors.md", "Proxies, mirrors and disks"): ["proxy"],
    ("mirrors.md", "Proxy"): ["proxy"],
    ("mirrors.md", "Mirrors"): ["mirrors"],
    ("mirrors.md", "Registries"): ["registries.*"],
}
PAGES = {name: (ROOT / "docs" / name).read_text() for name, _ in SECTIONS}
KUBELET = TOP.find("kubernetes.kubelet")  # Kubernetes documents its fields


def documented_keys() -> Iterator[tuple[Place, str]]:
    """Each key that a user may set, with the text that should explain it."""
    for parent in places():
        text = "".join(
            section(PAGES[page], heading)
            for (page, heading), maps in SECTIONS.items()
            if any(TOP.find(name).get("properties") is parent.get("properties") for name in maps)
        )
        if parent.path != KUBELET.path:
            yield from ((key, text) for key in parent.keys.values() if not key.get("doNotSuggest"))


def names_in(cell: str) -> list[str]:
    return re.findall(r"`([a-z0-9_.]+)`", cell)


def the_reference_leads_to_each_section() -> Iterator[str]:
    for page, heading in SECTIONS:
        if not section(PAGES[page], heading):
            yield f"{page} has no section {heading}"
        if page != "inventory.md" and f"]({page}" not in PAGES["inventory.md"]:
            yield f"inventory.md does not link to {page}"


def each_key_is_documented() -> Iterator[str]:
    for place, text in documented_keys():
        *_, parent, key = ("", *place.path)
        if not re.search(rf"`({parent}\.)?{key}`|[`{{ \n]{key}:[ \n]", text):
            yield f"{place} is in none of the SECTIONS for its map"


def each_default_and_choice_is_documented() -> Iterator[str]:
    for place, text in documented_keys():
        default = place.get("default")
        values = (place.get("enum") or []) + ([] if default is None else [default])
        for value in values:
            word = re.escape(json.dumps(value).strip('"'))
            if not re.search(rf"[` ]{word}[` \n]", text):
                yield f"{place}: the reference does not name {value}"


def tables_name_only_keys_that_exist() -> Iterator[str]:
    for (page, heading), maps in SECTIONS.items():
        for header, rows in tables(section(PAGES[page], heading)):
            if not header[0].startswith(("Key", "Add-on")):
                continue
            parent = (names_in(header[0]) or maps)[0]
            for row in rows:
                names = names_in(row[0])
                if "Keys" in header:
                    names += [f"{names[0]}.{inner}" for inner in names_in(row[header.index("Keys")])]
                for name in names:
                    if not TOP.find(f"{parent}.{name}"):
                        yield f"{page}, {heading}: the schema has no {name} under {parent or 'the top'}"


def dotted_names_are_keys_that_exist() -> Iterator[str]:
    for page, text in PAGES.items():
        for name in names_in(text):
            start = TOP.keys.get(name.partition(".")[0])
            # A longer one is a host's name, such as mirrors.ustc.edu.cn.
            if start and start.keys and name.count(".") < 3 and not TOP.find(name):
                yield f"{page}: the schema has no {name}"


CHECKS = [
    the_reference_leads_to_each_section,
    each_key_is_documented,
    each_default_and_choice_is_documented,
    tables_name_only_keys_that_exist,
    dotted_names_are_keys_that_exist,
]
