/*
 * Switching a node from one sharing mode to another, or between the device plugin and DRA.
 * PLUGIN_GATE first keeps every plugin off the node; then the host is changed; then the labels let
 * the new plugin on. The node's annotation is written last, once a pod has used the new mode, so an
 * interrupted switch resumes.
 */
#include "components/gpu/sharing/sharing.h"

#include "cluster/pod_state.h"
#include "components/gpu/dra/dra.h"
#include "components/gpu/gpushare/gpushare.h"
#include "components/gpu/plugin/plugin.h"
#include "components/gpu/sharing/allocatable.h"
#include "components/kubernetes/control_plane/control_plane.h"
#include "components/kubernetes/kubelet/kubelet.h"
#include "components/kubernetes/membership/membership.h"
#include "format/yaml.h"

#define SHARED_NODES NODES_WITH(SHARING_MARK)
#define MOUNTED_CONFIG "/etc/plugin.yaml"

const char *pods_with_open_gpus(void)
{
    struct strlist names = {0};
    EACH_COMPONENT(component)
        strlist_add_once(&names, component->gpu_pods);
    return str_format("name%%20in%%20(%s)", strlist_join(names, ","));
}

bool node_is_closed_to_plugin(const json_t *node)
{
    const char *gate = node_label(node, PLUGIN_GATE);
    return str_equal(gate, GATE_GPUSHARE) || str_equal(gate, GATE_MOVING) || node_uses_dra(node);
}

