"""Two teams compete for four GPUs, with the real Kueue."""

import json
import time

from harness import INVENTORY, cluster, eventually, scenario
from people import Member, job_of, pod_of, team_report, why_waiting, write_teams

VISION = {"members": ["alice"], "gpus": 2, "borrow": 2}
NLP = {"members": ["carol"], "gpus": 2}


@cluster("queues")
def cluster_with_queues(lab):
    lab.boot("--profile", "shipped")
    write_teams(lab, vision=VISION, nlp=NLP)
    lab.gkube("up")


def clear(lab):
    for team in ("vision", "nlp"):
        lab.kubectl("-n", team, "delete", "jobs,pods", "--all", "--cascade=foreground", "--timeout=90s")


def start_jobs(member, *names):
    """Kueue tells their order by whole seconds."""
    started = {}
    for name in names:
        member.create(job_of(pod_of(name)))
        started[name] = member.await_running(name)
        time.sleep(1)
    return started


@scenario("queues", shipped=True)
def idle_gpus_are_lent_and_taken_back(lab):
    lab.gkube("plan", "--check")
    alice, carol = Member(lab, "alice"), Member(lab, "carol")
    started = start_jobs(alice, "a1", "a2", "a3", "a4")
    alice.create(pod_of("a5"))
    alice.create(pod_of("no-gpu", 0))
    alice.await_running("no-gpu")
    why_waiting(lab, "vision", "a5", "the team uses 4 of the 4")
    report = team_report(lab, "vision")
    assert (report["share"], report["used"], report["borrowed"]) == (2, 4, 2)

    # One pod with two GPUs, so both must be freed on one node.
    carol.create(job_of(pod_of("big", 2)))
    carol.await_running("big")
    assert [name for name, pods in started.items() if alice.running(name) == pods] == ["a1", "a2"]
    why_waiting(lab, "vision", "a4", "the owner needed the GPUs")
    carol.create(job_of(pod_of("too-big"), pods=3))
    why_waiting(lab, "nlp", "too-big", "can never start")
    assert "Job too-big waits for 3 GPUs" in lab.gkube("gpus").stdout

    alice.kubectl("delete", "pod", "a5")
    carol.kubectl("delete", "job", "big")
    for name in ("a3", "a4"):
        alice.await_running(name)
        assert not json.loads(alice.kubectl("get", "job", name, "-o", "json"))["status"].get("failed")
    assert not carol.pods("too-big")
    clear(lab)


@scenario("queues", shipped=True)
def job_with_several_pods_starts_whole(lab):
    alice = Member(lab, "alice")
    # The quota is free, but a pod outside the teams has one of the GPUs.
    lab.create(pod_of("other"))
    lab.running_pod("other")
    alice.create(job_of(pod_of("gang", 2), pods=2))
    why_waiting(lab, "vision", "gang", "no room for all its pods")
    assert not alice.pods("gang")
    lab.kubectl("delete", "pod", "other")
    alice.await_running("gang", 2, seconds=180)
    clear(lab)


@scenario("queues", shipped=True)
def member_cannot_leave_the_queue(lab):
    carol = Member(lab, "carol")
    carol.create(job_of(pod_of("mine", 2)))
    carol.await_running("mine")
    elsewhere = pod_of("elsewhere")
    elsewhere["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] = "vision"
    for pod in (pod_of("plain"), elsewhere):
        carol.create(pod)
    why_waiting(lab, "nlp", "elsewhere", "doesn't exist")
    assert "out of its team's queue" in carol.refusal(
        "patch", "pod", "plain", "--type=merge", '-p={"spec": {"schedulingGates": null}}'
    )
    owned = pod_of("owned")
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "mine", "controller": True}
    owned["metadata"]["ownerReferences"] = [
        {**owner, "uid": carol.kubectl("get", "job", "mine", "-o", "jsonpath={.metadata.uid}")}
    ]
    assert "only a controller" in carol.refusal(manifest=owned)
    manual = job_of(pod_of("manual"))
    manual["spec"].update(manualSelector=True, selector={"matchLabels": {"app": "manual"}})
    assert "manualSelector" in carol.refusal(manifest=manual)
    assert "forbidden" in carol.refusal("delete", "workloads", "--all")
    assert team_report(lab, "nlp")["used"] == 2
    clear(lab)


