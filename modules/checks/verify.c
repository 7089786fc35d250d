/* What pods need, link by link: the driver answers, the node is Ready, it offers its GPUs. */
#include "checks/checks.h"
#include "checks/offer.h"

const char *network_kind(const struct scene *scene)
{
    const char *recorded = json_text(json_object_get(scene->objects, NETWORK_RECORD), "data.kind");
    const char *wanted = scene->cluster->kubernetes.network;
    if (scene->target->adopted)
        return NETWORK_ADOPTED;
    if (!wanted)
        return str_or(recorded, NETWORK_FLANNEL);
    return str_equal(wanted, NETWORK_FLANNEL) || str_equal(wanted, NETWORK_NONE) ? wanted
                                                                                 : NETWORK_MANIFEST;
}

int require_network(const struct scene *scene, struct error *err)
{
    json_t *ready = ready_condition(scene->node.node);
    if (scene->prove_again || !str_equal(network_kind(scene), NETWORK_NONE) ||
        !str_contains(json_text(ready, "message"), "NetworkPluginNotReady"))
        return 0;
    return fail(err, ERROR_BUSY, "not proven: install a pod network, then run `gkube verify`");
}

/* `up` finishes the upgrade afterwards, and verifies the node then. */
int require_plugin(const struct scene *scene, struct error *err)
{
    if (scene->ahead || !str_equal(node_label(scene->node.node, PLUGIN_GATE), GATE_NONE))
        return 0;
    error_set(err, scene->purpose == TO_BUILD ? ERROR_BUSY : ERROR_CHECK,
              "no device plugin runs on the node, because its upgrade has not finished");
    return fail_hint(err, "`gkube up` finishes it");
}

static int decide_nvidia_smi(const struct scene *scene, struct plan *plan, struct error *err)
{
    const struct facts *facts = scene->facts;
    const struct driver_facts *driver = &facts->driver;
    bool lists_all = driver->works && driver->gpu_count == facts->card_count;
    if (lists_all && (!facts->has_nvswitch || facts_service(facts, FABRIC_MANAGER).active))
        return 0;
    if (scene->ahead)
        return plan_defer(plan, "check that nvidia-smi lists every card");

    if (lists_all) {
        error_set(err, ERROR_CHECK, "the host has NVSwitches, and Fabric Manager does not run");
        return fail_hint(err, "CUDA fails without it; `gkube up` installs and starts it");
    }
    if (!driver->loaded) {
        error_set(err, ERROR_CHECK, "NVIDIA's kernel module is not loaded");
        return fail_hint(err, "`gkube up` installs and loads it");
    }
    error_set(err, ERROR_CHECK, "nvidia-smi lists %zu of the %s on the PCI bus with driver %s",
              driver->gpu_count, str_count(facts->card_count, "GPU"), driver->loaded);
    error_set_detail(err, driver->complaint);
    return fail_hint(err, "`dmesg | grep NVRM` on the host says why; a card that fell off the bus "
                          "needs a power cycle");
}

static bool flannel_is_up(const json_t *node)
{
    return json_find(json_at(node, "status.conditions"), "reason", "FlannelIsUp");
}

static bool is_ready_with_flannel(const json_t *node, const void *boot_id)
{
    return node_is_ready_since_boot(node, boot_id) && flannel_is_up(node);
}

/* A new node is Ready a moment before Flannel can give out addresses. The kubelet would try the
 * pods that it got in between again only after 10 to 15 s; their replacements start at once. */
static void plan_second_start(const struct scene *scene, struct plan *plan)
{
    const char *waiting =
        str_format("&fieldSelector=status.phase=Pending,spec.nodeName=%s", node_name(scene->host));
    if (on_the_master(scene))
        plan_delete(plan, "replace CoreDNS's pods if they came too early",
                    str_format("%s%s", DNS_PODS, waiting));
    if (has_cards(scene))
        plan_delete(plan, "replace the device plugin's pod if it came too early",
                    str_format("/api/v1/namespaces/kube-system/pods?labelSelector=" PLUGIN_PODS
                               "%s",
                               waiting));
}

static int decide_ready(const struct scene *scene, struct plan *plan, struct error *err)
{
    if (node_is_ready_since_boot(scene->node.node, scene->facts->boot_id))
        return 0;
    if (require_network(scene, err))
        return -1;
    if (!facts_joined(scene->facts) && !scene->ahead) {
        error_set(err, ERROR_CHECK, "the host has not joined the cluster");
        return fail_hint(err, "run `gkube up`");
    }
    bool has_flannel = str_equal(network_kind(scene), NETWORK_FLANNEL);
    struct action *wait = plan_wait_for_node(
        plan, "the node to be Ready",
        has_flannel ? is_ready_with_flannel : node_is_ready_since_boot, scene->facts->boot_id);
    wait->suspects = has_flannel ? "app=flannel" : NULL;
    wait->hint = "`journalctl -u kubelet` on the host has the rest";
    if (has_flannel && !scene->prove_again && !flannel_is_up(scene->node.node))
        plan_second_start(scene, plan);
    return 0;
}

