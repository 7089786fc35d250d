/* What a GPU resource counts for, and a team's share as a ResourceQuota. */
#include "cluster/claims.h"
#include "components/gpu/isolation/isolation.h"
#include "components/gpu/sharing/allocatable.h"
#include "components/kubernetes/node/node.h"
#include "components/teams/teams.h"

#define DRA_DEVICES DRA_CLASS ".deviceclass.resource.k8s.io/devices"

bool cluster_shares_gpus(const struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->host_count; i++)
        if (cluster->hosts[i].sharing.mode)
            return true;
    return false;
}

/* Where nodes differ, a resource counts as the most that it can be. */
static void add_weight(json_t *weights, const char *resource, long weight, long per_gpu)
{
    const json_t *known = json_object_get(weights, resource);
    json_set_member(
        weights, resource,
        json_pack("{s:I, s:I, s:b}", "weight", (json_int_t)MAX(weight, json_long(known, "weight")),
                  "per_gpu",
                  (json_int_t)(known ? MIN(per_gpu, json_long(known, "per_gpu")) : per_gpu),
                  "differs",
                  known && (json_long(known, "weight") != weight ||
                            json_is_true(json_at(known, "differs")))));
}

/* An instance counts by its compute slices, the first digit of its profile. */
static void add_mig_weights(json_t *weights, const struct sharing_settings *sharing)
{
    long slices = 0;
    STRLIST_EACH(profile, sharing->profiles)
        slices += *profile - '0';
    STRLIST_EACH(profile, sharing->profiles) {
        long alike = 0;
        STRLIST_EACH(other, sharing->profiles)
            alike += str_equal(profile, other);
        add_weight(weights, mig_resource(sharing, profile),
                   (long)WHOLE_GPU * (*profile - '0') / MAX(slices, 1), alike);
    }
}

json_t *gpu_weights(const struct cluster *cluster, const json_t *nodes)
{
    json_t *weights = json_object();
    for (const struct host *host = cluster->hosts; host < cluster->hosts + cluster->host_count;
         host++) {
        const struct sharing_settings *sharing = &host->sharing;
        if (!host->is_node || !host->gpu_count)
            continue;
        if (sharing->replicas)
            add_weight(weights, host_gpu_resource(host), WHOLE_GPU / sharing->replicas,
                       sharing->replicas);
        else if (sharing->profiles.count)
            add_mig_weights(weights, sharing);
        else if (!sharing->mode && json_find(nodes, "metadata.name", node_name(host)))
            add_weight(weights, GPU_RESOURCE, WHOLE_GPU, 1);
    }
    /* A node that is added later may have whole GPUs. */
    if (!json_object_get(weights, GPU_RESOURCE))
        json_set_member(
            weights, GPU_RESOURCE,
            json_pack("{s:i, s:i, s:b}", "weight", WHOLE_GPU, "per_gpu", 1, "is_absent", true));
    return weights;
}

void add_weight_objects(const struct step_context *ctx, struct strlist *paths)
{
    if (cluster_shares_gpus(ctx->cluster))
        strlist_add(paths, GPU_NODES);
}

json_t *context_weights(const struct step_context *ctx)
{
    return gpu_weights(ctx->cluster,
                       cluster_shares_gpus(ctx->cluster) ? listed_objects(ctx, GPU_NODES) : NULL);
}

json_t *quantity_new(long amount)
{
    const char *const suffixes[] = {"", "k", "M", "G"};
    size_t power = 0;
    for (; amount && amount % 1000 == 0 && power + 1 < LENGTH(suffixes); power++)
        amount /= 1000;
    return json_string(str_format("%ld%s", amount, suffixes[power]));
}

json_t *team_quota(const struct step_context *ctx, const struct team *team, bool is_queued)
{
    json_t *hard = json_object(), *weights = context_weights(ctx);
    struct strlist resources = json_keys(weights);
    STRLIST_EACH(name, resources)
        json_set_member(
            hard, str_format("requests.%s", name),
            quantity_new(team->gpus * json_long(json_object_get(weights, name), "per_gpu")));
    /* Also without DRA, since a node may not have left it yet. */
    json_set_member(hard, DRA_DEVICES, quantity_new(team->gpus));
    /* A pod that waits in a queue would count against a quota. */
    return json_array_get(
        team_manifest("quota.yaml", team, json_pack("{s:o?}", "hard", is_queued ? NULL : hard)), 0);
}