@scenario("queues", shipped=True)
def queued_job_outlasts_maintenance(lab):
    alice = Member(lab, "alice")
    before = start_jobs(alice, "long")["long"]
    node = alice.pods("long")[0]["spec"]["nodeName"]
    lab.ssh(node, "systemctl stop kubelet")
    eventually(lambda: "NotReady" in lab.kubectl("get", "node", node), "the node to be NotReady")
    time.sleep(40)
    lab.ssh(node, "systemctl start kubelet")
    lab.kubectl("wait", "--for=condition=Ready", f"node/{node}")
    assert alice.running("long") == before

    lab.gkube("drain", node, "--yes")
    alice.await_running("long", seconds=180)
    assert alice.pods("long")[0]["spec"]["nodeName"] != node
    lab.gkube("uncordon", node)
    clear(lab)


@scenario("queues", shipped=True)
def lower_share_and_end_of_queues_stop_no_job(lab):
    alice = Member(lab, "alice")
    started = start_jobs(alice, "a1", "a2")
    write_teams(lab, vision={**VISION, "gpus": 1}, nlp={**NLP, "gpus": 3})
    assert "jobs of the team vision" in lab.gkube("up", status=1).stderr
    write_teams(lab, vision={**VISION, "borrow": 0}, nlp=NLP)
    lab.gkube("up")

    plain = {"members": ["alice"], "gpus": 2}
    write_teams(lab, vision=plain, nlp=NLP)
    assert "stays until it has no jobs" in lab.gkube("up").stderr
    assert {name: alice.running(name) for name in started} == started
    clear(lab)
    lab.gkube("up")
    assert "kueue" not in lab.kubectl("get", "crds")
    lab.gkube("plan", "--check")

    started = start_jobs(alice, "a3")
    write_teams(lab, vision=VISION, nlp=NLP)
    lab.gkube("up")
    start_jobs(alice, "a4")
    assert alice.running("a3") == started["a3"]
    lab.kubectl("-n", "kueue-system", "scale", "deployment/kueue-controller-manager", "--replicas=0")
    eventually(lambda: lab.findings() == [("m1", "kueue")], "doctor to miss Kueue", 30)
    # Other namespaces do not depend on it.
    lab.create(pod_of("outside", 0))
    lab.kubectl("-n", "kueue-system", "scale", "deployment/kueue-controller-manager", "--replicas=1")
    lab.kubectl("-n", "kueue-system", "rollout", "status", "deployment/kueue-controller-manager")
    clear(lab)


@scenario("queues", spoils=True, shipped=True)
def time_slices_count_as_parts_of_a_gpu(lab):
    write_teams(lab, vision={**VISION, "gpus": 1, "borrow": 0}, nlp=NLP)
    line = lab.inventory_line("  - {name: g2")
    lab.edit_inventory(line, line.replace("}", ", gpu: {sharing: time-slicing, replicas: 4, rename: true}}"))
    lab.gkube("up")
    lab.gkube("plan", "--check")
    alice = Member(lab, "alice")
    alice.create(job_of(pod_of("slices", resource="nvidia.com/gpu.shared"), pods=3))
    alice.await_running("slices", 3)
    alice.create(pod_of("whole"))
    why_waiting(lab, "vision", "whole", "the team uses 0.75 of the 1")
    alice.create(pod_of("fourth", resource="nvidia.com/gpu.shared"))
    alice.await_running("fourth")
    clear(lab)

    INVENTORY.write_text(INVENTORY.read_text().replace(', "borrow": 0', ""))
    assert "a quota cannot add up" in lab.gkube("up").stderr
    assert (
        lab.get("-n", "vision", "quota", "gkube-share")["spec"]["hard"]["requests.nvidia.com/gpu.shared"]
        == "4"
    )
