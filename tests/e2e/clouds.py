"""Drives the lab's clouds."""

import json
import os
import signal
import subprocess
from contextlib import contextmanager

from harness import INVENTORY, ROOT, events, eventually

PLACES = {
    "aliyun": "provider: aliyun, region: cn-beijing, zone: cn-beijing-h",
    "gce": "provider: gce, zone: us-central1-a",
}
# No machine has that many, so the first check fails, and no time goes into a cluster.
FAILING_MASTER = "masters: [{count: 1, gpu: {count: 7}}]"


def write_inventory(provider, nodes=1, cloud="", masters="masters: [{count: 1}]", more=""):
    lines = ["name: demo", f"cloud: {{{PLACES[provider]}, allow_from: [203.0.113.0/24]{cloud}}}", masters]
    lines += [f"nodes: [{{count: {nodes}}}]  # GPUs", "kubernetes: {version: 1.34.3}", more]
    INVENTORY.write_text("\n".join(lines))


def cloud(lab, *settings):
    return json.loads(lab.control("cloud", *settings))


def machines(lab):
    return sorted(name.removeprefix("demo-") for name in cloud(lab)["machines"])


def is_empty(lab):
    held = cloud(lab)
    return not held["machines"] and not held["others"]


def on(lab, machine, script):
    return lab.ssh(cloud(lab)["machines"][f"demo-{machine}"]["host"], script)


def kill_at_change(lab, number, *arguments):
    """Kills gkube when the cloud has made that change and not yet answered. False if it made fewer."""
    cloud(lab, f"hold={number}")
    process = subprocess.Popen(
        lab.gkube_command(*arguments), cwd=ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    try:
        eventually(lambda: process.poll() is not None or cloud(lab)["hold"] <= 0, "the change")
        return process.poll() is None
    finally:
        process.kill()
        process.wait()
        cloud(lab, "hold=0")


def fetch(lab, url, *options):
    """The status and the body, as the operator's machine gets them; status 0 for no answer.

    It takes any certificate: fingerprint_at() says which.
    """
    curl = ("curl", "-sk", "-m", "10", "-w", "\n%{http_code}")
    reply = lab.run(*lab.in_lab(*curl, *options, url), status=None)
    body, _, status = reply.stdout.rpartition("\n")
    return int(status), body


def fingerprint_at(lab, url):
    """Of the certificate that is served there, as a browser shows it."""
    probe = """import hashlib, ssl, sys, urllib.parse
url = urllib.parse.urlsplit(sys.argv[1])
pem = ssl.get_server_certificate((url.hostname, url.port or 443), timeout=10)
print(hashlib.sha256(ssl.PEM_cert_to_DER_cert(pem)).digest().hex(":").upper())"""
    return lab.run(*lab.in_lab("python3", "-c", probe, url)).stdout.strip()


@contextmanager
def opened(lab, name):
    """The `open` line of a `gkube open`, which then ends as Ctrl-C ends it."""
    process = subprocess.Popen(lab.gkube_command("open", name, "--json"), stdout=subprocess.PIPE, text=True)
    try:
        yield next(line for line in map(json.loads, process.stdout) if line["type"] in ("open", "result"))
    finally:
        os.kill(process.pid, signal.SIGINT)
        process.communicate(timeout=30)
    assert process.returncode == 0
    lab.succeeded.add("open")


def result(done):
    return events(done)[-1]
