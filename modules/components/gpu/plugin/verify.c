/* Whether a node advertises its GPUs, and a pod can use one. */
#include "base/defaults.h"
#include "cluster/bundle.h"
#include "components/component.h"
#include "components/gpu/driver/driver.h"
#include "components/gpu/health/health.h"
#include "components/gpu/operator/operator.h"
#include "components/gpu/plugin/plugin.h"
#include "components/gpu/sharing/allocatable.h"
#include "components/kubernetes/node/node.h"
#include "components/network/network.h"

/* `up` finishes the upgrade afterwards, and verifies the node then. */
int require_plugin(const struct step_context *ctx, struct error *err)
{
    if (ctx->ahead || !str_equal(node_label(ctx->node.node, PLUGIN_GATE), GATE_NONE))
        return 0;
    error_set(err, ctx->purpose == TO_BUILD ? ERROR_BUSY : ERROR_CHECK,
              "no device plugin runs on the node, because its upgrade has not finished");
    return fail_hint(err, "`gkube up` finishes it");
}

static bool advertises_every_gpu(const json_t *node, const void *facts)
{
    return node_allocatable_gpus(node) == (long)((const struct facts *)facts)->pci_gpu_count;
}

/* Someone else's plugin may slice the GPUs, and give the slices any name. */
static bool advertises_some_gpu(const json_t *node, const void *unused)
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

struct action *plan_wait_for_some_gpu(struct plan *plan)
{
    return plan_wait_for_node(plan, "the node to advertise GPUs", advertises_some_gpu, NULL);
}

bool has_foreign_plugin(const struct step_context *ctx)
{
    const struct adoption *adopted = ctx->target->adopted;
    return (adopted ? adopted->foreign_plugin || adopted->gpu_operator
                    : cluster_addon(ctx->cluster, GPU_OPERATOR) != NULL) &&
           !api_annotation(context_object(ctx, PLUGIN_DAEMONSET), APPLIED_HASH);
}

static int await_foreign_plugin(const struct step_context *ctx, struct plan *plan,
                                struct error *err)
{
    const struct adoption *adopted = ctx->target->adopted;
    if (advertises_some_gpu(ctx->node.node, NULL))
        return 0;
    bool is_operators = !adopted || adopted->gpu_operator;
    if (adopted && !adopted->foreign_plugin &&
        json_is_false(json_at(adopted->gpu_operator, "devicePlugin.enabled")))
        return fail(err, ERROR_BUSY,
                    "not verified: the GPU Operator's device plugin is turned off");
    struct action *wait = plan_wait_for_some_gpu(plan);
    /* An operator compiles the driver first. */
    wait->timeout = is_operators ? MINUTES(20) : MINUTES(6);
    wait->hint = str_format("look at the pods of %s; if none is on this node, it may need `labels` "
                            "in the inventory",
                            is_operators ? "the GPU Operator" : adopted->foreign_plugin);
    return 0;
}

static int await_shares(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    if (ctx->node.node && node_has_allocatable(ctx->node.node, wanted_allocatable(ctx)))
        return 0;
    if (require_network(ctx, err))
        return -1;
    plan_allocatable_wait(plan);
    return 0;
}

static int decide_gpus(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    if (require_no_quarantine(ctx, err) || require_plugin(ctx, err))
        return -1;
    if (has_foreign_plugin(ctx))
        return await_foreign_plugin(ctx, plan, err);
    if (!ctx->ahead && check_sharing_is_applied(ctx->host, ctx->node.node, err))
        return -1;
    if (ctx->host->sharing.mode || ctx->host->uses_dra)
        return await_shares(ctx, plan, err);
    if (advertises_every_gpu(ctx->node.node, ctx->facts))
        return 0;
    if (require_network(ctx, err))
        return -1;
    const char *awaited =
        str_format("the node to advertise %s", str_count(ctx->facts->pci_gpu_count, "GPU"));
    struct action *wait = plan_wait_for_node(plan, awaited, advertises_every_gpu, ctx->facts);
    /* Longer than the kubelet's longest delay before it restarts a plugin that crashed. */
    wait->timeout = MINUTES(6);
    wait->pod_selector = PLUGIN_PODS;
    wait->hint = "see the device plugin's log above; it stops advertising a GPU after an Xid "
                 "error, which `gkube health` explains";
    return 0;
}

