/* NVIDIA's device plugin, and whether pods get their GPUs. */
#include "components/component.h"
#include "base/defaults.h"
#include "components/gpu/dra/dra.h"
#include "components/gpu/plugin/plugin.h"
#include "components/gpu/sharing/allocatable.h"
#include "components/kubernetes/node/node.h"

static bool operator_runs_no_plugin(const struct step_context *ctx)
{
    const struct adoption *adopted = ctx->target->adopted;
    return adopted && !adopted->foreign_plugin &&
           json_is_false(json_at(adopted->gpu_operator, "devicePlugin.enabled"));
}

static int diagnose_plugin(const struct step_context *ctx, struct error *err)
{
    const struct node_facts *node = &ctx->node;
    if (operator_runs_no_plugin(ctx))
        return 0;
    bool uses_dra = node_uses_dra(node->node);
    if (check_pods_in_role(ctx, ROLE_PLUGIN,
                           uses_dra
                               ? "fix the error in its log"
                               : "fix the error in its log; `gkube upgrade-plugin` reinstalls it",
                           err))
        return -1;
    for (size_t i = 0; i < node->pod_count; i++)
        if (node->pods[i].plugin || str_contains(node->pods[i].name, "gpushare") ||
            str_starts(node->pods[i].name, DRA_DRIVER))
            return 0;
    if (amounts_total(node_allocatable(node->node)) && ctx->target->adopted)
        return 0;
    return found(err, NULL, "`gkube up` restores its DaemonSet and the node's labels",
                 "no %s runs on the node", uses_dra ? "DRA driver" : "device plugin");
}

static int diagnose_allocatable(const struct step_context *ctx, struct error *err)
{
    json_t *allocatable = node_allocatable(ctx->node.node), *wanted = wanted_allocatable(ctx);
    const struct adoption *adopted = ctx->target->adopted;
    bool is_others = adopted && (adopted->foreign_plugin || adopted->gpu_operator);
    if (!is_others && check_sharing_is_applied(ctx->host, ctx->node.node, err))
        return -1;
    if (json_equal(allocatable, wanted) ||
        amount_of(allocatable, ALPHA_GPU_RESOURCE) == amounts_total(wanted) ||
        amount_of(allocatable, host_gpu_resource(ctx->host)) == amounts_total(wanted) ||
        (is_others && amounts_total(allocatable)) || operator_runs_no_plugin(ctx))
        return 0;
    return found(
        err, probed(ctx, "journal-devices"),
        str_format(
            "`gkube repair %s` checks the GPUs, and restarts the device plugin if they are healthy",
            ctx->host->name),
        "the node advertises %s, and should advertise %s",
        str_or(amounts_text(allocatable), "no GPU"), amounts_text(wanted));
}

static int diagnose_stale_uuids(const struct step_context *ctx, struct error *err)
{
    struct strlist names = {0};
    for (const struct pod *pod = ctx->node.pods; pod < ctx->node.pods + ctx->node.pod_count;
         pod++) {
        const char *uuid = pod_uuid(ctx->facts, pod);
        for (size_t i = 0; uuid && i < ctx->facts->driver.gpu_count; i++)
            uuid = str_starts(uuid, ctx->facts->driver.gpus[i].uuid) ? NULL : uuid;
        if (uuid)
            strlist_add(&names, pod_name(pod));
    }
    if (!names.count)
        return 0;
    return found(
        err, NULL,
        "delete them; `gkube upgrade-plugin --recreate-pods` does that, and prevents it in future",
        "pods are allocated a GPU that the machine no longer has, and can never start: %s",
        strlist_summary(names, 5));
}

static int diagnose_gpu_pods(const struct step_context *ctx, struct error *err)
{
    return check_pods_in_role(ctx, ROLE_GPU_USER,
                              "delete it; `gkube verify` shows whether a new pod gets a GPU", err);
}

static void add_requirements(const struct step_context *ctx, struct requirements *requirements)
{
    if (!on_gpu_hosts(ctx))
        return;
    if (!ctx->host->uses_dra)
        strlist_add(&requirements->images, plugin_image(ctx->cluster, ctx->target->plugin_version));
    require_image(requirements, ctx, CUDA_TEST_IMAGE);
}

static const struct check checks[] = {
    {"unfinished", check_unfinished, .needs = PODS | GPUS | DRIVER | PLUGIN, .breaks = PLUGIN},
    {"plugin", diagnose_plugin, .needs = GPU_PODS, .breaks = PLUGIN},
    {"allocatable", diagnose_allocatable, .needs = GPU_PODS | GPU_HEALTH, .breaks = PLUGIN},
    {"stale-uuid", diagnose_stale_uuids, .needs = GPU_PODS | OWN_DRIVER, .breaks = PLUGIN},
    {"gpu-pods", diagnose_gpu_pods, .needs = PODS | GPUS | DRIVER | PLUGIN},
    {0},
};

const struct component component_plugin = {
    .name = "plugin",
    .steps = {[INSTALL] = STEPS(&step_plugin, &step_gpus, &step_cuda),
              [VERIFY] = STEPS(&step_gpus, &step_cuda)},
    .checks = checks,
    .requires = add_requirements,
    .gpu_pods = "nvidia-device-plugin-ds",
};
