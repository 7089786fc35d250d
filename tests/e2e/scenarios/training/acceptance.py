"""`verify --fabric` with a real collective, and `--deep` with stand-ins for NVIDIA's tools."""

import re
from html.parser import HTMLParser
from xml.etree import ElementTree

from harness import ROOT, WORK, cluster, events, eventually, gpu_pod, scenario

NODES = ("g1", "g2", "g3")
JUNIT, PAGE = WORK / "acceptance.xml", WORK / "acceptance.html"


@cluster("training")
def cluster_for_training(lab):
    lab.boot("--profile", "training", "--gpu-nodes", "3")
    lab.gkube("up")


def verify(lab, *flags, status=0):
    done = lab.gkube("verify", *flags, "--json", "--junit", str(JUNIT), "--report", str(PAGE), status=status)
    assert not own_pods(lab)
    return events(done)[-1]


def own_pods(lab):
    return lab.get("-n", "kube-system", "pods", "-l", "gkube/test=acceptance")["items"]


def having(result, status):
    """Each as NODE TEST, and the GPU's index."""
    checks = [check for check in result["checks"] if check["status"] == status]
    return sorted(" ".join([c["node"], c["test"], *(c["subject"] or "").split()[1:2]]) for c in checks)


def elements_of(page):
    found = set()
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: found.add(tag)
    parser.feed(page)
    return found


@scenario("training", shipped=True)
def fabric_names_the_node_with_a_slow_link(lab):
    # Otherwise the figures would be those of this machine's processors.
    for node in NODES:
        lab.control("link", node, "200")
    result = verify(lab, "--fabric")
    assert having(result, "passed") == ["g1 fabric", "g1 fabric-all", "g2 fabric", "g3 fabric"]
    assert all(0.5 < pair["value"] / (200 / 8000) < 1.05 for pair in result["pairs"])

    lab.control("link", "g2", "80")
    result = verify(lab, "--fabric", status=1)
    assert (result["suspects"], having(result, "failed")) == (["g2"], ["g2 fabric"])
    assert [case.get("classname") for case in ElementTree.parse(JUNIT).iterfind(".//testcase[failure]")] == [
        "g2"
    ]
    for node in NODES:
        lab.control("link", node, "0")


@scenario("training", shipped=True)
def fabric_names_the_node_that_cannot_be_reached(lab):
    for node in NODES:
        lab.control("link", node, "200")
    between_pods = "-p tcp -s 10.244.0.0/16 -d 10.244.0.0/16 --dport 1024:65535"
    rule = f"FORWARD {between_pods} -j REJECT --reject-with tcp-reset"
    lab.ssh("g3", f"iptables -I {rule}")
    assert verify(lab, "--fabric", status=1)["suspects"] == ["g3"]
    lab.ssh("g3", f"iptables -D {rule}")
    for node in NODES:
        lab.control("link", node, "0")


@scenario("training", shipped=True)
def example_of_the_manual_trains_across_nodes(lab):
    example = re.search(r"```yaml\n(apiVersion.*?)```", (ROOT / "docs/training.md").read_text(), re.DOTALL)[1]
    # Nothing computes on the simulated GPUs, so the program falls back to Gloo.
    lab.kubectl(
        "apply",
        "-f",
        "-",
        stdin=example.replace("nvidia.com/gpu: 8", "nvidia.com/gpu: 2").replace("node=8", "node=1"),
    )
    lab.kubectl("wait", "--for=jsonpath={.status.conditions[0].type}", "job/train", "--timeout=300s")
    assert lab.get("job", "train")["status"]["conditions"][0]["type"] == "SuccessCriteriaMet"
    pods = lab.get("pods", "-l", "job-name=train")["items"]
    assert len({pod["spec"]["nodeName"] for pod in pods}) == 2
    losses = [
        float(loss)
        for loss in re.findall(r"loss (\S+)", lab.kubectl("logs", "-l", "job-name=train", "--tail=-1"))
    ]
    assert min(losses) < max(losses) / 100
    lab.kubectl("delete", "-f", "-", stdin=example)


@scenario("training", spoils=True, shipped=True)
def deep_names_the_weak_gpu_and_leaves_jobs_alone(lab):
    result = verify(lab, "--deep")
    assert not having(result, "untested")
    assert {"g3 compute 1", "g1 all-reduce"} <= set(having(result, "passed"))

    with lab.started("verify", "--deep", until="run nccl-tests"):
        eventually(lambda: own_pods(lab), "the test's pods")
    assert all(pod["spec"]["activeDeadlineSeconds"] for pod in own_pods(lab))

    lab.create(gpu_pod("job", node="g1"))
    job, (held,) = lab.container_of("job"), lab.gpus_seen_by("job")
    lab.control("fault", "g2", "thermal", "--gpu", "1")
    lab.control("fault", "g3", "slow-link", "--gpu", "0")
    result = verify(lab, "--deep", "--lock-timeout", "1m", status=1)
    assert having(result, "failed") == [
        "g2 compute 1",
        "g3 all-reduce",
        "g3 pcie-to-gpu 0",
        "g3 pcie-to-host 0",
    ]
    assert [c["status"] for c in result["checks"] if held in (c["subject"] or "")] == ["untested"]
    assert lab.container_of("job") == job

    # Alone, it is compared with what the nodes have recorded, and a failure is not recorded.
    result = verify(lab, "--deep", "--limit", "g2", status=1)
    (weak,) = (check for check in result["checks"] if check["status"] == "failed")
    assert (weak["value"], weak["others"], weak["last"]) == (2520, 4200, 4200)
    verify(lab, "--deep", "--limit", "g1")
    verify(lab, "--deep", "--limit", "g1", "--strict", status=1)

    # Once the GPU has been reset, only DCGM reports the error, in words that look like HTML.
    lab.control("fault", "g3", "ecc", "--gpu", "1")
    lab.gkube("repair", "g3", "--yes")
    assert "g3 dcgm-memory 1" in having(verify(lab, "--deep", status=1), "failed")
    assert "uncorrectable" in PAGE.read_text() and "b" not in elements_of(PAGE.read_text())