const struct step step_gpus = {
    .name = "gpus",
    .applies = has_gpus,
    .if_adopted = on_any_host,
    .decide = decide_gpus,
    .needs = STEPS(&step_ready, &step_nvidia_smi, &step_health, &step_watcher_check,
                   &step_plugin_switch),
    .needs_master = STEPS(&step_plugin),
    .objects = LIST_OF(NETWORK_RECORD, PLUGIN_DAEMONSET, GPUSHARE_DAEMONSET(GPUSHARE_PLUGIN)),
    .reads_node = true,
    .is_check = true,
};

struct test cuda_test(const char *resource)
{
    bool is_gpushare = str_equal(resource, GPUSHARE_RESOURCE);
    return (struct test){
        .name = "cuda",
        .key = CUDA_VERIFIED,
        .summary = "make a CUDA call in a pod",
        .image = CUDA_TEST_IMAGE,
        .resources = json_pack("{s:{s:s}}", "limits", resource, "1"),
        .expected = "Test PASSED",
        .hint = is_gpushare ? "read the logs of " GPUSHARE_EXTENDER " and " GPUSHARE_PLUGIN
                              " in kube-system; name other images under `gpushare`, or use "
                              "time-slicing"
                            : "nvidia-smi works on the host, so look at the runtime and the "
                              "toolkit; error 802 means that an NVSwitch host lacks Fabric Manager",
        .is_gpushare = is_gpushare,
    };
}

static int decide_cuda(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    const struct driver_facts *driver = &ctx->facts->driver;
    json_t *plugin = context_object(ctx, PLUGIN_DAEMONSET);
    json_t *parts = json_pack("[s?, o?]", driver->loaded,
                              plugin_container(json_at(plugin, "spec.template.spec")));
    for (size_t i = 0; i < driver->gpu_count; i++)
        json_push(parts, json_string(driver->gpus[i].uuid));
    if (ctx->host->sharing.mode)
        json_push(parts, json_string(sharing_state(ctx)));
    if (ctx->host->uses_dra)
        json_push(parts, json_string(ALLOCATOR_DRA));
    const char *fingerprint = test_fingerprint(ctx, parts);
    if (is_verified(ctx, CUDA_VERIFIED, fingerprint))
        return 0;
    if (require_no_quarantine(ctx, err) || require_network(ctx, err) || require_plugin(ctx, err))
        return -1;

    long allocatable = node_allocatable_gpus(ctx->node.node);
    if (!allocatable && !ctx->ahead && has_foreign_plugin(ctx))
        return fail(err, ERROR_BUSY,
                    "no CUDA test was run, because the node advertises no " GPU_RESOURCE);
    const char *resource = ctx->host->sharing.mode ? free_share(ctx, &ctx->node)
                           : allocatable && node_gpus_in_use(&ctx->node) >= allocatable
                               ? NULL
                               : node_gpu_resource(ctx->node.node);
    if (!resource) {
        error_set(err, ERROR_BUSY, "no CUDA test was run, because every GPU is in use");
        return fail_hint(err, "run `gkube verify` when one is free");
    }
    struct test test = cuda_test(resource);
    test.fingerprint = fingerprint;
    test.claims_gpu = ctx->host->uses_dra;
    plan_test(ctx, plan, test);
    return 0;
}

const struct step step_cuda = {
    .name = "cuda",
    .applies = has_gpus,
    .if_adopted = on_any_host,
    .decide = decide_cuda,
    .needs = STEPS(&step_gpus),
    .objects = LIST_OF(NETWORK_RECORD, PLUGIN_DAEMONSET, GPUSHARE_DAEMONSET(GPUSHARE_PLUGIN),
                       GPUSHARE_DAEMONSET(GPUSHARE_EXTENDER)),
    .reads_node = true,
    .is_check = true,
    .images_for = FOR_GPU_HOSTS,
};
