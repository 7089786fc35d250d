/* What any node needs, from its runtime to its system pods. */
#include "base/crypto.h"
#include "checks/checks.h"
#include "diagnosis/checks.h"
#include "format/yaml.h"
#include "steps/steps.h"

#define UP_MENDS_IT "run `gkube up`"

enum {
    EXPIRING_DAYS = 30
};

int see_joined(const struct patient *patient, struct error *err)
{
    if (facts_joined(patient->scene->facts))
        return 0;
    return found(err, NULL, UP_MENDS_IT, "the host is in no cluster");
}

static int blame_certificate(const struct scene *scene, long least, struct error *err)
{
    json_t *lifetimes = certificate_lifetimes(scene->facts);
    struct strlist names = json_keys(lifetimes), evidence = {0};
    STRLIST_EACH(name, names) {
        long days = (long)json_integer_value(json_object_get(lifetimes, name));
        if (days < least)
            strlist_add(&evidence, str_format("%s: %ld days", name, days));
    }
    if (!evidence.count)
        return 0;
    return found(err, strlist_join(evidence, "\n"), "run `gkube renew-certs`",
                 "the control plane's certificates %s", least ? "expire soon" : "have expired");
}

int see_certificates_expired(const struct patient *patient, struct error *err)
{
    const char *own = probed(patient->scene, "kubelet-certificate");
    long days;
    if (blame_certificate(patient->scene, 0, err))
        return -1;
    if (!own || !certificate_days_left(own, &days) || days >= 0)
        return 0;
    return found(err, NULL, "run `gkube renew-certs`",
                 "the kubelet's certificate expired while it could not renew it");
}

int see_certificates_expiring(const struct patient *patient, struct error *err)
{
    return blame_certificate(patient->scene, EXPIRING_DAYS, err);
}

static const char *runtime_of(const struct scene *scene)
{
    const char *runtime = scene->target->runtime;
    return uses_docker(scene) || str_equal(runtime, RUNTIME_CONTAINERD) ? runtime : NULL;
}

int see_runtime(const struct patient *patient, struct error *err)
{
    const char *name = runtime_of(patient->scene);
    if (!name || facts_service(patient->scene->facts, name).active)
        return 0;
    return found(err, probed(patient->scene, str_format("journal-%s", name)),
                 "`gkube plan` names a fault in its configuration, and `gkube up` starts it",
                 "%s does not run", name);
}

int see_cri(const struct patient *patient, struct error *err)
{
    const char *plugins = probed(patient->scene, "cri-plugins");
    if (!uses_containerd(patient->scene) || !plugins || str_equal(plugins, "ok"))
        return 0;
    return found(
        err, probed(patient->scene, "journal-cri"),
        "`gkube up` takes it out of `disabled_plugins`; a key that it rejects is yours to remove",
        "containerd runs without its CRI plugin, which the kubelet needs");
}

static json_t *kubelet_config(const struct scene *scene)
{
    return yaml_read_map(str_or(facts_text(scene->facts, "/var/lib/kubelet/config.yaml"), ""), "",
                         &(struct error){0});
}

/* The probe prints "RUNTIME true|false" for each of containerd's. */
int see_cgroup_driver(const struct patient *patient, struct error *err)
{
    const struct scene *scene = patient->scene;
    const char *kubelets = json_text(kubelet_config(scene), "cgroupDriver");
    const char *runtimes = uses_docker(scene) ? scene->facts->docker.cgroup_driver : NULL;
    struct strlist lines = facts_found(scene->facts, "systemd-cgroup");
    STRLIST_EACH(line, lines)
        if (uses_containerd(scene) &&
            str_equal(str_split(line, ' ').items[0], probed(scene, "default-runtime")))
            runtimes = str_ends(line, " true") ? "systemd" : "cgroupfs";
    if (!kubelets || !runtimes || str_equal(kubelets, runtimes))
        return 0;
    return found(err, NULL, UP_MENDS_IT,
                 "the kubelet's cgroup driver is %s and the runtime's %s, so pods keep restarting",
                 kubelets, runtimes);
}

int see_swap(const struct patient *patient, struct error *err)
{
    const struct facts *facts = patient->scene->facts;
    if (!facts->swaps.count ||
        json_is_false(json_at(kubelet_config(patient->scene), "failSwapOn")) ||
        str_contains(facts_service(facts, "kubelet").command, "fail-swap-on") ||
        facts_adopted(facts))
        return 0;
    return found(err, strlist_join(facts->swaps, "\n"), UP_MENDS_IT,
                 "swap is on, and the kubelet does not start with it");
}

