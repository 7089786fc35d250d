/*
 * A reset, then a reboot, then the verdict. Each step decides on the facts that the one before has
 * left, and on the host's history, so a repair that was interrupted goes on where it was. The node
 * is quarantined meanwhile, so that nothing but a passed check uncordons it.
 */
#include "cluster/pod_state.h"
#include "components/gpu/dra/dra.h"
#include "components/gpu/driver/driver.h"
#include "components/gpu/health/health.h"
#include "components/gpu/plugin/plugin.h"
#include "components/gpu/sharing/allocatable.h"
#include "components/gpu/sharing/sharing.h"
#include "components/kubernetes/node/node.h"
#include "engine/run.h"

/* Someone else's cordon stays theirs. A window's becomes the quarantine. */
static void plan_quarantine(struct plan *plan, const struct gpu_health *gpu)
{
    const json_t *node = plan->ctx->node.node;
    if (node_is_cordoned(node) && !node_cordon_reason(node))
        return;
    json_t *patch = cordon_patch(NULL);
    json_set(patch, "spec.unschedulable", json_true());
    json_object_update_recursive(
        patch, annotation_patch(QUARANTINE_MARK, str_replace(str_format("%s: %s", gpu_title(gpu),
                                                                        gpu->faults[0].message),
                                                             "\"", "'")));
    plan_patch(plan, "quarantine the node", node_path(node_name(plan->ctx->host)), patch);
}

static void plan_record(struct plan *plan, struct node_health *health, const char *tried)
{
    struct strlist lines = {0};
    EACH_PART(gpu, health)
    if (gpu->verdict == VERDICT_RESET || gpu->verdict == VERDICT_REBOOT)
        strlist_add(&lines, history_line(plan->ctx->facts, tried, gpu));
    plan_history(plan, str_format("record the %s", tried), lines);
}

/* With a GPU that must be replaced the node cannot return, so no job is stopped for the others. */
static enum verdict next_remedy(struct node_health *health)
{
    enum verdict verdict = VERDICT_HEALTHY;
    EACH_PART(gpu, health)
    verdict = MAX(verdict, gpu->verdict);
    return verdict == VERDICT_RESET && health->host.verdict == VERDICT_RESET ? VERDICT_REBOOT
                                                                             : verdict;
}

static json_t *open_gate(const struct step_context *ctx)
{
    return label_patch(PLUGIN_GATE, wanted_gate(ctx));
}

static int check_repairable(const struct step_context *ctx, struct error *err)
{
    if (require_node(ctx, err))
        return -1;
    /* Afterwards the inventory's plugin is let on, which would be a move without its checks. */
    if (!str_equal(node_label(ctx->node.node, PLUGIN_GATE), GATE_MOVING) &&
        ctx->host->uses_dra != node_uses_dra(ctx->node.node))
        return found(err, NULL,
                     "give the host the `gpu.allocator` that it has now, until it is repaired",
                     "the node does not have the inventory's allocator");
    if (!on_gpu_hosts(ctx) && has_gpus(ctx))
        return found(err, NULL, "`gkube reboot` resets its GPUs",
                     "the GPU Operator manages this node's GPUs");
    if (ctx->facts->has_nvswitch && !facts_service(ctx->facts, FABRIC_MANAGER).active)
        return found(err, NULL, "`gkube up` starts it; run `gkube health` again then",
                     "Fabric Manager is not running, so the GPUs cannot be judged");
    return 0;
}

static int decide_reset(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    struct node_health *health = assess_health(ctx);
    if (next_remedy(health) != VERDICT_RESET)
        return 0;
    if (check_repairable(ctx, err))
        return -1;
    struct strlist gpus = {0}, titles = {0};
    EACH_PART(gpu, health)
    {
        if (gpu->verdict != VERDICT_RESET)
            continue;
        strlist_add(&gpus, str_format("%s %s", gpu->pci, str_or(gpu->uuid, gpu->pci)));
        strlist_add(&titles, gpu_title(gpu));
    }
    const char *path = node_path(node_name(ctx->host));
    bool stops_plugin = !has_foreign_plugin(ctx);
    plan_quarantine(plan, health->worst);
    if (stops_plugin) {
        plan_patch(plan, "stop the device plugin", path, label_patch(PLUGIN_GATE, GATE_MOVING));
        plan_wait(plan, ACTION_WAIT_FOR_NO_POD, "the device plugin to stop")->pod_selector =
            pods_with_open_gpus();
    }
    plan_record(plan, health, TRIED_RESET);
    struct action *reset =
        plan_script(plan, str_format("reset %s", strlist_summary(titles, 2)), "health/reset.sh",
                    json_pack("{s:o}", "gpus", json_from_strlist(gpus)));
    reset->effects = EFFECT_STOP_DEVICE_PODS;
    if (stops_plugin)
        plan_patch(plan, "start the device plugin", path, open_gate(ctx))->always = true;
    return 0;
}

