"""Soft-RoCE between two hosts with Debian's own kernel."""

import re

from harness import events, eventually, gpu_pod, scenario

HOSTS = ("g1", "g2")
# 16 MiB are twice what a pod may lock by default.
WRITE = "ib_write_bw -d rxe0 -s 16777216 -n 5 -F"


def perftest_pod(name, node, command):
    pod = gpu_pod(name, node=node)
    pod["spec"].update(hostNetwork=True, restartPolicy="Never")
    pod["spec"]["containers"][0].update(
        image="ghcr.io/lab/perftest:1",
        command=["sh", "-c", command],
        env=[{"name": "NVIDIA_MOFED", "value": "enabled"}],
        securityContext={
            "runAsUser": 1000,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
        },
    )
    return pod


def rdma_reasons(lab, host):
    report = events(lab.gkube("health", "--json", "--limit", host, status=None))[-1]["hosts"][0]
    return [reason for reason in report["reasons"] if "port" in reason]


@scenario(slow=True)
def unprivileged_pods_write_to_each_others_memory(lab):
    lab.boot("--profile", "training", "--qemu", "g1", "--qemu", "g2")
    # The first run reboots the hosts for nouveau, and so loses the ports.
    for _ in range(2):
        for host in HOSTS:
            lab.ssh(host, "modprobe rdma_rxe; rdma link add rxe0 type rxe netdev eth0")
        lab.gkube("up")
        lab.ssh("g1", "command -v ib_write_bw; test -d /sys/module/rdma_ucm")
    lab.gkube("plan", "--check")
    lab.ssh("m1", "! command -v ib_write_bw; test ! -e /etc/modules-load.d/gkube-rdma.conf")

    lab.create(perftest_pod("server", "g1", f"ulimit -l; {WRITE}"))
    lab.running_pod("server", 300)
    lab.create(perftest_pod("client", "g2", f"until {WRITE} 192.0.2.21; do sleep 2; done"))
    lab.kubectl(
        "wait", "--for=jsonpath={.status.phase}=Succeeded", "pod/server", "pod/client", "--timeout=300s"
    )
    assert float(re.search(r"^ 16777216 +5 +\S+ +(\S+)", lab.kubectl("logs", "client"), re.MULTILINE)[1]) > 0
    assert lab.kubectl("logs", "server").startswith("unlimited")

    assert not rdma_reasons(lab, "g2")
    result = events(lab.gkube("verify", "--deep", "--limit", "g2", "--json"))[-1]
    (loopback,) = (check for check in result["checks"] if check["test"] == "rdma-loopback")
    assert loopback["subject"] == "rxe0 port 1" and loopback["value"] > 0

    lab.ssh("g2", "ip link set eth0 mtu 1400")
    assert rdma_reasons(lab, "g2") == ["rxe0 port 1 has an MTU of 1400, and on other nodes of 1500"]
    lab.ssh("g2", "ip link set eth0 mtu 1500; rdma link delete rxe0")
    eventually(lambda: ("g2", "rdma") in lab.findings(), "doctor to miss the port")
    result = events(lab.gkube("verify", "--fabric", "--json", status=1))[-1]
    assert result["suspects"] == ["g2"]
