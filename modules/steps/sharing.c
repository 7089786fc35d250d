/*
 * Moving a node from one way of sharing to another. PLUGIN_GATE first keeps every plugin off the
 * node; then the host is changed; then the labels let the new plugin on. The node's annotation is
 * written last, once a pod has used the new mode, so a move that was cut short is taken up again.
 */
#include "steps/sharing.h"

#include "base/version.h"
#include "engine/pod_state.h"
#include "format/yaml.h"
#include "steps/steps.h"

#define EVERY_PLUGIN "name%20in%20(nvidia-device-plugin-ds,gkube-dcgm-exporter," GPUSHARE_PLUGIN ")"
#define MOUNTED_CONFIG "/etc/plugin.yaml"

bool node_is_closed_to_plugin(const json_t *node)
{
    const char *gate = node_label(node, PLUGIN_GATE);
    return str_equal(gate, GATE_GPUSHARE) || str_equal(gate, GATE_MOVING);
}

bool sharing_needs_config(const struct host *host)
{
    return host->sharing.mode && !str_equal(host->sharing.mode, SHARING_GPUSHARE);
}

bool plugin_reads_config(const json_t *container)
{
    json_t *variable = json_find(json_at(container, "env"), "name", "CONFIG_FILE");
    return str_equal(json_text(variable, "value"), MOUNTED_CONFIG);
}

/* Once there it stays: a node that is in maintenance, or was refused its move, still needs it. */
json_t *with_node_config(const struct scene *scene, json_t *daemonset)
{
    bool needed =
        plugin_reads_config(daemonset_plugin(json_object_get(scene->objects, PLUGIN_DAEMONSET)));
    for (size_t i = 0; i < scene->cluster->host_count; i++)
        needed |= sharing_needs_config(&scene->cluster->hosts[i]);
    const char *version = plugin_version(daemonset_plugin(daemonset));
    if (!needed || !version_at_least(version, FIRST_WITH_CONFIG))
        return daemonset;

    json_t *spec = json_at(daemonset, "spec.template.spec");
    json_t *container = json_array_get(json_at(spec, "containers"), 0);
    json_array_append(json_at(spec, "volumes"),
                      json_pack("{s:s, s:{s:s, s:s}}", "name", "config", "hostPath", "path",
                                PLUGIN_CONFIG, "type", "FileOrCreate"));
    json_array_append(json_at(container, "volumeMounts"),
                      json_pack("{s:s, s:s, s:b}", "name", "config", "mountPath", MOUNTED_CONFIG,
                                "readOnly", true));
    json_array_extend(json_at(container, "env"),
                      json_pack("[{s:s, s:s}, {s:s, s:s}]", "name", "CONFIG_FILE", "value",
                                MOUNTED_CONFIG, "name", "NVIDIA_MIG_MONITOR_DEVICES", "value",
                                "all"));
    return daemonset;
}

static const char *wanted_config(const struct host *host)
{
    const struct sharing_settings *sharing = &host->sharing;
    if (!sharing_needs_config(host))
        return "";
    json_t *config = json_pack("{s:s}", "version", "v1");
    if (sharing->strategy)
        json_put(config, "flags.migStrategy", sharing->strategy);
    else
        json_set(config, "sharing.timeSlicing.resources",
                 json_pack("[{s:s, s:I}]", "name", GPU_RESOURCE, "replicas",
                           (json_int_t)sharing->replicas));
    return yaml_write(config);
}

static bool config_differs(const struct scene *scene)
{
    return !str_equal(str_or(facts_text(scene->facts, PLUGIN_CONFIG), ""),
                      wanted_config(scene->host));
}

static void plan_host_side(struct plan *plan)
{
    if (config_differs(plan->scene))
        plan_file(plan, (struct file_change){PLUGIN_CONFIG, wanted_config(plan->scene->host),
                                             .mode = 0644});
    plan_mig(plan);
}

/* Null removes a label. Upstream's `gpushare` label may be someone else's on any other node. */
static json_t *wanted_labels(const struct scene *scene)
{
    const struct sharing_settings *sharing = &scene->host->sharing;
    const char *was = node_label(scene->node.node, SHARING_MARK);
    bool gpushare = shares_by(scene, SHARING_GPUSHARE);
    json_t *labels = json_pack("{s:s?}", SHARING_MARK, sharing->mode);
    if (gpushare || str_equal(was, SHARING_GPUSHARE))
        json_object_set(labels, "gpushare", gpushare ? json_string("true") : json_null());
    if (sharing->replicas || str_equal(was, SHARING_TIME_SLICING))
        json_object_set(labels, "nvidia.com/gpu.replicas",
                        sharing->replicas ? json_string(str_format("%ld", sharing->replicas))
                                          : json_null());
    return labels;
}

