"""What the floor and the playbook work from. They deploy gkube's own manifests, and run its proofs."""

import json
import os
import shutil
from pathlib import Path
from string import Template

from hosts import HOSTS, POD_CIDR, ROOT, WORK

ANSIBLE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "gkube/ansible/bin"
PLAYBOOK = [ANSIBLE / "ansible-playbook", "-i", "hosts", "playbook.yml"]
FLOOR = ["./floor", *HOSTS.values()]
MASTER, *NODES = HOSTS.values()
DNS_TEST = "until timeout 2 nslookup -type=a kubernetes.default.svc.cluster.local; do sleep 1; done"


def manifest(name, **values):
    text = (ROOT / "templates/manifests" / name).read_text()
    return Template(text).safe_substitute({key: json.dumps(value) for key, value in values.items()})


def proof_pod(kind, host, **container):
    on_masters_too = {"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"}
    spec = {"restartPolicy": "Never", "tolerations": [on_masters_too]}
    spec |= {"nodeSelector": {"kubernetes.io/hostname": host}, "containers": [{"name": kind, **container}]}
    metadata = {"name": f"{kind}-{host}", "labels": {"proof": kind}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def proof():
    """The pods that gkube runs too."""
    busybox = "registry.k8s.io/e2e-test-images/busybox:1.36.1-1"
    sample = "nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0"
    pods = [proof_pod("dns", host, image=busybox, command=["sh", "-c", DNS_TEST]) for host in HOSTS]
    one_gpu = {"limits": {"nvidia.com/gpu": 1}}
    pods += [proof_pod("cuda", host, image=sample, resources=one_gpu) for host in list(HOSTS)[1:]]
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": pods})


def prepare():
    shutil.copytree(Path(__file__).with_name("rivals"), WORK, dirs_exist_ok=True)
    shutil.copy(ROOT / "templates/files/kubelet.service", WORK)
    flannel = manifest(
        "flannel.yaml",
        net_conf=json.dumps({"Network": POD_CIDR, "Backend": {"Type": "vxlan"}}),
        image="ghcr.io/flannel-io/flannel:v0.28.9",
        cni_image="ghcr.io/flannel-io/flannel-cni-plugin:v1.9.1-flannel3",
    )
    plugin = manifest("plugin.yaml", image="nvcr.io/nvidia/k8s-device-plugin:v0.20.2", args=[], env=[])
    account = "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: default}\n"
    (WORK / "objects.yaml").write_text("---\n".join((account, flannel, plugin)))
    (WORK / "proof.yaml").write_text(proof())
    (WORK / "hosts").write_text("\n".join(["[masters]", MASTER, "[nodes]", *NODES, ""]))
    settings = "[defaults]\nremote_user = ops\nforks = 16\ninterpreter_python = /usr/bin/python3\n"
    (WORK / "ansible.cfg").write_text(f"{settings}[connection]\npipelining = true\n")
