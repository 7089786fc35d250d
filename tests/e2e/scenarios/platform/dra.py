"""NVIDIA's real DRA driver over the simulated GPUs."""

import json
import re

from harness import INVENTORY, cluster, events, eventually, gpu_deployment, scenario
from people import Member, job_of, pod_of, remove_teams, team_report, why_waiting, write_teams

DRA = "gpu: {allocator: dra}\n"


@cluster("dra")
def cluster_with_dra(lab):
    lab.boot("--profile", "shipped", "--spare", "1")
    lab.edit_inventory(append=DRA)
    lab.gkube("up")


def template_of(name, count=1, uuid=None):
    request = {"deviceClassName": "gpu.nvidia.com", "count": count}
    if uuid:
        request["selectors"] = [
            {"cel": {"expression": f"device.attributes['gpu.nvidia.com'].uuid == '{uuid}'"}}
        ]
    spec = {"spec": {"devices": {"requests": [{"name": "gpu", "exactly": request}]}}}
    return {
        "apiVersion": "resource.k8s.io/v1",
        "kind": "ResourceClaimTemplate",
        "metadata": {"name": name},
        "spec": spec,
    }


def claiming_pod(name, template, **spec):
    pod = pod_of(name, 0, resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": template}], **spec)
    pod["spec"]["containers"][0]["resources"]["claims"] = [{"name": "gpu"}]
    return pod


def uuids_of(lab, host):
    return re.findall(r"GPU-[-0-9a-f]+", lab.ssh(host, "nvidia-smi -L"))


def start_on_gpu(lab, name, uuid, **spec):
    lab.kubectl("apply", "-f", "-", stdin=json.dumps(template_of(uuid.lower(), uuid=uuid)))
    lab.create(claiming_pod(name, uuid.lower(), **spec))
    lab.running_pod(name)


def allocators_on(lab, node):
    pods = lab.get("pods", "-n", "kube-system", f"--field-selector=spec.nodeName={node}")["items"]
    names = [pod["metadata"].get("labels", {}).get("name", "") for pod in pods]
    return [name for name in names if name in ("gkube-dra-driver", "nvidia-device-plugin-ds")]


@scenario("dra", shipped=True)
def claim_gets_exactly_its_gpu(lab):
    lab.gkube("plan", "--check")
    assert allocators_on(lab, "g1") == ["gkube-dra-driver"]
    first, second = uuids_of(lab, "g1")
    start_on_gpu(lab, "claims", second)
    lab.create(pod_of("limits", nodeSelector={"kubernetes.io/hostname": "g1"}))
    assert (lab.gpus_seen_by("claims"), lab.gpus_seen_by("limits")) == ([second], [first])
    assert lab.kubectl("exec", "claims", "--", "sh", "-c", "ls /dev/nvidia[0-9]*") == "/dev/nvidia1"
    lab.create(pod_of("none", 0, nodeSelector={"kubernetes.io/hostname": "g1"}))
    lab.running_pod("none")
    lab.kubectl("exec", "none", "--", "sh", "-c", "! ls /dev/nvidia[0-9]*")

    report = events(lab.gkube("gpus", "--json"))[-1]
    node = next(node for node in report["nodes"] if node["name"] == "g1")
    holders = {pod["name"]: [gpu["index"] for gpu in pod["gpus"]] for pod in node["resources"][0]["pods"]}
    assert (node["allocator"], holders) == ("dra", {"claims": [1], "limits": [0]})
    assert [(total["allocated"], total["total"]) for total in report["totals"]] == [(2, 4)]
    health = next(host for host in events(lab.gkube("health", "--json"))[-1]["hosts"] if host["name"] == "g1")
    assert [gpu["pods"] for gpu in health["gpus"]] == [["default/limits"], ["default/claims"]]
    assert "every GPU is in use" in lab.gkube("verify", status=None).stderr
    lab.gkube("status")
    assert lab.findings() == []

    before = [lab.container_of(name) for name in ("claims", "limits")]
    lab.set_kubernetes("feature_gates: {RotateKubeletServerCertificate: true}")
    lab.gkube("up")
    lab.gkube("upgrade-plugin")
    assert [lab.container_of(name) for name in ("claims", "limits")] == before
    assert allocators_on(lab, "g1") == ["gkube-dra-driver"]
    lab.kubectl("delete", "pods", "--all")
    INVENTORY.write_text(lab.original_inventory)
    lab.gkube("up")
    lab.gkube("verify")


@scenario("dra", shipped=True)
def node_with_dra_is_added_repaired_and_rebooted(lab):
    lab.gkube("add-node", "g3")
    assert allocators_on(lab, "g3") == ["gkube-dra-driver"]
    uuid = uuids_of(lab, "g3")[1]
    start_on_gpu(lab, "victim", uuid)
    lab.control("fault", "g3", "ecc", "--gpu", "1")
    assert "default/victim" in lab.gkube("health", status=1).stdout
    assert "default/victim" in lab.gkube("repair", "g3", "--yes", status=1).stderr
    booted = lab.boot_id("g3")
    lab.gkube("repair", "g3", "--yes", "--allow", "disrupt,delete-data")
    assert lab.boot_id("g3") == booted and not lab.is_cordoned("g3")
    lab.gkube("reboot", "--limit", "g3", "--yes")
    start_on_gpu(lab, "again", uuid)
    assert lab.gpus_seen_by("again") == [uuid]
    lab.kubectl("delete", "pods", "--all")
    lab.gkube("remove-node", "g3", "--yes")


@scenario("dra", shipped=True)
def shares_count_claims(lab):
    vision, nlp = {"members": ["alice"], "gpus": 2}, {"members": ["carol"], "gpus": 2}
    write_teams(lab, vision=vision, nlp=nlp)
    lab.gkube("up")
    alice, carol = Member(lab, "alice"), Member(lab, "carol")
    for member in (alice, carol):
        member.create(template_of("one"))
    alice.create(claiming_pod("claims", "one"))
    alice.await_running("claims")
    alice.create(pod_of("limits"))
    alice.await_running("limits")
    assert "exceeded quota" in alice.refusal(manifest=pod_of("third"))
    alice.create(claiming_pod("third", "one"))
    why_waiting(lab, "vision", "third", "does not fit")
    assert team_report(lab, "vision")["used"] == 2
    alice.kubectl("delete", "pods", "--all")

    write_teams(lab, vision={**vision, "borrow": 2}, nlp=nlp)
    lab.gkube("up")
    implicit = pod_of("implicit", resource="deviceclass.resource.kubernetes.io/gpu.nvidia.com")
    assert "only for these GPU resources" in alice.refusal(manifest=implicit)
    alice.create(job_of(pod_of("own"), pods=2))
    own = alice.await_running("own", 2)
    alice.create(job_of(claiming_pod("borrows", "one"), pods=2))
    alice.await_running("borrows", 2)
    carol.create(job_of(claiming_pod("owner", "one")))
    carol.await_running("owner")
    assert alice.running("own") == own
    why_waiting(lab, "vision", "borrows", "the owner needed")
    remove_teams(lab, "vision", "nlp")


@scenario("dra", spoils=True, shipped=True)
def running_cluster_moves_from_dra_and_back(lab):
    service = gpu_deployment("service")
    service["spec"]["replicas"] = 2
    lab.create(service)
    lab.kubectl("rollout", "status", "deployment/service")
    free = next(
        uuid
        for uuid in uuids_of(lab, "g1") + uuids_of(lab, "g2")
        if uuid
        not in json.dumps(
            [
                lab.kubectl("exec", pod["metadata"]["name"], "--", "nvidia-smi", "-L")
                for pod in lab.get("pods")["items"]
            ]
        )
    )
    start_on_gpu(lab, "job", free, restartPolicy="Never")

    lab.edit_inventory(DRA, "")
    assert "default/job" in lab.gkube("up", status=1).stderr
    with lab.started("up", "--allow", "disrupt", "--wait-for-jobs", until="default/job") as run:
        assert lab.get("pod", "job")["status"]["phase"] == "Running"
        lab.kubectl("exec", "job", "--", "kill", "1")
        assert run.communicate(timeout=600) and run.returncode == 0
    assert [allocators_on(lab, node) for node in ("g1", "g2")] == [["nvidia-device-plugin-ds"]] * 2
    assert not lab.get("resourceslices,deviceclasses")["items"]
    lab.kubectl("rollout", "status", "deployment/service", "--timeout=120s")
    lab.gkube("plan", "--check")

    # A run that is killed between the two leaves a node with neither, and never with both.
    lab.edit_inventory(append=DRA)
    with lab.started("up", "--allow", "disrupt", until="the old device plugin to stop"):
        pass
    assert sum(lab.is_cordoned(node) for node in ("g1", "g2")) == 1
    lab.gkube("up", "--allow", "disrupt", "--lock-timeout", "1m")
    assert [allocators_on(lab, node) for node in ("g1", "g2")] == [["gkube-dra-driver"]] * 2
    lab.kubectl("rollout", "status", "deployment/service", "--timeout=120s")
    eventually(lambda: len(lab.gpus_seen_by("service")) == 1, "the service's GPU")
    lab.gkube("plan", "--check")
