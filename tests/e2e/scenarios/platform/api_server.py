"""The API server's names, flags and OIDC provider."""

import base64
import json
import subprocess
import time

from harness import INVENTORY, WORK, eventually, scenario
from scenarios.operations.backup import BACKUP

ISSUER = "https://mirror.lab.test/login"
KEY = WORK / "provider.key"
OIDC = {"issuer": ISSUER, "client_id": "gkube", "ca_file": "provider.crt"}


def encoded(data):
    data = data if isinstance(data, bytes) else json.dumps(data).encode()
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def openssl(*arguments, stdin=b""):
    return subprocess.run(["openssl", *arguments], input=stdin, capture_output=True, check=True).stdout


def start_provider(lab):
    """Returns a token that claims to be of the administrators' group."""
    openssl("genrsa", "-out", KEY, "2048")
    modulus = bytes.fromhex(openssl("rsa", "-in", KEY, "-noout", "-modulus").decode().partition("=")[2])
    lab.publish(f"{ISSUER}/keys", json.dumps({"keys": [{"kty": "RSA", "n": encoded(modulus), "e": "AQAB"}]}))
    lab.publish(
        f"{ISSUER}/.well-known/openid-configuration",
        json.dumps({"issuer": ISSUER, "jwks_uri": f"{ISSUER}/keys"}),
    )
    (WORK / "provider.crt").write_text(lab.ssh("m1", "cat /usr/local/share/ca-certificates/*.crt") + "\n")
    claims = {
        "iss": ISSUER,
        "aud": "gkube",
        "sub": "a",
        "groups": ["system:masters"],
        "exp": time.time() + 7200,
    }
    text = f"{encoded({'alg': 'RS256'})}.{encoded(claims)}"
    return f"{text}.{encoded(openssl('dgst', '-sha256', '-sign', KEY, stdin=text.encode()))}"


def write_settings(lab, **settings):
    INVENTORY.write_text(lab.original_inventory)
    lab.set_kubernetes(f"api_server: {json.dumps(settings)}")


def flags(lab, host):
    return lab.ssh(host, "tr '\\0' '\\n' </proc/$(pgrep -x kube-apiserver)/cmdline").split()


def ask(lab, host, token):
    """Under the extra name, which curl verifies."""
    return lab.ssh(
        host,
        "curl -s --cacert /etc/kubernetes/pki/ca.crt --resolve k8s.example.com:6443:127.0.0.1"
        f" -H 'Authorization: Bearer {token}' https://k8s.example.com:6443/api/v1/nodes || echo refused",
    )


def check_settings(lab, token, *hosts):
    for host in hosts:
        assert "--max-requests-inflight=800" in flags(lab, host)
        eventually(
            lambda h=host: 'User \\"oidc:a\\" cannot list' in ask(lab, h, token), f"OIDC on {host}", 60
        )


SETTINGS = {"sans": ["k8s.example.com"], "args": {"max-requests-inflight": 800}, "oidc": OIDC}


@scenario("shipped", shipped=True)
def api_servers_change_one_by_one_and_a_bad_flag_is_rolled_back(lab):
    token = start_provider(lab)
    assert ask(lab, "m1", token) == "refused"
    before = sorted(flags(lab, "m2"))
    write_settings(lab, **SETTINGS | {"args": SETTINGS["args"] | {"audit-log-maxage": 7}})
    assert "+--max-requests-inflight=800" in lab.gkube("plan", "--diff").stdout
    lab.gkube("up")
    check_settings(lab, token, "m1", "m2", "m3")
    lab.gkube("plan", "--check")

    others = [lab.ssh(host, "pgrep -x kube-apiserver") for host in ("m2", "m3")]
    write_settings(lab, **SETTINGS | {"args": SETTINGS["args"] | {"no-such-flag": True}})
    error = lab.gkube("up", status=1).stderr
    assert "unknown flag: --no-such-flag" in error and "rolled back, and it runs again" in error
    assert [lab.ssh(host, "pgrep -x kube-apiserver") for host in ("m2", "m3")] == others
    check_settings(lab, token, "m1")
    assert (
        "no-such"
        not in lab.get("configmap", "-n", "kube-system", "kubeadm-config")["data"]["ClusterConfiguration"]
    )

    INVENTORY.write_text(lab.original_inventory)
    lab.gkube("up")
    assert sorted(flags(lab, "m2")) == before and ask(lab, "m1", token) == "refused"
    lab.gkube("plan", "--check")


@scenario(slow=True)
def api_server_settings_start_with_the_cluster_and_outlast_upgrade_and_restore(lab):
    lab.boot("--profile", "upgrade", "--gpu-nodes", "1")
    token = start_provider(lab)
    write_settings(lab, **SETTINGS)
    assert "restart the API server" not in lab.gkube("up", "-v").stderr
    check_settings(lab, token, "m1")
    lab.edit_inventory("1.33.4", "1.34.3")
    lab.gkube("upgrade", "--yes")
    check_settings(lab, token, "m1")
    lab.gkube("backup", "-o", str(BACKUP), "--force")
    lab.control("wipe", "m1")
    assert (
        "restart the API server"
        not in lab.gkube("restore", "--from", str(BACKUP), "-v", "--confirm", "lab").stderr
    )
    check_settings(lab, token, "m1")
    lab.gkube("plan", "--check")


@scenario("default", spoils=True, slow=True)
def users_and_groups_of_the_provider_are_members(lab):
    token = start_provider(lab)
    write_settings(lab, oidc=OIDC)
    members = {"by-user": {"oidc_user": "a"}, "by-group": {"oidc_group": "system:masters"}, "other": "a"}
    teams = {name: {"members": [member], "gpus": 1} for name, member in members.items()}
    lab.edit_inventory(append=f"teams: {json.dumps(teams)}\n")
    lab.gkube("up")

    def sees(team):
        url = f"https://127.0.0.1:6443/api/v1/namespaces/{team}/pods"
        return "PodList" in lab.ssh("m1", f"curl -sk -H 'Authorization: Bearer {token}' {url} || true")

    eventually(lambda: [sees(team) for team in teams] == [True, True, False], "the provider's members", 60)
