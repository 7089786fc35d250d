"""Writes random inventories, and what `ansible-inventory --list` makes of them: cases.py FOLDER COUNT.

The unit test ansible_oracle runs this with Debian's Python, and compares gkube's reading with
FOLDER/expected.json. All cases share one process, since Ansible takes long to start.
"""

import contextlib
import io
import ipaddress
import json
import os
import sys
from pathlib import Path
from typing import Any

from generate import MASTER_GROUPS, NODE_GROUPS, Generator

Listing = dict[str, Any]


def ansible_inventory(path: Path) -> Listing | None:
    """None if Ansible refuses the file."""
    from ansible.cli.inventory import InventoryCLI
    from ansible.errors import AnsibleError
    from ansible.utils.context_objects import GlobalCLIArgs

    GlobalCLIArgs._Singleton__instance = None  # it would keep the first command line
    output = path.with_name("listing.json")
    command = InventoryCLI(["ansible-inventory", "-i", str(path), "--list", "--output", str(output)])
    try:
        with contextlib.redirect_stderr(io.StringIO()), contextlib.suppress(SystemExit):
            command.run()
    except AnsibleError:
        return None
    listing: Listing = json.loads(output.read_text(encoding="utf-8"))
    return listing


def members(listing: Listing, groups: tuple[str, ...]) -> set[str]:
    found: set[str] = set()
    for group in (listing.get(name, {}) for name in groups):
        found |= set(group.get("hosts", [])) | members(listing, tuple(group.get("children", [])))
    return found


def ssh_option(variables: Listing, option: str) -> object:
    """Ansible's ssh plugin decides between the old and new names of a variable."""
    from ansible import constants
    from ansible.plugins.loader import connection_loader

    connection_loader.get("ssh", class_only=True)
    names = constants.config.get_configuration_definitions("connection", "ssh")[option]["vars"]
    return constants.config._loop_entries(variables, names)[0]


def node_name(host: str) -> str:
    if ":" not in host:
        return host.lower()
    return "ip6-" + "-".join(f"{int(part, 16):x}" for part in ipaddress.ip_address(host).exploded.split(":"))


def expected(listing: Listing | None) -> Listing | None:
    """None where the comparison would say nothing."""
    if listing is None:
        return {"refusal": ""}
    masters, nodes = members(listing, MASTER_GROUPS), members(listing, NODE_GROUPS)
    variables = {host: listing["_meta"]["hostvars"].get(host, {}) for host in masters | nodes}
    hosts = {}
    for host, own in variables.items():
        password = ssh_option(own, "password")
        if password is not None and not (isinstance(password, str) and password):
            return None
        hosts[node_name(host)] = {
            "address": ssh_option(own, "host") or host.lower(),
            "user": ssh_option(own, "remote_user"),
            "port": int(str(ssh_option(own, "port") or 0)),
            "key": ssh_option(own, "private_key_file"),
            "password": password,
            "ip": own.get("ip"),
            "branch": int(own.get("nvidia_driver_branch", 0)),
            "labels": own.get("node_labels", {}),
            "taints": own.get("node_taints", []),
            "master": host in masters,
            "node": host in nodes or not nodes,
        }
    versions = {own.get("kube_version", "").lstrip("v") for own in variables.values()}
    if len(versions) > 1:
        return {"refusal": "kube_version applies to the whole cluster"}
    return {"version": versions.pop(), "hosts": hosts}


def main() -> None:
    folder, count = Path(sys.argv[1]), int(sys.argv[2])
    (folder / "ansible.cfg").write_text(
        "[defaults]\nforce_valid_group_names = ignore\n"
        "[inventory]\nunparsed_is_failed = true\nany_unparsed_is_failed = true\n"
    )
    os.environ.update(ANSIBLE_CONFIG=str(folder / "ansible.cfg"), ANSIBLE_HOME=str(folder / "home"))
    os.chdir(folder)
    paths = [Generator(seed).write(folder / str(seed)) for seed in range(count)]
    cases = {str(path): expected(ansible_inventory(path)) for path in paths}
    (folder / "expected.json").write_text(json.dumps({path: case for path, case in cases.items() if case}))


if __name__ == "__main__":
    main()
