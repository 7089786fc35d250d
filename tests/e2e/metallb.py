"""A manifest that runs the real MetalLB as upstream's does, with loose schemas and wide rights."""

import json

from harness import default

NAMESPACE = "metallb-system"
KINDS = {
    "bfdprofiles": "BFDProfile",
    "bgpadvertisements": "BGPAdvertisement",
    "bgppeers": "BGPPeer",
    "communities": "Community",
    "configurationstates": "ConfigurationState",
    "ipaddresspools": "IPAddressPool",
    "l2advertisements": "L2Advertisement",
    "servicebgpstatuses": "ServiceBGPStatus",
    "servicel2statuses": "ServiceL2Status",
}
WEBHOOK = {"namespace": NAMESPACE, "name": "metallb-webhook-service"}


def thing(api, kind, name, namespace=NAMESPACE, **fields):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api, "kind": kind, "metadata": metadata, **fields}


def definition(plural, kind):
    version = {"name": "v1beta1", "served": True, "storage": True, "subresources": {"status": {}}}
    version["schema"] = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {"group": "metallb.io", "scope": "Namespaced", "names": {"kind": kind, "plural": plural}}
    spec["versions"] = [version]
    if kind == "BGPPeer":
        spec["versions"] = [version | {"storage": False}, version | {"name": "v1beta2"}]
        config = {"service": WEBHOOK | {"path": "/convert"}}
        webhook = {"clientConfig": config, "conversionReviewVersions": ["v1beta1"]}
        spec["conversion"] = {"strategy": "Webhook", "webhook": webhook}
    return thing(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.metallb.io", None, spec=spec
    )


def workload(kind, name, fields, values, secret, path, **pod):
    """`fields` and `values` are its environment, and `secret` is mounted at `path`."""
    env = [{"name": key, "valueFrom": {"fieldRef": {"fieldPath": field}}} for key, field in fields.items()]
    container = {
        "name": name,
        "image": f"quay.io/metallb/{name}:{default('METALLB_MANIFEST').split('/')[5]}",
        "env": env + [{"name": key, "value": value} for key, value in values.items()],
        "readinessProbe": {"httpGet": {"path": "/readyz", "port": 17472}, "periodSeconds": 2},
        "volumeMounts": [{"name": "secret", "mountPath": path}],
    }
    if pod.get("hostNetwork"):
        container["readinessProbe"]["httpGet"]["host"] = "127.0.0.1"
    labels = {"app": "metallb", "component": name}
    pod |= {"containers": [container], "volumes": [{"name": "secret", "secret": {"secretName": secret}}]}
    template = {"metadata": {"labels": labels}, "spec": pod | {"terminationGracePeriodSeconds": 0}}
    return thing("apps/v1", kind, name, spec={"selector": {"matchLabels": labels}, "template": template})


def pool_webhook():
    resource = {"apiGroups": ["metallb.io"], "apiVersions": ["v1beta1"], "resources": ["ipaddresspools"]}
    webhook = {
        "name": "pools.metallb.io",
        "admissionReviewVersions": ["v1"],
        "clientConfig": {"service": WEBHOOK | {"path": "/validate-metallb-io-v1beta1-ipaddresspool"}},
        "rules": [resource | {"operations": ["CREATE", "UPDATE"]}],
        "sideEffects": "None",
    }
    api, kind = "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"
    return thing(api, kind, "metallb-webhook-configuration", None, webhooks=[webhook])


def manifest():
    rbac = "rbac.authorization.k8s.io"
    rights = {
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "namespace": NAMESPACE, "name": "default"}],
    }
    service = {"selector": {"component": "controller"}, "ports": [{"port": 443, "targetPort": 9443}]}
    own_name = {"METALLB_POD_NAME": "metadata.name"}
    places = {"METALLB_NODE_NAME": "spec.nodeName", "METALLB_HOST": "status.hostIP"}
    objects = [
        thing("v1", "Namespace", NAMESPACE, None),
        *(definition(plural, kind) for plural, kind in KINDS.items()),
        thing(f"{rbac}/v1", "ClusterRoleBinding", "metallb", None, **rights),
        thing("v1", "Secret", "metallb-webhook-cert"),
        thing("v1", "Service", WEBHOOK["name"], spec=service),
        workload(
            "Deployment",
            "controller",
            own_name,
            {"METALLB_ML_SECRET_NAME": "memberlist", "METALLB_DEPLOYMENT": "controller"},
            "metallb-webhook-cert",
            "/tmp/k8s-webhook-server/serving-certs",
        ),
        workload(
            "DaemonSet",
            "speaker",
            own_name | places | {"METALLB_ML_BIND_ADDR": "status.podIP"},
            {"METALLB_ML_LABELS": "app=metallb,component=speaker", "METALLB_ML_SECRET_KEY_PATH": "/key"},
            "memberlist",
            "/key",
            hostNetwork=True,
        ),
        pool_webhook(),
    ]
    return "\n---\n".join(map(json.dumps, objects))