int see_kubelet(const struct patient *patient, struct error *err)
{
    if (facts_service(patient->scene->facts, "kubelet").active)
        return 0;
    return found(err, probed(patient->scene, "journal-kubelet"),
                 "mend what it says, and run `gkube up`", "the kubelet does not run");
}

int see_manifests(const struct patient *patient, struct error *err)
{
    struct strlist copies = facts_found(patient->scene->facts, "manifest-copy");
    if (!copies.count)
        return 0;
    return found(err, NULL, str_format("run `mv %s /root/`", shell_quote(copies.items[0])),
                 "the kubelet may run %s in place of the manifest that it is a copy of",
                 copies.items[0]);
}

int see_control_plane(const struct patient *patient, struct error *err)
{
    const struct scene *scene = patient->scene;
    const char *missing = probed(scene, "manifest-missing");
    if (!scene->host->is_master)
        return 0;
    if (missing && !facts_adopted(scene->facts))
        return found(err, missing, UP_MENDS_IT, "a part of the control plane has lost its file");
    if (on_the_master(scene) && !scene->api_answers && !patient->api_is_up)
        return found(err, probed(scene, "control-plane-log"),
                     "mend what etcd or the API server says; their logs are in /var/log/pods",
                     "the API server does not answer");
    return blame_pod(patient, ROLE_CONTROL_PLANE,
                     "mend what it says, in its file under /etc/kubernetes/manifests", err);
}

int see_extender(const struct patient *patient, struct error *err)
{
    return blame_pod(patient, ROLE_EXTENDER,
                     "no pod that asks for aliyun.com/gpu-mem can start without it: run `gkube up`",
                     err);
}

int see_bridge(const struct patient *patient, struct error *err)
{
    const struct facts *facts = patient->scene->facts;
    struct strlist keys =
        str_words(facts_adopted(facts) ? "net.ipv4.ip_forward"
                                       : "net.ipv4.ip_forward net.bridge.bridge-nf-call-iptables");
    STRLIST_EACH(key, keys)
        if (!str_equal(json_member(facts->sysctls, key), "1"))
            return found(err, NULL, UP_MENDS_IT, "%s is off, so pods cannot reach Services", key);
    return 0;
}

int see_node(const struct patient *patient, struct error *err)
{
    const json_t *node = patient->scene->node.node;
    const char *journal = str_or(probed(patient->scene, "journal-kubelet"), "");
    if (!node)
        return found(err, journal, UP_MENDS_IT, "the API has no Node for this host");
    if (node_is_ready(node))
        return 0;
    /* A network that is not ready is its pod's doing. */
    const char *why = json_text(ready_condition(node), "message");
    if (str_contains(why, "NetworkPluginNotReady") &&
        json_find(patient->ailing, "role", ROLE_SYSTEM))
        return 0;
    return found(err, str_format("%s\n%s", journal, str_or(why, "")),
                 "the kubelet must reach the master's port 6443, and have a pod network",
                 "the Node is not Ready");
}

int see_node_address(const struct patient *patient, struct error *err)
{
    const struct scene *scene = patient->scene;
    const char *address = node_address(scene->node.node);
    if (!address || str_equal(address, scene->address) ||
        (facts_adopted(scene->facts) && strlist_has(scene->facts->addresses, address)))
        return 0;
    return found(err, strlist_join(scene->facts->networks, "\n"),
                 "correct `internal_address`, or --node-ip in /var/lib/kubelet/kubeadm-flags.env",
                 "the Node has the address %s, and not %s", address, scene->address);
}

int see_firewall(const struct patient *patient, struct error *err)
{
    /* Narrower rules are then lacking too, but no traffic is dropped for that. */
    if (!patient->lacks_firewall_rules || firewall_is_too_open(patient->scene))
        return 0;
    return found(err, NULL, "`gkube plan` lists them, and `gkube up` adds them",
                 "the firewall lacks rules that the cluster's traffic needs");
}

int see_open_firewall(const struct patient *patient, struct error *err)
{
    if (!firewall_is_too_open(patient->scene))
        return 0;
    return found(err, NULL, "`gkube plan` lists the rules, and `gkube up` narrows them",
                 "the firewall opens the kubelet and the pod network beyond the hosts' subnets");
}

int see_system_pods(const struct patient *patient, struct error *err)
{
    return blame_pod(
        patient, ROLE_SYSTEM,
        "mend what it says; if an image cannot be pulled, look at `proxy` and `mirrors`, and "
        "run `gkube up`",
        err);
}