static bool labels_differ(const json_t *node, const json_t *labels)
{
    struct strlist keys = json_keys(labels);
    STRLIST_EACH(key, keys)
        if (!str_equal(node_label(node, key), json_member(labels, key)))
            return true;
    return false;
}

/* Whether the plugin that may run on the node now is not the one that it needs. */
static bool plugin_differs(const struct scene *scene)
{
    const char *gate = node_label(scene->node.node, PLUGIN_GATE);
    bool wrong_gate = shares_by(scene, SHARING_GPUSHARE)
                          ? !str_equal(gate, GATE_GPUSHARE)
                          : node_is_closed_to_plugin(scene->node.node);
    return wrong_gate || config_differs(scene) || mig_differs(scene);
}

/* A node that has just joined lacks the label that any plugin needs. */
static bool is_in_service(const json_t *node)
{
    return node_has_gpus(node) || node_is_closed_to_plugin(node);
}

static void plan_plugin_stop(struct plan *plan, const char *path)
{
    const struct scene *scene = plan->scene;
    const char *summary = str_format("change how the GPUs are shared, to %s",
                                     str_or(sharing_text(&scene->host->sharing), "none"));
    plan_patch(plan, summary, path, label_patch(PLUGIN_GATE, GATE_MOVING))->effects =
        EFFECT_STOP_GPU_PODS;
    plan_wait(plan, ACTION_WAIT_FOR_NO_POD, "the old device plugin to stop")->suspects =
        EVERY_PLUGIN;
    plan_wait_for_node(plan, "the kubelet to notice", node_offers, json_object());

    /* A drain leaves a DaemonSet's pods. Their successors now wait for the new plugin. */
    for (size_t i = 0; i < scene->node.pod_count; i++) {
        const struct pod *pod = &scene->node.pods[i];
        if (pod->stays && pod->gpu_limits)
            action_ends_pod(plan_delete(plan, str_format("delete pod %s", pod_name(pod)),
                                        pod_path_of(pod->namespace, pod->name)),
                            pod);
    }
    if (!shares_by(scene, SHARING_GPUSHARE) &&
        json_member(json_at(scene->node.node, "status.capacity"), GPUSHARE_COUNT))
        plan_patch(plan, "forget gpushare's count of GPUs", str_format("%s/status", path),
                   json_pack("{s:{s:{s:n}, s:{s:n}}}", "status", "capacity", GPUSHARE_COUNT,
                             "allocatable", GPUSHARE_COUNT));
}

/* A run that leaves the master out cannot install what the new mode needs there. */
static int check_cluster_is_prepared(const struct scene *scene, struct error *err)
{
    json_t *nvidia = daemonset_plugin(json_object_get(scene->objects, PLUGIN_DAEMONSET));
    bool prepared = shares_by(scene, SHARING_GPUSHARE)
                        ? str_equal(installed_gpushare_unit(scene), gpushare_unit(scene))
                        : !scene->host->sharing.mode || plugin_reads_config(nvidia);
    if (prepared || (scene->ahead && scene->purpose != TO_GROW))
        return 0;
    error_set(err, ERROR_CHECK, "the cluster is not set up for %s yet", scene->host->sharing.mode);
    return fail_hint(err, "run `gkube up` with this host in the inventory and the master included");
}

static int decide_move(const struct scene *scene, struct plan *plan, struct error *err)
{
    const json_t *node = scene->node.node;
    const char *path = node_path(node_name(scene->host)),
               *wanted = sharing_text(&scene->host->sharing);
    if (check_cluster_is_prepared(scene, err))
        return -1;
    if (scene->ahead && (!node || !scene->facts->driver.works))
        return plan_defer(plan, str_format("set the GPUs' sharing to %s", str_or(wanted, "none")));

    json_t *labels = wanted_labels(scene);
    bool moves = plugin_differs(scene);
    if (moves && is_in_service(node))
        plan_plugin_stop(plan, path);
    plan_host_side(plan);
    if (moves)
        json_object_set(labels, PLUGIN_GATE,
                        shares_by(scene, SHARING_GPUSHARE) ? json_string(GATE_GPUSHARE)
                                                           : json_null());
    if (moves || labels_differ(node, labels))
        plan_patch(plan, str_format("label the node for sharing: %s", str_or(wanted, "none")), path,
                   labels_patch(labels));
    if (!moves && str_equal(api_annotation(node, SHARING_MARK), wanted))
        return 0;

    /* While the node is still cordoned, so that no other follows it into a mode that fails. */
    if (node_has_gpus(node)) {
        plan_offer_wait(plan);
        const char *share = free_share(scene, moves ? &(struct node_facts){0} : &scene->node);
        if (share)
            plan_test_pod(plan, cuda_test(share));
    }
    plan_patch(plan, "record the node's sharing", path, annotation_patch(SHARING_MARK, wanted));
    return 0;
}

