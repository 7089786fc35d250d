"""A pod sees only the GPUs that it was given."""

from harness import BOTH, gpu_pod, scenario

IMAGE = "nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0"
ISOLATED = "/etc/gkube/nvidia-container-runtime/config.toml"


def greedy(manifest):
    """It asks for every GPU by the variable."""
    spec = manifest["spec"].get("template", manifest)["spec"]
    spec["containers"][0]["env"] = [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]
    return manifest


def devices_of(lab, name):
    pod = lab.running_pod(name)["metadata"]["name"]
    return lab.kubectl("exec", pod, "--", "sh", "-c", "ls /dev | grep 'nvidia[0-9]' || true").split()


def check_isolation(lab, node):
    lab.create(greedy(gpu_pod("none", gpus=0, node=node)))
    lab.create(greedy(gpu_pod("one", node=node)))
    assert devices_of(lab, "none") == []
    assert len(devices_of(lab, "one")) == len(lab.gpus_seen_by("one")) == 1
    lab.kubectl("delete", "pod", "none", "one")


@scenario(*BOTH, "shipped", ci=["docker"], shipped=["shipped"])
def variable_gives_a_pod_no_gpu_and_verify_notices_if_it_does(lab):
    check_isolation(lab, "g1")
    lab.ssh("g1", f"sed -i '/^accept-nvidia-visible-devices-envvar/s/false/true/' {ISOLATED}")
    assert "the pod has /dev/nvidia" in lab.gkube("verify", "--limit", "g1", status=1).stderr
    lab.gkube("up", "--limit", "g1")
    assert "gkube/isolation-proof" in lab.get("node", "g1")["metadata"]["annotations"]


@scenario("docker", ci=True)
def container_outside_kubernetes_still_gets_gpus_by_the_variable(lab):
    listing = lab.ssh("g1", f"docker run --rm --network none --entrypoint nvidia-smi {IMAGE} -L")
    assert listing.count("UUID") == 2