const char *wanted_gate(const struct step_context *ctx)
{
    return ctx->host->uses_dra ? GATE_DRA : shares_by(ctx, SHARING_GPUSHARE) ? GATE_GPUSHARE : NULL;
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

/* Once added it stays: a node that is in maintenance, or was refused its move, still needs it. */
json_t *with_node_config(const struct step_context *ctx, json_t *daemonset)
{
    bool needed = plugin_reads_config(daemonset_plugin(context_object(ctx, PLUGIN_DAEMONSET)));
    for (size_t i = 0; i < ctx->cluster->host_count; i++)
        needed |= sharing_needs_config(&ctx->cluster->hosts[i]);
    const char *version = plugin_version(daemonset_plugin(daemonset));
    if (!needed || !version_at_least(version, FIRST_WITH_CONFIG))
        return daemonset;

    json_t *spec = json_at(daemonset, "spec.template.spec");
    json_t *container = first_container(spec);
    json_push(json_at(spec, "volumes"),
              json_pack("{s:s, s:{s:s, s:s}}", "name", "config", "hostPath", "path", PLUGIN_CONFIG,
                        "type", "FileOrCreate"));
    json_push(json_at(container, "volumeMounts"),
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
    if (sharing->is_renamed)
        json_set(config, "sharing.timeSlicing.renameByDefault", json_true());
    return yaml_write(config);
}

static bool config_differs(const struct step_context *ctx)
{
    return !str_equal(str_or(facts_text(ctx->facts, PLUGIN_CONFIG), ""), wanted_config(ctx->host));
}

static void plan_host_side(struct plan *plan)
{
    if (config_differs(plan->ctx))
        plan_file(plan, (struct file_change){PLUGIN_CONFIG, wanted_config(plan->ctx->host),
                                             .mode = 0644});
    plan_mig(plan);
}

/* Null removes a label. Upstream's `gpushare` label may be someone else's on any other node. */
static json_t *wanted_labels(const struct step_context *ctx)
{
    const struct sharing_settings *sharing = &ctx->host->sharing;
    const char *was = node_label(ctx->node.node, SHARING_MARK);
    bool gpushare = shares_by(ctx, SHARING_GPUSHARE);
    json_t *labels = json_pack("{s:s?}", SHARING_MARK, sharing->mode);
    if (gpushare || str_equal(was, SHARING_GPUSHARE))
        json_set_member(labels, "gpushare", gpushare ? json_string("true") : json_null());
    if (sharing->replicas || str_equal(was, SHARING_TIME_SLICING))
        json_set_member(labels, "nvidia.com/gpu.replicas",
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
static bool plugin_differs(const struct step_context *ctx)
{
    const char *gate = node_label(ctx->node.node, PLUGIN_GATE);
    bool wrong_gate = wanted_gate(ctx) ? !str_equal(gate, wanted_gate(ctx))
                                       : node_is_closed_to_plugin(ctx->node.node);
    return wrong_gate || config_differs(ctx) || mig_differs(ctx);
}

/* A node that has just joined lacks the label that any plugin needs. */
static bool is_in_service(const json_t *node)
{
    return node_has_gpus(node) || node_is_closed_to_plugin(node);
}

static void plan_plugin_stop(struct plan *plan, const char *path)
{
    const struct step_context *ctx = plan->ctx;
    const char *summary = ctx->host->uses_dra ? "replace the device plugin with the DRA driver"
                          : node_uses_dra(ctx->node.node)
                              ? "replace the DRA driver with the device plugin"
                              : str_format("change how the GPUs are shared, to %s",
                                           str_or(sharing_text(&ctx->host->sharing), "none"));
    plan_patch(plan, summary, path, label_patch(PLUGIN_GATE, GATE_MOVING))->effects =
        EFFECT_STOP_DEVICE_PODS;
    plan_wait(plan, ACTION_WAIT_FOR_NO_POD, "the old device plugin to stop")->pod_selector =
        pods_with_open_gpus();
    plan_wait_for_node(plan, "the node to stop advertising GPUs", node_has_allocatable,
                       json_object());
    /* The kubelet would leave them for 30 seconds, in which a GPU could go to two pods. */
    if (context_object(ctx, DRA_DAEMONSET))
        plan_delete(plan, "delete the node's ResourceSlices",
                    node_slices_path(node_name(ctx->host)));

    /* A drain leaves a DaemonSet's pods. Their replacements now wait for the new plugin. */
    for (size_t i = 0; i < ctx->node.pod_count; i++) {
        const struct pod *pod = &ctx->node.pods[i];
        if (pod->stays && pod->gpu_limits)
            action_ends_pod(plan_delete(plan, str_format("delete pod %s", pod_name(pod)),
                                        pod_path_of(pod->namespace, pod->name)),
                            pod);
    }
    if (!shares_by(ctx, SHARING_GPUSHARE) &&
        json_member(json_at(ctx->node.node, "status.capacity"), GPUSHARE_COUNT))
        plan_patch(plan, "remove gpushare's GPU count from the node", str_format("%s/status", path),
                   json_pack("{s:{s:{s:n}, s:{s:n}}}", "status", "capacity", GPUSHARE_COUNT,
                             "allocatable", GPUSHARE_COUNT));
}

/* A run that leaves the master out cannot install what the new mode needs there. */
static int check_cluster_is_prepared(const struct step_context *ctx, struct error *err)
{
    json_t *nvidia = daemonset_plugin(context_object(ctx, PLUGIN_DAEMONSET));
    bool prepared = ctx->host->uses_dra ? context_object(ctx, DRA_DAEMONSET) != NULL
                    : shares_by(ctx, SHARING_GPUSHARE)
                        ? str_equal(installed_gpushare_unit(ctx), gpushare_unit(ctx))
                        : !ctx->host->sharing.mode || plugin_reads_config(nvidia);
    if (prepared || (ctx->ahead && ctx->purpose != TO_GROW))
        return 0;
    error_set(err, ERROR_CHECK, "the cluster is not set up for %s yet",
              str_or(ctx->host->sharing.mode, "DRA"));
    return fail_hint(
        err, "run `gkube up` with this host in the inventory and the control-plane node included");
}

static int decide_move(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    const json_t *node = ctx->node.node;
    const char *path = node_path(node_name(ctx->host)), *wanted = sharing_text(&ctx->host->sharing);
    if (check_cluster_is_prepared(ctx, err))
        return -1;
    if (ctx->ahead && (!node || !ctx->facts->driver.works))
        return plan_defer(plan, ctx->host->uses_dra ? "label the node for the DRA driver"
                                                    : str_format("set the GPU sharing mode to %s",
                                                                 str_or(wanted, "none")));

    json_t *labels = wanted_labels(ctx);
    bool moves = plugin_differs(ctx);
    if (moves && node_uses_dra(node) && check_dra_can_stop(ctx, plan, err))
        return -1;
    if (moves && is_in_service(node))
        plan_plugin_stop(plan, path);
    plan_host_side(plan);
    if (moves)
        json_set_member(labels, PLUGIN_GATE,
                        wanted_gate(ctx) ? json_string(wanted_gate(ctx)) : json_null());
    if (moves || labels_differ(node, labels))
        plan_patch(plan,
                   ctx->host->uses_dra
                       ? "label the node for the DRA driver"
                       : str_format("label the node for sharing: %s", str_or(wanted, "none")),
                   path, labels_patch(labels));
    if (!moves && str_equal(api_annotation(node, SHARING_MARK), wanted))
        return 0;

    /* While the node is still cordoned, so that no other follows it into a mode that fails. */
    if (node_has_gpus(node)) {
        plan_allocatable_wait(plan);
        const char *share = free_share(ctx, moves ? &(struct node_facts){0} : &ctx->node);
        struct test test = cuda_test(str_or(share, GPU_RESOURCE));
        test.claims_gpu = ctx->host->uses_dra && !dra_serves_limits(ctx);
        if (share)
            plan_test_pod(plan, test);
    }
    if (!str_equal(api_annotation(node, SHARING_MARK), wanted))
        plan_patch(plan, "record the node's sharing mode", path,
                   annotation_patch(SHARING_MARK, wanted));
    return 0;
}

static bool is_or_was_shared(const struct step_context *ctx)
{
    return ctx->host->sharing.mode || node_label(ctx->node.node, SHARING_MARK) ||
           api_annotation(ctx->node.node, SHARING_MARK) || plugin_differs(ctx) ||
           facts_text(ctx->facts, MIG_SCRIPT);
}

static bool where_shared(const struct step_context *ctx)
{
    return has_gpus(ctx) && is_or_was_shared(ctx);
}

static bool towards_gpushare(const struct step_context *ctx)
{
    return where_shared(ctx) && shares_by(ctx, SHARING_GPUSHARE);
}

static bool towards_nvidias_plugin(const struct step_context *ctx)
{
    return where_shared(ctx) && !shares_by(ctx, SHARING_GPUSHARE);
}

static bool before_joining(const struct step_context *ctx)
{
    return where_shared(ctx) && !ctx->host->is_master && !facts_joined(ctx->facts);
}

/* MIG may need a reboot, which costs nothing yet. */
static int decide_host(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    if (ctx->ahead && !ctx->facts->driver.works && shares_by(ctx, SHARING_MIG))
        return plan_defer(plan, "create the MIG instances");
    plan_host_side(plan);
    return 0;
}

static int undo_sharing(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)ctx, (void)err;
    plan_file(plan, (struct file_change){.path = PLUGIN_CONFIG});
    plan_mig_undo(plan);
    return 0;
}

static bool in_adopted_clusters(const struct step_context *ctx)
{
    return ctx->target->adopted;
}

/* Its pods outlive `down`, so each node must first be switched back, with consent. */
static int require_no_sharing(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)plan;
    for (const char *const *path = LIST_OF(SHARED_NODES, EXTENDER_NODES, DRA_NODES); *path;
         path++) {
        json_t *node = json_array_get(json_at(context_object(ctx, *path), "items"), 0);
        if (!node)
            continue;
        error_set(err, ERROR_CHECK, "gkube's %s is still set up on %s",
                  str_equal(*path, DRA_NODES) ? "DRA driver" : "GPU sharing",
                  json_text(node, "metadata.name"));
        return fail_hint(err, "write `%s` for every host, and run `gkube up` first",
                         str_equal(*path, DRA_NODES) ? "allocator: " ALLOCATOR_PLUGIN
                                                     : "sharing: none");
    }
    return 0;
}

#define READS_HOST                                                            \
    .files = LIST_OF(PLUGIN_CONFIG, MIG_FILES), .probes = LIST_OF(MIG_PROBE), \
    .services = LIST_OF(MIG_SERVICE)
#define MOVES_NODE                                                                            \
    .decide = decide_move,                                                                    \
    .needs = STEPS(&step_sharing_fit, &step_dra_fit, &step_join_master, &step_join,           \
                   &step_kubelet_settings),                                                   \
    .objects = LIST_OF(PLUGIN_DAEMONSET, GPUSHARE_DAEMONSET(GPUSHARE_PLUGIN), DRA_DAEMONSET), \
    .reads_node = true, READS_HOST

const struct step step_sharing_host = {
    .name = "sharing-host",
    .applies = before_joining,
    .if_adopted = on_any_host,
    .decide = decide_host,
    .needs = STEPS(&step_sharing_fit),
    READS_HOST,
};

const struct step step_sharing = {
    .name = "sharing",
    .applies = towards_nvidias_plugin,
    .if_adopted = on_any_host,
    .needs_master = STEPS(&step_plugin, &step_dra_driver),
    MOVES_NODE,
};

/* A step of its own, so that a scheduler that fails keeps no node from the other modes. */
const struct step step_gpushare = {
    .name = "gpushare",
    .applies = towards_gpushare,
    .if_adopted = on_any_host,
    .needs_master = STEPS(&step_plugin, &step_gpushare_plugin),
    MOVES_NODE,
};

const struct step step_undo_sharing = {
    .name = "undo-sharing",
    .decide = undo_sharing,
    .needs = STEPS(&step_reset),
    .files = LIST_OF(PLUGIN_CONFIG, MIG_FILES),
};

const struct step step_sharing_is_off = {
    .name = "sharing-is-off",
    .applies = in_adopted_clusters,
    .decide = require_no_sharing,
    .objects = LIST_OF(SHARED_NODES, EXTENDER_NODES, DRA_NODES),
};