static bool offers_every_gpu(const json_t *node, const void *facts)
{
    return node_allocatable_gpus(node) == (long)((const struct facts *)facts)->card_count;
}

/* Someone else's plugin may slice the cards, and give the slices any name. */
static bool offers_some_gpu(const json_t *node, const void *unused)
{
    (void)unused;
    json_t *allocatable = json_at(node, "status.allocatable");
    struct strlist names = json_keys(allocatable);
    STRLIST_EACH(name, names)
        if ((str_contains(name, "gpu") || str_starts(name, "nvidia.com/mig")) &&
            !str_equal(json_member(allocatable, name), "0"))
            return true;
    return false;
}

bool has_foreign_plugin(const struct scene *scene)
{
    const struct adoption *adopted = scene->target->adopted;
    return adopted && (adopted->foreign_plugin || adopted->gpu_operator) &&
           !api_annotation(json_object_get(scene->objects, PLUGIN_DAEMONSET), APPLIED_HASH);
}

static int await_foreign_plugin(const struct scene *scene, struct plan *plan, struct error *err)
{
    const struct adoption *adopted = scene->target->adopted;
    if (offers_some_gpu(scene->node.node, NULL))
        return 0;
    if (!adopted->foreign_plugin &&
        json_is_false(json_at(adopted->gpu_operator, "devicePlugin.enabled")))
        return fail(err, ERROR_BUSY, "not proven: the GPU Operator's device plugin is turned off");
    struct action *wait = plan_wait_for_node(plan, "the node to offer GPUs", offers_some_gpu, NULL);
    /* An operator compiles the driver first. */
    wait->timeout = adopted->gpu_operator ? MINUTES(20) : MINUTES(6);
    wait->hint = str_format("look at the pods of %s; if none is on this node, it may need `labels` "
                            "in the inventory",
                            adopted->gpu_operator ? "the GPU Operator" : adopted->foreign_plugin);
    return 0;
}

static int await_shares(const struct scene *scene, struct plan *plan, struct error *err)
{
    if (scene->node.node && node_offers(scene->node.node, wanted_offer(scene)))
        return 0;
    if (require_network(scene, err))
        return -1;
    plan_offer_wait(plan);
    return 0;
}

static int decide_gpus(const struct scene *scene, struct plan *plan, struct error *err)
{
    if (require_plugin(scene, err))
        return -1;
    if (has_foreign_plugin(scene))
        return await_foreign_plugin(scene, plan, err);
    if (!scene->ahead && check_sharing_is_applied(scene->host, scene->node.node, err))
        return -1;
    if (scene->host->sharing.mode)
        return await_shares(scene, plan, err);
    if (offers_every_gpu(scene->node.node, scene->facts))
        return 0;
    if (require_network(scene, err))
        return -1;
    const char *awaited =
        str_format("the node to offer %s", str_count(scene->facts->card_count, "GPU"));
    struct action *wait = plan_wait_for_node(plan, awaited, offers_every_gpu, scene->facts);
    /* Longer than the kubelet's longest delay before it restarts a plugin that crashed. */
    wait->timeout = MINUTES(6);
    wait->suspects = PLUGIN_PODS;
    wait->hint = "the device plugin's last words are above; it stops offering a card after an Xid "
                 "error, which `dmesg` shows";
    return 0;
}

const struct step step_nvidia_smi = {
    .name = "nvidia-smi",
    .applies = on_gpu_hosts,
    .decide = decide_nvidia_smi,
    .needs = LIST_OF("driver", "fabric-manager"),
    .services = LIST_OF(FABRIC_MANAGER ".service"),
    .is_check = true,
};

const struct step step_ready = {
    .name = "ready",
    .decide = decide_ready,
    .needs = LIST_OF("node", "kubelet-settings"),
    .needs_master = LIST_OF("network"),
    .objects = LIST_OF(NETWORK_RECORD),
    .reads_node = true,
    .is_check = true,
};

const struct step step_gpus = {
    .name = "gpus",
    .applies = has_cards,
    .decide = decide_gpus,
    .needs = LIST_OF("ready", "nvidia-smi", "switch"),
    .needs_master = LIST_OF("plugin"),
    .objects = LIST_OF(NETWORK_RECORD, PLUGIN_DAEMONSET, GPUSHARE_DAEMONSET(GPUSHARE_PLUGIN)),
    .reads_node = true,
    .is_check = true,
};
