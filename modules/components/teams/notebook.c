/*
 * A team's notebook. It listens only on its pod's loopback address, so the one way to it is
 * `kubectl port-forward`, which ends with a member's other rights. Members may edit or stop it.
 */
#include "base/crypto.h"
#include "base/defaults.h"
#include "base/secret.h"
#include "components/addons/addon.h"
#include "components/kubernetes/node/node.h"
#include "components/teams/teams.h"

#define NOTEBOOKS "/apis/apps/v1/deployments" OF_TEAMS
#define KERNELS "the kernels of the notebook of the team %s"

static const char *path_of(const struct team *team, const char *group, const char *kind)
{
    return str_format("/%s/v1/namespaces/%s/%s/jupyter", group, team->name, kind);
}

/* Whole GPUs or time slices where there are any, and else the smallest MIG instances. */
static const char *resource_for(const struct step_context *ctx)
{
    json_t *weights = context_weights(ctx), *whole = json_object_get(weights, GPU_RESOURCE);
    struct strlist names = json_keys(weights);
    if (!json_at(whole, "is_absent") || names.count == 1)
        return GPU_RESOURCE;
    return strlist_has(names, SHARED_GPU_RESOURCE) ? SHARED_GPU_RESOURCE
                                                   : names.items[names.count - 2];
}

static json_t *objects_of(const struct step_context *ctx, const struct team *team)
{
    const char *password = random_text(24), *encoded = base64_encode(password, strlen(password));
    secret_register(password);
    secret_register(encoded);
    json_t *values =
        json_pack("{s:s, s:s, s:n, s:n}", "password", encoded, "image",
                  mirror_image(ctx->cluster, str_or(team->notebook.image, JUPYTER_IMAGE)),
                  "resources", "no_gpus");
    if (team->notebook.gpus)
        json_set(
            values, "resources",
            json_pack("{s:{s:o}}", "limits", resource_for(ctx), quantity_new(team->notebook.gpus)));
    else
        json_set(values, "no_gpus",
                 json_pack("{s:s, s:s}", "name", "NVIDIA_VISIBLE_DEVICES", "value", "void"));
    return team_manifest("notebook.yaml", team, values);
}

static void plan_notebook(struct plan *plan, const struct team *team)
{
    const struct step_context *ctx = plan->ctx;
    json_t *objects = objects_of(ctx, team), *deployment = addon_workload(objects);
    const json_t *live = context_object(ctx, path_of(team, "apis/apps", "deployments"));
    if (live && !json_member(json_at(live, "metadata.labels"), TEAM_LABEL)) {
        plan_note(plan, "the team %s gets no notebook while it has a Deployment jupyter of its own",
                  team->name);
        return;
    }
    if (!context_object(ctx, path_of(team, "api", "secrets")))
        plan_apply(plan, json_find(objects, "kind", "Secret"));
    if (!context_object(ctx, path_of(team, "api", "persistentvolumeclaims")))
        plan_apply(plan, json_find(objects, "kind", "PersistentVolumeClaim"));
    if (str_equal(object_set_hash(deployment), api_annotation(live, APPLIED_HASH)))
        return;
    struct action *action = plan_apply(plan, deployment);
    action->summary =
        str_format("%s the notebook of the team %s", live ? "restart" : "start", team->name);
    if (json_long(live, "status.readyReplicas"))
        action_harms(action, str_format(KERNELS, team->name));
}

static void plan_removal(struct plan *plan, const struct team *team)
{
    JSON_EACH(live, listed_objects(plan->ctx, NOTEBOOKS)) {
        if (!str_equal(json_text(live, "metadata.namespace"), team->name) ||
            !str_equal(json_text(live, "metadata.name"), "jupyter") ||
            !api_annotation(live, APPLIED_HASH))
            continue;
        struct action *action =
            plan_delete(plan, str_format("stop the notebook of the team %s", team->name),
                        path_of(team, "apis/apps", "deployments"));
        if (json_long(live, "status.readyReplicas"))
            action_harms(action, str_format(KERNELS, team->name));
        plan_note(plan, "the notebook's files stay in the PersistentVolumeClaim %s/jupyter",
                  team->name);
    }
}

/* Nothing waits for it: it may have to wait for its team's share itself. */
static int decide_notebooks(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    EACH_TEAM(team, ctx)
        (team->notebook.is_wanted ? plan_notebook : plan_removal)(plan, team);
    return 0;
}

static void add_objects(const struct step_context *ctx, struct strlist *paths)
{
    strlist_add(paths, NOTEBOOKS);
    add_weight_objects(ctx, paths);
    EACH_TEAM(team, ctx) {
        if (!team->notebook.is_wanted)
            continue;
        strlist_add(paths, path_of(team, "apis/apps", "deployments"));
        strlist_add(paths, path_of(team, "api", "secrets"));
        strlist_add(paths, path_of(team, "api", "persistentvolumeclaims"));
    }
}

const struct step step_team_notebooks = {
    .name = "team-notebooks",
    .applies = has_or_had_teams,
    .if_adopted = on_any_host,
    .decide = decide_notebooks,
    .needs = STEPS(&step_shares, &step_queues),
    .follows = &step_uncordon,
    .objects = LIST_OF(CLUSTER_RECORD),
    .more_objects = add_objects,
};