bool team_is_queued(const struct step_context *ctx, const struct team *team)
{
    return json_member(json_at(team_object(ctx, ALL_NAMESPACES, team), "metadata.labels"),
                       QUEUED_LABEL);
}

static void note_limits_of_counting(struct plan *plan, const json_t *weights)
{
    const struct cluster *cluster = plan->ctx->cluster;
    struct strlist resources = json_keys(weights), open = {0};
    long per_gpu = 0;
    STRLIST_EACH(name, resources) {
        const json_t *entry = json_object_get(weights, name);
        if (!json_at(entry, "is_absent"))
            per_gpu += json_long(entry, "weight") * json_long(entry, "per_gpu");
        if (json_is_true(json_at(entry, "differs")))
            plan_note(plan,
                      "%s is not the same part of a GPU on every node, and counts as the largest; "
                      "`gpu.rename` and `gpu.strategy: mixed` give parts their own names",
                      name);
    }
    if (per_gpu > WHOLE_GPU && !cluster_addon(cluster, KUEUE))
        plan_note(plan,
                  "a quota cannot add up %s, so a team can use its share of each; with "
                  "`borrow: 0` Kueue adds them up",
                  strlist_summary(resources, 4));
    for (const struct host *host = cluster->hosts; host < cluster->hosts + cluster->host_count;
         host++)
        if (host->is_node && host->gpu_count && !host_wants_isolation(plan->ctx, host))
            strlist_add(&open, host->name);
    if (open.count)
        plan_note(plan, "members can use GPUs beyond their share on %s, which lack `gpu.isolation`",
                  strlist_summary(open, 5));
}

static void note_excess(struct plan *plan, const struct team *team, const json_t *quota)
{
    const json_t *used = json_at(team_object(plan->ctx, TEAM_QUOTAS, team), "status.used"),
                 *hard = json_at(quota, "spec.hard");
    struct strlist names = json_keys(hard);
    STRLIST_EACH(name, names)
        if (quantity_of(used, name) > quantity_of(hard, name)) {
            plan_note(plan,
                      "the team %s holds more than its new share; its pods run on, and new ones "
                      "are refused until it is within it",
                      team->name);
            return;
        }
}

static int decide_shares(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    json_t *weights = context_weights(ctx);
    EACH_TEAM(team, ctx) {
        bool is_former = team_is_former(ctx, team);
        if (is_former && !team_object(ctx, ALL_NAMESPACES, team))
            continue;
        json_t *quota = team_quota(ctx, team,
                                   !is_former && cluster_addon(ctx->cluster, KUEUE) &&
                                       team_is_queued(ctx, team));
        struct action *action = plan_object(plan, quota, team_object(ctx, TEAM_QUOTAS, team));
        if (!action)
            continue;
        action->summary = str_format("set the quota of the team %s", team->name);
        note_excess(plan, team, quota);
    }
    const char *counted = json_compact(json_from_strlist(json_keys(weights)));
    plan_objects(plan, (struct object_set){
                           .objects = template_objects("manifests/teams/resources.yaml",
                                                       json_pack("{s:s}", "counted", counted))});
    if (ctx->cluster->team_count)
        note_limits_of_counting(plan, weights);
    return 0;
}

static void add_objects(const struct step_context *ctx, struct strlist *paths)
{
    *paths = list_of(LIST_OF(ALL_NAMESPACES, TEAM_QUOTAS, POLICY_OBJECTS("gkube-team-gpus")));
    add_weight_objects(ctx, paths);
}

/* After the nodes, whose labels say which of them have GPUs. */
const struct step step_shares = {
    .name = "shares",
    .applies = has_or_had_teams,
    .if_adopted = on_any_host,
    .decide = decide_shares,
    .needs = STEPS(&step_teams),
    .follows = &step_node,
    .objects = LIST_OF(CLUSTER_RECORD),
    .more_objects = add_objects,
    .decide_for_bundle = needs_no_download,
};
