"""Drives the lab. Scenarios assert through kubectl and OpenSSH, not through gkube's word."""

import json
import os
import re
import shlex
import subprocess
import time
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FILES = Path(__file__).resolve().parent / "files"
LAB = str(ROOT / "scripts/lab")
GKUBE = os.environ.get("GKUBE", str(ROOT / "build/sanitized/gkube"))
WORK = ROOT / "build/e2e"
INVENTORY = WORK / "inventory.yml"
HOSTS = ("m1", "g1", "g2")
BOTH = ("default", "docker")

OWN_CONFIG = {
    "default": ("/etc/containerd/config.toml", "own-containerd.toml"),
    "docker": ("/etc/docker/daemon.json", "own-daemon.json"),
}


@dataclass
class Scenario:
    function: Callable
    profile: str | None
    spoils: bool
    suite: str

    @property
    def module(self):
        return self.function.__module__.rpartition(".")[2]

    @property
    def name(self):
        return self.function.__name__ + (f":{self.profile}" if self.profile else "")

    def run(self, lab):
        lab.commands.clear()
        if self.profile:
            lab.ensure_cluster(self.profile)
        self.function(lab)
        if self.spoils:
            lab.spoil()
        elif self.profile:
            lab.tidy()


SCENARIOS = []
SUITES = ("quick", "ci", "slow", "shipped", "conformance")
CLUSTERS = {}


def scenario(*clusters, spoils=False, **suites):
    """Runs once on each of the named clusters. With none, it boots its own hosts.

    It belongs to `make test`, unless a keyword moves it to the suite of that name: on the clusters
    that it names, or if True on all.
    """

    def register(function):
        for name in clusters or [None]:
            chosen = [suite for suite, where in suites.items() if where is True or name in where]
            SCENARIOS.append(Scenario(function, name, spoils, chosen[0] if chosen else "quick"))
        return function

    assert set(suites) <= set(SUITES)
    return register


def cluster(name):
    """Builds a cluster that scenarios share. Each of them starts from the inventory that it leaves."""

    def register(function):
        CLUSTERS[name] = function
        return function

    return register


def default(name):
    """A text in gkube's defaults.h."""
    return re.search(rf'#define {name}[ \\\n]+"(.*?)"', (ROOT / "modules/base/defaults.h").read_text())[1]


def eventually(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.5)
    return result


