/* The teams' namespaces, and the rules that hold in all of them. */
#include "components/kubernetes/backup/backup.h"
#include "components/kubernetes/membership/membership.h"
#include "components/teams/teams.h"

static struct strlist recorded_teams(const struct step_context *ctx)
{
    return str_words(addon_note(ctx, TEAMS_NOTE));
}

bool has_or_had_teams(const struct step_context *ctx)
{
    return on_the_master(ctx) && (ctx->cluster->team_count || addon_note(ctx, TEAMS_NOTE));
}

const struct team *all_teams(const struct step_context *ctx)
{
    struct strlist recorded = recorded_teams(ctx);
    size_t count = ctx->cluster->team_count;
    struct team *teams = NEW_ARRAY(struct team, count + recorded.count + 1);
    for (size_t i = 0; i < count; i++)
        teams[i] = ctx->cluster->teams[i];
    STRLIST_EACH(name, recorded)
        if (!cluster_team(ctx->cluster, name))
            teams[count++].name = name;
    return teams;
}

bool team_is_former(const struct step_context *ctx, const struct team *team)
{
    return !cluster_team(ctx->cluster, team->name);
}

json_t *team_object(const struct step_context *ctx, const char *list, const struct team *team)
{
    JSON_EACH(item, listed_objects(ctx, list)) {
        const char *place =
            str_or(json_text(item, "metadata.namespace"), json_text(item, "metadata.name"));
        if (str_equal(place, team->name) &&
            str_equal(json_member(json_at(item, "metadata.labels"), TEAM_LABEL), team->name))
            return item;
    }
    return NULL;
}

json_t *team_manifest(const char *name, const struct team *team, json_t *values)
{
    values = values ? values : json_object();
    json_put(values, "team", team->name);
    return template_objects(str_format("manifests/teams/%s", name), values);
}

static void plan_record(struct plan *plan, const char *summary, struct strlist names)
{
    plan_patch(plan, summary, CLUSTER_RECORD,
               addon_note_patch(TEAMS_NOTE, str_or(strlist_join(names, " "), NULL)));
}

/* Its members would get its Secrets, and the rights of its ServiceAccounts. */
static int check_namespace(const struct step_context *ctx, const struct team *team,
                           struct error *err)
{
    if (team_is_former(ctx, team) || team_object(ctx, ALL_NAMESPACES, team) ||
        !json_find(listed_objects(ctx, ALL_NAMESPACES), "metadata.name", team->name))
        return 0;
    error_set(err, ERROR_CHECK, "the cluster has a namespace %s that is not a team's", team->name);
    return fail_hint(err,
                     "rename the team; or give its members all that is in that namespace with "
                     "`kubectl label namespace %s " TEAM_LABEL "=%s`",
                     team->name, team->name);
}

static int check_teams_fit(const struct step_context *ctx, struct error *err)
{
    if (!version_at_least(ctx->target->kubernetes_version, FIRST_WITH_TEAMS)) {
        error_set(err, ERROR_UNSUPPORTED,
                  "teams need Kubernetes " FIRST_WITH_TEAMS " or later, and the cluster runs %s",
                  ctx->target->kubernetes_version);
        return fail_hint(err, "upgrade it, or remove `teams`");
    }
    EACH_TEAM(team, ctx)
        if (check_namespace(ctx, team, err))
            return -1;
    return 0;
}

/* Nobody gets a right before the limits are in place. */
static int decide_teams(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    if (ctx->options->backup && ctx->ahead)
        return plan_defer(plan, "end the access of members who were removed since the backup");
    if (!has_or_had_teams(ctx))
        return 0;
    if (check_teams_fit(ctx, err))
        return -1;
    struct strlist names = {0};
    EACH_TEAM(team, ctx)
        strlist_add(&names, team->name);
    if (names.count > recorded_teams(ctx).count)
        plan_record(plan, "record the teams", names);
    plan_objects(plan, (struct object_set){.objects = template_objects("manifests/teams/rules.yaml",
                                                                       json_object())});
    EACH_TEAM(team, ctx) {
        if (team_is_former(ctx, team))
            continue;
        plan_object(plan, json_array_get(team_manifest("namespace.yaml", team, NULL), 0),
                    team_object(ctx, ALL_NAMESPACES, team));
        if (!team_object(ctx, TEAM_QUOTAS, team))
            plan_object(plan, team_quota(ctx, team, false), NULL);
    }
    plan_members(plan);
    return 0;
}

static void add_objects(const struct step_context *ctx, struct strlist *paths)
{
    *paths = list_of(LIST_OF(ALL_NAMESPACES, TEAM_QUOTAS, POLICY_OBJECTS("gkube-teams"),
                             RBAC_OBJECT("clusterroles", "gkube-member"),
                             RBAC_OBJECT("clusterroles", "gkube-member-basics")));
    add_weight_objects(ctx, paths);
    add_member_objects(ctx, paths);
}

/* The namespace, its limits and the rules stay, for what still runs there. */
static int decide_forget(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    struct strlist kept = {0}, forgotten = {0};
    EACH_TEAM(team, ctx)
        strlist_add(team_is_former(ctx, team) && !team_object(ctx, TEAM_QUEUES, team) ? &forgotten
                                                                                      : &kept,
                    team->name);
    STRLIST_EACH(name, forgotten)
        plan_note(plan, "the namespace %s stays, with its data and its running pods", name);
    if (forgotten.count)
        plan_record(plan, str_format("stop tracking the team %s", strlist_summary(forgotten, 5)),
                    kept);
    return 0;
}

static bool has_former_teams(const struct step_context *ctx)
{
    return on_the_master(ctx) && all_teams(ctx)[ctx->cluster->team_count].name;
}

/* A backup may have teams that neither the inventory nor the cluster has any more. */
static bool may_have_teams(const struct step_context *ctx)
{
    return has_or_had_teams(ctx) || (on_the_master(ctx) && ctx->options->backup);
}

/* It waits for no node, so that no drain delays the end of someone's access. */
const struct step step_teams = {
    .name = "teams",
    .applies = may_have_teams,
    .if_adopted = on_any_host,
    .decide = decide_teams,
    .needs = STEPS(&step_cluster, &step_restore),
    .files = LIST_OF(MEMBERS_BEFORE_RESTORE),
    .objects = LIST_OF(CLUSTER_RECORD),
    .more_objects = add_objects,
    .decide_for_bundle = needs_no_download,
};

static void add_queues(const struct step_context *ctx, struct strlist *paths)
{
    (void)ctx;
    strlist_add(paths, TEAM_QUEUES);
}

const struct step step_forget_teams = {
    .name = "forget-teams",
    .applies = has_former_teams,
    .if_adopted = on_any_host,
    .decide = decide_forget,
    .needs = STEPS(&step_shares, &step_queues, &step_team_notebooks),
    .objects = LIST_OF(CLUSTER_RECORD),
    .more_objects = add_queues,
};
