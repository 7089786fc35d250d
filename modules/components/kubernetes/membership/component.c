/* Which cluster a host is in, and how it joins and leaves. */
#include "components/component.h"
#include "components/addons/addon.h"
#include "components/kubernetes/membership/membership.h"

static int diagnose_joined(const struct step_context *ctx, struct error *err)
{
    if (facts_joined(ctx->facts))
        return 0;
    return found(err, NULL, RUN_UP, "the host is in no cluster");
}

static const struct check checks[] = {
    {"joined", diagnose_joined, .breaks = MEMBERSHIP},
    {0},
};

const struct component component_membership = {
    .name = "membership",
    .steps = {[PREPARE] = STEPS(&step_adoption, &step_identity, &step_readmit, &step_host_record),
              [INSTALL] = STEPS(&step_cluster, &step_removed_nodes),
              [RECONFIGURE] = STEPS(&step_host_record),
              [UNINSTALL] = STEPS(&step_drain, &step_leave_etcd, &step_reset, &step_delete_node,
                                  &step_forget),
              [DOWN] = STEPS(&step_undo_addons, &step_withdraw)},
    .checks = checks,
};