/* A yes to the question about a reset says nothing of the work that only a reboot stops. */
static int check_reboot_was_shown(const struct step_context *ctx, struct error *err)
{
    struct strlist affected;
    effects_on_workloads(EFFECT_DISRUPT, ctx, &affected);
    STRLIST_EACH(login, ctx->facts->logins)
        strlist_add(&affected, login);
    if (!ctx->host_changed || ctx->options->may_disrupt || !affected.count)
        return 0;
    error_set(err, ERROR_CONSENT, "the reset did not help, and a reboot would stop %s",
              strlist_summary(affected, 5));
    return fail_hint(err, "the node stays quarantined; run the command again to reboot it");
}

static int decide_reboot(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    if (ctx->ahead)
        return plan_defer(plan, "reboot, if the reset does not help");
    struct node_health *health = assess_health(ctx);
    if (next_remedy(health) != VERDICT_REBOOT)
        return 0;
    if (check_repairable(ctx, err) || check_reboot_was_shown(ctx, err))
        return -1;
    plan_quarantine(plan, health->worst);
    plan_record(plan, health, TRIED_REBOOT);
    plan_reboot(plan, str_format("for %s", gpu_title(health->worst)));
    return 0;
}

static void plan_repaired(struct plan *plan)
{
    if (has_open_repair(plan->ctx->facts))
        plan_history(plan, "record the repair",
                     list_of(LIST_OF(history_line(plan->ctx->facts, FOUND_REPAIRED, NULL))));
}

static int decide_verdict(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    if (ctx->ahead)
        return plan_defer(plan, "check the GPUs again");
    struct node_health *health = assess_health(ctx);
    struct strlist lines = {0};
    EACH_PART(gpu, health)
    if (gpu->keeps_failing && gpu->uuid)
        strlist_add(&lines, history_line(ctx->facts, FOUND_BROKEN, gpu));
    if (health->worst->verdict == VERDICT_REPLACE && ctx->node.node)
        plan_quarantine(plan, health->worst);
    /* Its Xid would be gone after the next reboot. */
    if (lines.count)
        plan_history(plan, "record that the GPU must be replaced", lines);
    if (!health->worst->is_fatal)
        plan_repaired(plan);
    return 0;
}

/* NVIDIA's plugin stops advertising a GPU after most Xids, until it is restarted. */
static int decide_plugin(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    const json_t *node = ctx->node.node;
    if (api_annotation(node, QUARANTINE_MARK) &&
        str_equal(node_label(node, PLUGIN_GATE), GATE_MOVING))
        plan_patch(plan, "start the device plugin", node_path(node_name(ctx->host)),
                   open_gate(ctx));
    if (ctx->host_changed || node_has_allocatable(node, wanted_allocatable(ctx)) ||
        has_foreign_plugin(ctx))
        return 0;
    for (const struct pod *pod = ctx->node.pods; pod < ctx->node.pods + ctx->node.pod_count; pod++)
        if (pod->plugin || str_starts(pod_name(pod), "kube-system/" DRA_DRIVER "-"))
            plan_delete(plan, "restart the device plugin", pod_path_of(pod->namespace, pod->name));
    return 0;
}

static int decide_release(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    const json_t *node = ctx->node.node;
    plan_repaired(plan);
    if (!api_annotation(node, QUARANTINE_MARK))
        return 0;
    json_t *patch = annotation_patch(QUARANTINE_MARK, NULL);
    /* One that was also drained waits for `gkube uncordon`. */
    if (!operators_cordon(node))
        json_set(patch, "spec.unschedulable", json_null());
    plan_patch(plan, "end the quarantine", node_path(node_name(ctx->host)), patch);
    if (facts_service(ctx->facts, WATCHER).active)
        plan_add(plan, ACTION_SCRIPT, "update the node's condition")->script =
            "sh " WATCHER_SCRIPT " report\n";
    return 0;
}

/* A reboot would take the kernel log with it. */
static const char *evidence_probe(const struct step_context *ctx)
{
    return assess_health(ctx)->worst->verdict >= VERDICT_RESET ? template_text("health/evidence.sh")
                                                               : NULL;
}

#define REPAIRS                                                             \
    .applies = has_had_gpus, .if_adopted = on_any_host, .reads_node = true, \
    .uses = STEPS(&step_health, &step_nvidia_smi), .objects = LIST_OF(PLUGIN_DAEMONSET)

const struct step step_repair_reset = {"reset-gpu", REPAIRS, .decide = decide_reset,
                                       .late_probe = evidence_probe};
const struct step step_repair_reboot = {"reboot", REPAIRS, .decide = decide_reboot};
const struct step step_repair_verdict = {"verdict", REPAIRS, .decide = decide_verdict,
                                         .closes_window = true};
const struct step step_repair_plugin = {"restart-plugin", REPAIRS, .decide = decide_plugin};
const struct step step_release = {"end-quarantine", REPAIRS, .decide = decide_release,
                                  .needs_all = true};
