#include "components/teams/teams.h"

#define KUEUE_DEPLOYMENT \
    "/apis/apps/v1/namespaces/" KUEUE_NAMESPACE "/deployments/kueue-controller-manager"

static bool with_kueue(const struct step_context *ctx)
{
    return on_the_master(ctx) && cluster_addon(ctx->cluster, KUEUE);
}

static int diagnose_kueue(const struct step_context *ctx, struct error *err)
{
    const json_t *deployment = with_kueue(ctx) ? context_object(ctx, KUEUE_DEPLOYMENT) : NULL;
    if (!with_kueue(ctx) || json_long(deployment, "status.readyReplicas"))
        return 0;
    return found(err, NULL, deployment ? KUEUE_HINT : RUN_UP,
                 "Kueue does not run, so no team can start a pod");
}

static const struct step step_read_kueue = {
    .name = KUEUE,
    .applies = with_kueue,
    .if_adopted = on_any_host,
    .objects = LIST_OF(KUEUE_DEPLOYMENT),
    .addon = KUEUE,
    .is_check = true,
};

static bool with_teams_in_an_adopted_cluster(const struct step_context *ctx)
{
    return ctx->target->adopted && has_or_had_teams(ctx);
}

/* That cluster outlives `down`, and then nothing could end the members' access. */
static int require_no_teams(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)plan;
    if (!addon_note(ctx, TEAMS_NOTE))
        return 0;
    error_set(err, ERROR_CHECK, "the cluster still has gkube's teams");
    return fail_hint(err, "remove `teams` from the inventory, and run `gkube up` first");
}

static const struct step step_teams_are_gone = {
    .name = "teams-are-gone",
    .applies = with_teams_in_an_adopted_cluster,
    .decide = require_no_teams,
    .objects = LIST_OF(CLUSTER_RECORD),
};

const struct component component_teams = {
    .name = "teams",
    .steps = {[INSTALL] =
                  STEPS(&step_teams, &step_shares, &step_team_notebooks, &step_forget_teams),
              [DOCTOR] = STEPS(&step_read_kueue),
              [DOWN] = STEPS(&step_teams_are_gone)},
    .checks = (const struct check[]){{KUEUE, diagnose_kueue, .needs = API}, {0}},
};
