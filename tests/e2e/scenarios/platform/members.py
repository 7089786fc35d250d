"""Teams with plain quotas: what a member can do, and the end of their access."""

import base64
import json
import re
import subprocess

from harness import LAB, ROOT, WORK, events, eventually, scenario
from people import Member, job_of, pod_of, remove_teams, team_report, why_waiting, write_teams

VISION = {"members": ["alice", "bob"], "gpus": 1}
NLP = {"members": ["carol"], "gpus": 2}


def check_confinement(alice):
    assert "Forbidden" in alice.refusal("-n", "nlp", "get", "secrets")
    assert "Forbidden" in alice.refusal("get", "nodes")
    privileged = pod_of("bad", 0)
    privileged["spec"]["containers"][0]["securityContext"] = {"privileged": True}
    assert "privileged" in alice.refusal(manifest=privileged)
    for volume, reason in (
        ({"hostPath": {"path": "/"}}, "hostPath"),
        ({"nfs": {"server": "192.0.2.11", "path": "/export"}}, "only through a PersistentVolumeClaim"),
    ):
        assert reason in alice.refusal(manifest=pod_of("bad", 0, volumes=[{"name": "v", **volume}]))
    assert "system priority" in alice.refusal(
        manifest=pod_of("bad", 0, priorityClassName="system-node-critical")
    )
    assert "only for these GPU" in alice.refusal(manifest=pod_of("bad", resource="nvidia.com/mig-1g.5gb"))
    assert "only an administrator" in alice.refusal("create", "service", "nodeport", "door", "--tcp=80")
    alice.kubectl("create", "service", "clusterip", "inside", "--tcp=80")
    for command in (
        "create token default",
        "create rolebinding mine --clusterrole=gkube-member --serviceaccount=vision:default",
        "--as=system:serviceaccount:vision:default get pods",
        "label namespace vision pod-security.kubernetes.io/enforce=privileged --overwrite",
        "delete resourcequota gkube-share",
    ):
        assert "forbidden" in alice.refusal(*command.split())


@scenario("default", ci=True)
def member_works_within_their_team(lab):
    write_teams(lab, vision=VISION, nlp=NLP)
    assert "run `gkube up` first" in lab.gkube("kubeconfig", "--user", "alice", status=1).stderr
    lab.gkube("up")
    lab.gkube("plan", "--check")
    alice = Member(lab, "alice")
    assert alice.path.stat().st_mode & 0o777 == 0o600
    assert not lab.kubectl(
        "get", "csr", "--field-selector=spec.signerName=kubernetes.io/kube-apiserver-client"
    )
    eventually(lambda: "requests.nvidia" in alice.kubectl("get", "quota"), "the quota")
    check_confinement(alice)
    lab.ssh("m1", """grep -q '"username":"gkube:alice:' /var/log/kubernetes/audit/audit.log""")

    # The manual's first job, as it stands there.
    page = (ROOT / "docs/first-job.md").read_text()
    alice.run("apply", "-f", "-", stdin=re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    for command in re.findall(r"^kubectl ((?:wait|logs|delete) .*)", page, re.MULTILINE):
        output = alice.kubectl(*command.split())
        assert not command.startswith("logs") or "Test PASSED" in output

    alice.create(pod_of("first"))
    first = alice.await_running("first")
    assert "exceeded quota" in alice.refusal(manifest=pod_of("second"))
    alice.create(job_of(pod_of("later")))
    why_waiting(lab, "vision", "later", "does not fit")
    assert team_report(lab, "vision")["used"] == 1

    write_teams(lab, vision={**VISION, "gpus": 0}, nlp=NLP)
    assert "its pods run on" in lab.gkube("up").stderr
    alice.kubectl("create", "configmap", "data")
    write_teams(lab, nlp=NLP)
    lab.gkube("up")
    eventually(lambda: not alice.has_access(), "the removed team's access to end", 10)
    lab.kubectl("-n", "vision", "get", "configmap", "data")
    pod = lab.get("-n", "vision", "pod", "first")
    assert {pod["metadata"]["uid"]} == first and pod["status"]["phase"] == "Running"
    lab.gkube("plan", "--check")

    lab.kubectl("create", "namespace", "taken")
    write_teams(lab, nlp=NLP, taken=NLP)
    assert "is not a team's" in lab.gkube("up", status=1).stderr
    remove_teams(lab, "vision", "nlp", "taken")


def works(lab, token):
    config = json.loads(lab.kubectl("config", "view", "--raw", "-o", "json"))
    config["users"][0]["user"] = {"token": token}
    (WORK / "token.json").write_text(json.dumps(config))
    arguments = ("--kubeconfig", str(WORK / "token.json"), "-n", "vision", "get", "pods")
    return lab.run(LAB, "kubectl", *arguments, status=None).returncode == 0


def mint_tokens(lab, member):
    """Of a ServiceAccount that the administrator has given rights: from a Secret, and from a pod."""
    metadata = {"name": "mine", "annotations": {"kubernetes.io/service-account.name": "robot"}}
    member.create(
        {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": metadata,
            "type": "kubernetes.io/service-account-token",
        }
    )
    stored = eventually(
        lambda: member.kubectl("get", "secret", "mine", "-o", "jsonpath={.data.token}"), "the token"
    )
    member.create(pod_of("holder", 0, serviceAccountName="robot"))
    member.await_running("holder")
    mounted = member.kubectl(
        "exec", "holder", "--", "cat", "/var/run/secrets/kubernetes.io/serviceaccount/token"
    )
    tokens = [base64.b64decode(stored).decode(), mounted]
    assert all(works(lab, token) for token in tokens)
    return tokens


def add_robot(lab):
    secrets = [{"name": "registry"}]
    metadata = {"namespace": "vision", "name": "robot"}
    lab.create(
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata, "imagePullSecrets": secrets}
    )
    lab.kubectl(
        "-n",
        "vision",
        "create",
        "rolebinding",
        "robot",
        "--clusterrole=view",
        "--serviceaccount=vision:robot",
    )


