"""Teams in the inventory, and their members at work with the real kubectl."""

import json

from harness import INVENTORY, LAB, WORK, events, eventually, gpu_pod

SLEEP = ["sh", "-c", "trap exit TERM; sleep 3600 & wait"]


def write_teams(lab, more="", **teams):
    lines = "".join(f"  {name}: {json.dumps(team)}\n" for name, team in teams.items())
    INVENTORY.write_text(
        lab.original_inventory.partition("teams:")[0] + more + (lines and f"teams:\n{lines}")
    )


class Member:
    def __init__(self, lab, name, file=None):
        self.lab, self.path = lab, WORK / f"{file or name}.yaml"
        self.path.unlink(missing_ok=True)
        lab.gkube("kubeconfig", "--user", name, "-o", str(self.path))

    def run(self, *arguments, status=0, stdin=""):
        command = (LAB, "kubectl", "--kubeconfig", str(self.path), *arguments)
        return self.lab.run(*command, status=status, stdin=stdin)

    def kubectl(self, *arguments):
        return self.run(*arguments).stdout.strip()

    def create(self, manifest):
        self.run("create", "-f", "-", stdin=json.dumps(manifest))

    def refusal(self, *arguments, manifest=None):
        arguments = ("create", "-f", "-") if manifest else arguments
        return self.run(*arguments, status=1, stdin=json.dumps(manifest)).stderr

    def has_access(self):
        return self.run("get", "pods", status=None).returncode == 0

    def pods(self, name):
        pods = json.loads(self.kubectl("get", "pods", "-l", f"app={name}", "-o", "json"))["items"]
        return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]

    def running(self, name):
        """The UIDs of the running pods of that Pod or Job."""
        return {pod["metadata"]["uid"] for pod in self.pods(name) if pod["status"]["phase"] == "Running"}

    def await_running(self, name, count=1, seconds=120):
        eventually(lambda: len(self.running(name)) == count, f"{count} pods of {name} to run", seconds)
        return self.running(name)


def pod_of(name, gpus=1, resource="nvidia.com/gpu", **spec):
    pod = gpu_pod(name)
    limits = {resource: gpus} if gpus else {}
    pod["spec"]["containers"][0].update(
        command=SLEEP, resources={"limits": limits, "requests": {"cpu": "1m"}}
    )
    pod["spec"].update(spec)
    return pod


def job_of(pod, pods=1):
    name = pod["metadata"]["name"]
    template = {"metadata": {"labels": {"app": name}}, "spec": {**pod["spec"], "restartPolicy": "Never"}}
    spec = {"parallelism": pods, "completions": pods, "template": template}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec}


def team_report(lab, name):
    return next(team for team in events(lab.gkube("gpus", "--json"))[-1]["teams"] if team["name"] == name)


def why_waiting(lab, team, name, words):
    def reasons():
        return [job["reason"] for job in team_report(lab, team)["waiting"] if job["name"] == name]

    eventually(lambda: any(words in reason for reason in reasons()), f"{name} to wait: {words}", 60)


def remove_teams(lab, *names):
    lab.kubectl("delete", "namespaces", *names, "--timeout=120s")
    write_teams(lab)
    lab.gkube("up")
