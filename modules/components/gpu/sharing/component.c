/* Time-slicing and MIG, and moving a node between GPU sharing modes. */
#include "components/component.h"
#include "components/gpu/sharing/allocatable.h"
#include "components/gpu/sharing/sharing.h"

/* The probe prints each GPU's index with its instances, once any GPU has MIG on. */
static int diagnose_mig(const struct step_context *ctx, struct error *err)
{
    const struct facts *facts = ctx->facts;
    struct strlist modes = facts_found(facts, "mig-mode"),
                   gpus = facts_found(facts, "mig-instances");
    for (size_t i = 0; i < MIN(modes.count, gpus.count); i++)
        if (str_starts(modes.items[i], "Enabled") && str_words(gpus.items[i]).count < 2)
            return found(
                err, NULL,
                shares_by(ctx, SHARING_MIG)
                    ? "`gkube up` creates them"
                    : "write `gpu: {sharing: mig, ...}`, or run `nvidia-smi -mig 0` and reboot",
                "GPU %zu has MIG on and no instances, so it cannot run workloads", i);
    return 0;
}

static const struct check checks[] = {
    {"mig", diagnose_mig, .needs = OWN_GPUS | DRIVER, .breaks = DRIVER},
    {0},
};

const struct component component_sharing = {
    .name = "sharing",
    .steps = {[INSTALL] =
                  STEPS(&step_sharing_fit, &step_sharing_host, &step_sharing, &step_gpushare),
              [UNINSTALL] = STEPS(&step_undo_sharing),
              [DOWN] = STEPS(&step_sharing_is_off)},
    .checks = checks,
};