static bool is_or_was_shared(const struct scene *scene)
{
    return scene->host->sharing.mode || node_label(scene->node.node, SHARING_MARK) ||
           api_annotation(scene->node.node, SHARING_MARK) || plugin_differs(scene) ||
           facts_text(scene->facts, MIG_SCRIPT);
}

static bool where_shared(const struct scene *scene)
{
    return has_cards(scene) && is_or_was_shared(scene);
}

static bool towards_gpushare(const struct scene *scene)
{
    return where_shared(scene) && shares_by(scene, SHARING_GPUSHARE);
}

static bool towards_nvidias_plugin(const struct scene *scene)
{
    return where_shared(scene) && !shares_by(scene, SHARING_GPUSHARE);
}

static bool before_joining(const struct scene *scene)
{
    return where_shared(scene) && !scene->host->is_master && !facts_joined(scene->facts);
}

/* MIG may need a reboot, which costs nothing yet. */
static int decide_host(const struct scene *scene, struct plan *plan, struct error *err)
{
    (void)err;
    if (scene->ahead && !scene->facts->driver.works && shares_by(scene, SHARING_MIG))
        return plan_defer(plan, "create the MIG instances");
    plan_host_side(plan);
    return 0;
}

static int undo_sharing(const struct scene *scene, struct plan *plan, struct error *err)
{
    (void)scene, (void)err;
    plan_file(plan, (struct file_change){.path = PLUGIN_CONFIG});
    plan_mig_undo(plan);
    return 0;
}

static bool in_adopted_clusters(const struct scene *scene)
{
    return scene->target->adopted;
}

/* Its pods outlive `down`, so they must first get their say in each node's move. */
static int require_no_sharing(const struct scene *scene, struct plan *plan, struct error *err)
{
    (void)plan;
    for (const char *const *path = LIST_OF(SHARED_NODES, EXTENDER_NODES); *path; path++) {
        json_t *node = json_array_get(json_at(json_object_get(scene->objects, *path), "items"), 0);
        if (!node)
            continue;
        error_set(err, ERROR_CHECK, "gkube's sharing of GPUs is still set up on %s",
                  json_text(node, "metadata.name"));
        return fail_hint(err, "write `sharing: none` for every host, and run `gkube up` first");
    }
    return 0;
}

#define READS_HOST                                                            \
    .files = LIST_OF(PLUGIN_CONFIG, MIG_FILES), .probes = LIST_OF(MIG_PROBE), \
    .services = LIST_OF(MIG_SERVICE)
#define MOVES_NODE                                                                                 \
    .decide = decide_move,                                                                         \
    .needs = LIST_OF("sharing-fit", "join-master", "join", "kubelet-settings"),                    \
    .objects = LIST_OF(PLUGIN_DAEMONSET, GPUSHARE_DAEMONSET(GPUSHARE_PLUGIN)), .reads_node = true, \
    READS_HOST

const struct step step_sharing_host = {
    .name = "sharing-host",
    .applies = before_joining,
    .decide = decide_host,
    .needs = LIST_OF("sharing-fit"),
    READS_HOST,
};

const struct step step_sharing = {
    .name = "sharing",
    .applies = towards_nvidias_plugin,
    .needs_master = LIST_OF("plugin"),
    MOVES_NODE,
};

/* A step of its own, so that a scheduler that fails keeps no node from the other modes. */
const struct step step_gpushare = {
    .name = "gpushare",
    .applies = towards_gpushare,
    .needs_master = LIST_OF("plugin", "gpushare-plugin"),
    MOVES_NODE,
};

const struct step step_undo_sharing = {
    .name = "undo-sharing",
    .decide = undo_sharing,
    .needs = LIST_OF("reset"),
    .files = LIST_OF(PLUGIN_CONFIG, MIG_FILES),
};

const struct step step_sharing_is_off = {
    .name = "sharing-is-off",
    .applies = in_adopted_clusters,
    .decide = require_no_sharing,
    .objects = LIST_OF(SHARED_NODES, EXTENDER_NODES),
};
