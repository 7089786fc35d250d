/* Alibaba Cloud's gpushare, which shares GPUs by their memory. */
#include "components/component.h"
#include "components/gpu/gpushare/gpushare.h"
#include "components/gpu/sharing/allocatable.h"

static int diagnose_extender(const struct step_context *ctx, struct error *err)
{
    return check_pods_in_role(
        ctx, ROLE_EXTENDER,
        "no pod that requests aliyun.com/gpu-mem can start without it: run `gkube up`", err);
}

static const struct check checks[] = {
    {"extender", diagnose_extender, .needs = PODS, .breaks = PLUGIN},
    {0},
};

const struct component component_gpushare = {
    .name = "gpushare",
    .steps = {[INSTALL] = STEPS(&step_extender_guard, &step_extender, &step_scheduler,
                                &step_gpushare_plugin, &step_gpushare_off, &step_inspect_plugin),
              [RECONFIGURE] = STEPS(&step_scheduler),
              [UNINSTALL] = STEPS(&step_undo_gpushare),
              [DOWN] = STEPS(&step_undo_inspect_plugin)},
    .checks = checks,
    .gpu_pods = GPUSHARE_PLUGIN,
};