def events(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


class Lab:
    def __init__(self):
        self.profile = None
        self.commands = []
        self.original_inventory = ""
        self.first_boot = {}
        self.succeeded = set()

    def run(self, *command, status=0, stdin="", seconds=1800):
        done = subprocess.run(
            command,
            input=stdin,
            capture_output=True,
            errors="replace",
            cwd=ROOT,
            timeout=seconds,
            check=False,
        )
        self.commands.append(done)
        assert not re.search(r"Sanitizer|runtime error:", done.stderr), "a sanitizer complained"
        if GKUBE in command and done.returncode == 0:
            self.succeeded.update(command[command.index(GKUBE) + 1 :][:1])
        assert status in (None, done.returncode), f"exit status {done.returncode}, not {status}"
        return done

    def transcript(self):
        own = [done for done in self.commands[:-1] if GKUBE in done.args][-1:] + self.commands[-1:]
        return "\n".join(f"$ {shlex.join(d.args)}\n{(d.stderr + d.stdout)[-5000:]}" for d in own)

    def control(self, *arguments):
        return self.run(LAB, *arguments).stdout

    def in_lab(self, *command):
        return [LAB, "run", *command]

    def gkube_command(self, command, *arguments, inventory=INVENTORY, env=()):
        return self.in_lab("env", *env, GKUBE, command, "-i", str(inventory), *arguments)

    def gkube(self, *arguments, status=0, inventory=INVENTORY, env=()):
        return self.run(*self.gkube_command(*arguments, inventory=inventory, env=env), status=status)

    @contextmanager
    def started(self, *arguments, until):
        """A gkube that is still running, and has just printed `until`."""
        command = self.gkube_command(*arguments)
        process = subprocess.Popen(
            command, cwd=ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        )
        try:
            seen = []
            for line in process.stderr:
                seen.append(line)
                if until in line:
                    break
            else:
                raise AssertionError(f"gkube ended before {until}:\n{''.join(seen[-40:])}")
            yield process
        finally:
            process.kill()
            process.communicate()

    def ssh(self, host, script, status=0):
        return self.run(LAB, "ssh", host, "sh -es", stdin=script, status=status).stdout.strip()

    def kubectl(self, *arguments, status=0, stdin=""):
        return self.run(LAB, "kubectl", *arguments, status=status, stdin=stdin).stdout.strip()

    def get(self, *arguments):
        return json.loads(self.kubectl("get", *arguments, "-o", "json"))

    def put(self, host, path, text):
        self.ssh(host, f"mkdir -p {Path(path).parent}; printf %s {shlex.quote(text)} >{path}")

    def publish(self, url, text):
        self.run(LAB, "publish", url, stdin=text)

    def inventory_line(self, start):
        lines = INVENTORY.read_text().splitlines(keepends=True)
        return next(line for line in lines if line.startswith(start))

    @property
    def home(self):
        return ROOT / "build/lab/home"

    def boot(self, *options):
        self.spoil()
        self.control("up", *options)
        WORK.mkdir(parents=True, exist_ok=True)
        self.original_inventory = (ROOT / "build/lab/inventory.yml").read_text()
        INVENTORY.write_text(self.original_inventory)

    def set_kubernetes(self, settings):
        """In the flow style, beside those that the inventory has."""
        if "kubernetes: {" in INVENTORY.read_text():
            self.edit_inventory("kubernetes: {", f"kubernetes: {{{settings}, ")
        else:
            self.edit_inventory(append=f"kubernetes: {{{settings}}}\n")

    def edit_inventory(self, old="", new="", append=""):
        text = INVENTORY.read_text()
        assert old in text
        INVENTORY.write_text((text.replace(old, new) if old else text) + append)

    def ensure_cluster(self, profile):
        if self.profile == profile:
            return
        if profile in CLUSTERS:
            CLUSTERS[profile](self)
            self.original_inventory = INVENTORY.read_text()
        else:
            self.build_plain_cluster(profile)
        (WORK / "shared.yml").write_text(self.original_inventory)
        self.profile = profile

    def build_plain_cluster(self, profile):
        """g1 starts with swap, and g2 with nouveau and a runtime configuration of its own."""
        self.boot("--profile", profile, "--spare", "1", "--swap", "g1", "--nouveau", "g2")
        path, source = OWN_CONFIG[profile]
        self.put("g2", path, (FILES / source).read_text())
        self.first_boot = {host: self.boot_id(host) for host in HOSTS}
        self.gkube("up")

    def adopt(self, profile):
        self.profile = profile
        self.original_inventory = (WORK / "shared.yml").read_text()
        self.tidy()

    def spoil(self):
        self.profile = None

    def tidy(self):
        INVENTORY.write_text(self.original_inventory)
        self.kubectl("delete", "deployments,pdb,pods", "--all", "--timeout=90s")

    def findings(self, *arguments):
        """The host and check of each of doctor's findings."""
        done = self.gkube("doctor", "--json", *arguments, status=None)
        found = [(finding["host"], finding["check"]) for finding in events(done)[-1]["findings"]]
        assert done.returncode == int(bool(found))
        return found

    def boot_id(self, host):
        return self.ssh(host, "cat /proc/sys/kernel/random/boot_id")

    def reboot(self, *hosts):
        for action in ("stop", "start"):
            for host in hosts:
                self.control(action, host)

    def disk(self, host, *paths):
        return self.control("disk", host, *paths)

    def offered(self, node):
        return self.get("node", node)["status"]["allocatable"].get("nvidia.com/gpu", "0")

    def is_cordoned(self, node):
        return self.get("node", node)["spec"].get("unschedulable", False)

    def create(self, manifest):
        self.kubectl("create", "-f", "-", stdin=json.dumps(manifest))

    def running_pod(self, name, seconds=120):
        """The running pod of that name or deployment, once there is one."""

        def find():
            pods = self.get("pods", "-l", f"app={name}")["items"]
            return next((pod for pod in pods if is_running(pod)), None)

        return eventually(find, f"pod {name} to run", seconds)

    def container_of(self, name):
        """Changes whenever the pod's container stops or is replaced."""
        status = self.running_pod(name)["status"]["containerStatuses"][0]
        return status["containerID"], status["restartCount"]

    def gpus_seen_by(self, name):
        pod = self.running_pod(name)["metadata"]["name"]
        listing = self.kubectl("exec", pod, "--", "nvidia-smi", "-L")
        return re.findall(r"UUID: (GPU-[-0-9a-f]+)", listing)


def is_running(pod):
    statuses = pod["status"].get("containerStatuses", [{}])
    return statuses[0].get("ready") and "deletionTimestamp" not in pod["metadata"]


def gpu_pod(name, gpus=1, node=None):
    container = {
        "name": "job",
        "image": "nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0",
        "command": ["sh", "-c", "while true; do nvidia-smi -L; sleep 5; done"],
        "resources": {"limits": {"nvidia.com/gpu": gpus}},
    }
    spec = {"containers": [container], "terminationGracePeriodSeconds": 1}
    if node:
        spec["nodeSelector"] = {"kubernetes.io/hostname": node}
    metadata = {"name": name, "labels": {"app": name}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def gpu_deployment(name, gpus=1, node=None):
    pod = gpu_pod(name, gpus, node)
    spec = {
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name}}, "spec": pod["spec"]},
    }
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}
