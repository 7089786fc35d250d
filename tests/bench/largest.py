"""`validate --json` of inventories at the limits. Each is read, or refused, in under 300 MB."""

import subprocess
import tempfile
from pathlib import Path

from measuring import GKUBE, Row, Runs

MOST_MEGABYTES = 300
GROUPS = "[kube_control_plane]\nm\n[kube_node]\n"
LONGEST_KEY = ".".join(["d" * 62] * 4) + "/" + "k" * 60
LONG_PATH = "/" + "/".join(["p" * 200] * 20)


def labels(count=100, key="example.com/label", value="value"):
    return "{" + ", ".join(f"{key}{n}: {value}" for n in range(count)) + "}"


def taints(count=100, key="example.com/taint", value="value"):
    return "[" + ", ".join(f"{key}{n}={value}:NoSchedule" for n in range(count)) + "]"


def lines(template, count):
    return "".join(template.replace("#", str(n)) + "\n" for n in range(count))


def native(top, nodes):
    return {"inventory": f"{top}\nmasters: m\nnodes:\n{nodes}"}


def ansible(hosts, variables):
    return {"inventory": GROUPS + hosts, "group_vars/all": variables}


def readable():
    usual = f"labels: {labels()}\ntaints: {taints()}"
    yield "10,000 hosts that inherit 100 labels and taints", native(usual, "- g[2:10000]")
    inherited = f"node_labels: {labels()}\nnode_taints: {taints()}"
    yield "the same in Ansible", ansible("g[2:10000]", inherited)

    longest = (LONGEST_KEY, "v" * 63)
    top = f"labels: {labels(100, *longest)}\ntaints: {taints(100, *longest)}\ndata_dir: {LONG_PATH}"
    own = lines("- {name: g#, labels: {own: a#}, taints: own=a#:NoExecute}", 19999)
    yield "20,000 hosts that add to the longest labels and taints", native(top, own)
    written = lines("- {name: g#, taints: [t#" + ",".join(f"{n}:NoExecute" for n in range(94)) + "]}", 9999)
    yield "10,000 hosts with 94 taints each: a million values", native("", written)
    pins = ", ".join(f"SHA256:{n:043}" for n in range(900))
    ssh = f"ssh: {{key: {LONG_PATH}, fingerprint: [{pins}]}}"
    yield "20,000 hosts that inherit the largest `ssh`", native(ssh, "- g[2:20000]")

    hosts = lines("g# ansible_host=h#.example.com ansible_port=22 gkube_labels=\"{'own': 'a#'}\"", 19999)
    variables = (
        f"node_labels: {labels(50)}\nnode_taints: {taints(50)}\n"
        "ansible_user: ops\nansible_become_pass: secret\n"
        "ansible_ssh_common_args: -o ProxyCommand='ssh -W %h:%p ops@jump' -o ControlMaster=auto\n"
        "kube_version: 1.34.3\nkube_pods_subnet: 10.128.0.0/9\nkubelet_max_pods: 60\n"
        "kube_service_addresses: 10.96.0.0/12\nhttps_proxy: http://a:b@proxy:3128\n"
        "nvidia_driver_branch: 580\n"
    )
    yield "20,000 Ansible hosts with variables of their own", ansible(hosts, variables)


def too_large():
    yield "a `data_dir` of 1 MB", native(f"data_dir: /{'d' * 2**20}", "- g[2:10000]")
    host_vars = {f"host_vars/g{n}": "unused: [" + "a," * 900_000 + "]" for n in range(30)}
    yield "54 MB of `host_vars`", ansible("g[0:29]", "") | host_vars


def measure(files, status):
    """The output, which can be gigabytes, is not kept."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for path, text in files.items():
            (folder / path).parent.mkdir(exist_ok=True)
            (folder / path).write_text(text)
        command = ["/usr/bin/time", "-qf", "%e %M", "-o", "usage", GKUBE, "validate", "--json", "inventory"]
        done = subprocess.run(
            command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False
        )
        assert done.returncode == status, done.stderr[-2000:]
        seconds, kilobytes = (folder / "usage").read_text().split()
    return Runs([float(seconds)], int(kilobytes) / 1000)


def run():
    for cases, verb, status in ((readable(), "`validate --json` of", 0), (too_large(), "Refusing", 2)):
        for title, files in cases:
            runs = measure(files, status)
            yield Row(f"{verb} {title}", runs, f"{MOST_MEGABYTES} MB", runs.megabytes < MOST_MEGABYTES)
