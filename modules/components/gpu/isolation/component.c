/* A pod sees only the GPUs that it was given. */
#include "components/component.h"
#include "components/gpu/isolation/isolation.h"

static int diagnose_isolation(const struct step_context *ctx, struct error *err)
{
    if (check_isolation_is_on(ctx, err))
        return -1;
    struct strlist names = {0};
    for (const struct pod *pod = ctx->node.pods; pod < ctx->node.pods + ctx->node.pod_count; pod++)
        if (pod_sees_other_gpus(ctx->facts, pod))
            strlist_add(&names, pod_name(pod));
    if (!names.count || !wants_isolation(ctx))
        return 0;
    return found(err, NULL,
                 "a pod that started before isolation keeps them until it is replaced: delete it "
                 "when you can",
                 "these pods see GPUs that they did not request: %s", strlist_summary(names, 5));
}

static const struct check checks[] = {
    {"isolation", diagnose_isolation, .needs = GPU_PODS | OWN_DRIVER},
    {0},
};

const struct component component_isolation = {
    .name = "isolation",
    .steps = {[INSTALL] = STEPS(&step_isolation, &step_isolation_test),
              [VERIFY] = STEPS(&step_isolation_is_on, &step_isolation_test),
              [UNINSTALL] = STEPS(&step_undo_isolation)},
    .checks = checks,
};
