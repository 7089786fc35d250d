/* The verdicts in `verify`, `status` and `doctor`. */
#include "components/gpu/health/health.h"
#include "components/gpu/plugin/plugin.h"
#include "components/rdma/rdma.h"

static int report_fault(const struct step_context *ctx, const struct gpu_health *gpu,
                        struct error *err)
{
    struct strlist evidence = {0};
    for (size_t i = 0; i < gpu->fault_count; i++)
        strlist_add_once(&evidence, gpu->faults[i].evidence);
    return found(err, strlist_join(evidence, "\n"), advice_for(ctx, gpu), "%s",
                 fault_text(ctx, gpu));
}

static int decide_health(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    if (ctx->ahead)
        return plan_defer(plan, "check the GPUs for faults");
    struct node_health *health = assess_health(ctx);
    if (health->worst->is_fatal)
        return report_fault(ctx, health->worst, err);
    /* Other checks say why a driver does not work. */
    EACH_PART(gpu, health)
    if (gpu->verdict && (gpu->verdict != VERDICT_UNKNOWN || ctx->facts->driver.works))
        plan_note(plan, "%s", fault_text(ctx, gpu));
    return 0;
}

static bool on_joined_gpu_hosts(const struct step_context *ctx)
{
    return has_had_gpus(ctx) && facts_joined(ctx->facts);
}

const struct step step_health = {
    .name = "health",
    .applies = on_joined_gpu_hosts,
    .if_adopted = on_any_host,
    .decide = decide_health,
    .files = LIST_OF(GPU_HISTORY, HEALTH_HISTORY, DEVICE_CHECKPOINT),
    .services = LIST_OF(WATCHER ".service"),
    .probes = LIST_OF("health/probe.sh", RDMA_PROBE),
    .is_check = true,
};

int require_no_quarantine(const struct step_context *ctx, struct error *err)
{
    if (ctx->purpose != TO_BUILD || !api_annotation(ctx->node.node, QUARANTINE_MARK))
        return 0;
    error_set(err, ERROR_BUSY, "not verified: the node is quarantined until `gkube repair %s`",
              ctx->host->name);
    return -1;
}

static bool is_from_the_log(const struct gpu_health *gpu)
{
    return gpu->faults[0].rule && str_contains(gpu->faults[0].rule->event, "Xid");
}

static int diagnose(const struct step_context *ctx, bool from_the_log, struct error *err)
{
    const struct gpu_health *worst = assess_health(ctx)->worst;
    if (!worst->verdict || is_from_the_log(worst) != from_the_log)
        return CHECK_PASS;
    report_fault(ctx, worst, err);
    return worst->verdict == VERDICT_UNKNOWN ? CHECK_UNKNOWN : CHECK_FAIL;
}

static int diagnose_xid(const struct step_context *ctx, struct error *err)
{
    return diagnose(ctx, true, err);
}

static int diagnose_health(const struct step_context *ctx, struct error *err)
{
    return diagnose(ctx, false, err);
}

static int diagnose_quarantine(const struct step_context *ctx, struct error *err)
{
    const char *mark = api_annotation(ctx->node.node, QUARANTINE_MARK);
    if (!mark)
        return 0;
    return found(err, NULL,
                 str_format("`gkube repair %s` verifies it, and uncordons it", ctx->host->name),
                 "the node is quarantined for %s", str_printable(mark));
}

static int diagnose_watcher(const struct step_context *ctx, struct error *err)
{
    const char *problem = watcher_problem(ctx);
    return problem
               ? found(err, NULL, RUN_UP "; `journalctl -u " WATCHER "` has its log", "%s", problem)
               : 0;
}

static const struct check checks[] = {
    {"xid", diagnose_xid, .needs = MEMBERSHIP | ANY_GPU | GPUS | DRIVER, .breaks = GPU_HEALTH},
    {"gpu-health", diagnose_health, .needs = MEMBERSHIP | ANY_GPU | GPUS | DRIVER,
     .breaks = GPU_HEALTH},
    {"quarantine", diagnose_quarantine, .needs = MEMBERSHIP | API | GPUS | DRIVER | GPU_HEALTH},
    {"watcher", diagnose_watcher, .needs = PODS | WORKING_GPUS},
    {0},
};

const struct component component_health = {
    .name = "health",
    .steps = {[INSTALL] = STEPS(&step_quarantine_list, &step_watcher, &step_watcher_check),
              [VERIFY] = STEPS(&step_health),
              [STATUS] = STEPS(&step_health),
              [DOWN] = STEPS(&step_undo_quarantine_list),
              [UNINSTALL] = STEPS(&step_undo_watcher, &step_leave_quarantine_list)},
    .checks = checks,
};