@scenario("default", ci=True)
def removed_member_loses_all_access(lab):
    write_teams(lab, vision=VISION)
    lab.gkube("up")
    alice, bob = Member(lab, "alice"), Member(lab, "bob")
    add_robot(lab)
    tokens = mint_tokens(lab, bob)
    lab.kubectl(
        "-n",
        "vision",
        "create",
        "rolebinding",
        "edits",
        "--clusterrole=edit",
        "--serviceaccount=vision:robot",
    )
    door = (
        "--as=system:serviceaccount:vision:robot",
        "-n",
        "vision",
        "create",
        "service",
        "nodeport",
        "door",
        "--tcp=80",
    )
    assert "only an administrator" in lab.run(LAB, "kubectl", *door, status=1).stderr

    write_teams(lab, vision={**VISION, "members": ["alice"]})
    assert "vision/holder from using the API" in lab.gkube("up", status=1).stderr
    lab.gkube("up", "--allow", "disrupt")
    eventually(lambda: not bob.has_access(), "bob's access to end", 10)
    # The API server remembers a good token for ten seconds.
    eventually(lambda: not any(works(lab, token) for token in tokens), "his tokens to end", 20)
    assert alice.running("holder")
    assert lab.get("-n", "vision", "serviceaccount", "robot")["imagePullSecrets"] == [{"name": "registry"}]
    assert "no team has the member" in lab.gkube("kubeconfig", "--user", "bob", status=2).stderr

    write_teams(lab, vision=VISION)
    lab.gkube("up")
    assert Member(lab, "bob", "bob-again").has_access()
    assert not bob.has_access()
    remove_teams(lab, "vision")


@scenario("default", spoils=True, slow=True)
def restore_revives_no_credentials(lab):
    write_teams(lab, vision=VISION)
    lab.gkube("up")
    alice, bob = Member(lab, "alice"), Member(lab, "bob")
    add_robot(lab)
    tokens = mint_tokens(lab, bob)
    backup = WORK / "teams.backup"
    backup.unlink(missing_ok=True)
    lab.gkube("backup", "-o", str(backup))
    write_teams(lab, vision={**VISION, "members": ["alice"]})
    lab.gkube("up", "--allow", "disrupt")
    write_teams(lab, vision=VISION)
    lab.gkube("up")
    bob_again = Member(lab, "bob", "bob-again")

    lab.gkube("restore", "--from", str(backup), "--confirm", "lab")
    assert [member.has_access() for member in (alice, bob, bob_again)] == [True, False, True]
    eventually(lambda: not any(works(lab, token) for token in tokens), "his tokens to end", 20)
    lab.gkube("plan", "--check")

    # Without the API, nothing says who has been removed since the backup.
    lab.ssh("m1", "mv /etc/kubernetes/manifests/kube-apiserver.yaml /root")
    eventually(lambda: not alice.has_access(), "the API server to stop")
    done = lab.gkube("restore", "--from", str(backup), "--confirm", "lab")
    assert "alice, bob must get a new kubeconfig" in done.stderr
    assert not any(member.has_access() for member in (alice, bob, bob_again))
    assert Member(lab, "alice").has_access()


@scenario("team", shipped=True)
def team_has_a_notebook_within_its_share(lab):
    write_teams(lab, vision={**VISION, "notebook": True})
    lab.gkube("up")
    alice = Member(lab, "alice")
    alice.kubectl("rollout", "status", "deployment/jupyter", "--timeout=120s")
    assert "exceeded quota" in alice.refusal(manifest=pod_of("second"))
    password = base64.b64decode(
        alice.kubectl("get", "secret", "jupyter", "-o", "jsonpath={.data.password}")
    ).decode()

    def put_file():
        command = [
            LAB,
            "kubectl",
            "--kubeconfig",
            str(alice.path),
            "port-forward",
            "deployment/jupyter",
            "18888:8888",
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as forward:
            forward.stdout.readline()
            curl = ("curl", "-sf", "-H", f"Authorization: token {password}", "-XPUT", "-dwork")
            done = lab.run(*lab.in_lab(*curl, "http://127.0.0.1:18888/api/contents/notes"), status=None)
            forward.terminate()
        return done.stdout == "work"

    eventually(put_file, "the notebook to answer", 30)
    pod = lab.get("-n", "vision", "pods")["items"][0]
    connect = f"timeout 5 bash -c '</dev/tcp/{pod['status']['podIP']}/8888' 2>&1 || true"
    assert "refused" in lab.ssh("m1", connect)

    write_teams(lab, vision=VISION)
    assert "the kernels of the notebook" in lab.gkube("up", status=1).stderr
    lab.gkube("up", "--allow", "disrupt")
    write_teams(lab, vision={**VISION, "notebook": {"gpus": 0}})
    lab.gkube("up")
    alice.kubectl("rollout", "status", "deployment/jupyter", "--timeout=120s")
    assert alice.kubectl("exec", "deployment/jupyter", "--", "cat", "/home/jovyan/notes") == "work"

    # A member may stop it, and `up` leaves it so.
    alice.kubectl("scale", "deployment/jupyter", "--replicas=0")
    assert not events(lab.gkube("plan", "--json"))[-1]["changes"]
    remove_teams(lab, "vision")
