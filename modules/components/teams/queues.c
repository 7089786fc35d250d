/* A team's share as Kueue's ClusterQueue, which its namespace's default LocalQueue points to. */
#include "components/helm/helm.h"
#include "components/teams/teams.h"

#define LOCAL_QUEUES KUEUE_API "/localqueues" OF_TEAMS
#define PLACING_FLAVOR "gkube-nodes"
#define COUNTING_FLAVOR "gkube-gpus"
#define RETRY_NAMESPACE "gkube-queues"
#define RETRY_QUEUE KUEUE_API "/clusterqueues/gkube-retry"

enum {
    ANY_NUMBER_OF_PODS = 1000000
};

static long thousandths(const json_t *entry, const char *key)
{
    return quantity_of(entry, key) *
           (str_equal(json_text(entry, "name"), THOUSANDTHS) ? 1 : WHOLE_GPU);
}

static const json_t *flavor_of(const json_t *queue)
{
    return json_array_get(
        json_at(json_array_get(json_at(queue, "spec.resourceGroups"), 0), "flavors"), 0);
}

static const json_t *gpu_entry(const json_t *flavor)
{
    const json_t *entry = json_find(json_at(flavor, "resources"), "name", THOUSANDTHS);
    return entry ? entry : json_find(json_at(flavor, "resources"), "name", GPU_RESOURCE);
}

static long share_of(const json_t *queue)
{
    return thousandths(gpu_entry(flavor_of(queue)), "nominalQuota");
}

static long use_of(const json_t *queue)
{
    return thousandths(gpu_entry(json_array_get(json_at(queue, "status.flavorsReservation"), 0)),
                       "total");
}

bool queue_has_jobs(const json_t *queue)
{
    return json_long(queue, "status.pendingWorkloads") +
           json_long(queue, "status.reservingWorkloads");
}

static bool is_gone(const json_t *object, const void *unused)
{
    (void)unused;
    return !object;
}

void plan_queue_deletion(struct plan *plan, const char *list, const json_t *item)
{
    const char *name = json_text(item, "metadata.name"), *path = str_format("%s/%s", list, name);
    const char *what = str_format("%s %s", str_or(json_text(item, "kind"), "the object"), name);
    plan_delete(plan, str_format("delete %s", what), path);
    struct action *wait = plan_wait(plan, ACTION_WAIT, str_format("%s to be gone", what));
    wait->path = path;
    wait->done = is_gone;
    wait->hint = KUEUE_HINT;
}

static json_t *queues_of(const struct step_context *ctx, const struct team *team)
{
    const char *resource = queued_resource(ctx->cluster);
    long unit = str_equal(resource, THOUSANDTHS) ? WHOLE_GPU : 1;
    return team_manifest(
        "queue.yaml", team,
        json_pack("{s:s, s:s, s:o, s:o, s:o}", "resource", resource, "flavor",
                  kueue_places_pods(ctx->cluster) ? PLACING_FLAVOR : COUNTING_FLAVOR, "share",
                  quantity_new(team->gpus * unit), "borrow", quantity_new(team->borrow * unit),
                  "pods", quantity_new(ANY_NUMBER_OF_PODS)));
}

static bool is_active(const json_t *queue, const void *unused)
{
    (void)unused;
    return str_equal(
        json_text(json_find(json_at(queue, "status.conditions"), "type", "Active"), "status"),
        "True");
}

/* What a team holds beyond its share is borrowed, and stops as soon as the owner needs it. */
static void describe_change(struct plan *plan, struct action *action, const struct team *team,
                            const json_t *live)
{
    const json_t *flavor = flavor_of(action->object), *old = flavor_of(live);
    bool counts_alike =
        str_equal(json_text(flavor, "name"), json_text(old, "name")) &&
        str_equal(json_text(gpu_entry(flavor), "name"), json_text(gpu_entry(old), "name"));
    long share = share_of(action->object);
    action->summary = str_format("give the team %s a share of %s, and let it borrow %ld",
                                 team->name, str_count((size_t)team->gpus, "GPU"), team->borrow);
    if (counts_alike && use_of(live) > share &&
        (share < share_of(live) || !json_at(live, "spec.cohortName")))
        action_harms(action, str_format("jobs of the team %s, which holds %g GPUs, when another "
                                        "team needs those beyond its new share",
                                        team->name, (double)use_of(live) / WHOLE_GPU));
    if (!counts_alike && use_of(live))
        plan_note(plan,
                  "the running jobs of the team %s go on, and no longer count against its share",
                  team->name);
}

/* Jobs that run already have no queue's name, so Kueue leaves them alone. */
static void plan_queue(struct plan *plan, const struct team *team)
{
    const struct step_context *ctx = plan->ctx;
    json_t *objects = queues_of(ctx, team), *live = team_object(ctx, TEAM_QUEUES, team);
    const json_t *local = team_object(ctx, LOCAL_QUEUES, team);
    struct action *action = plan_object(plan, json_find(objects, "kind", "ClusterQueue"), live);
    if (action)
        describe_change(plan, action, team, live);
    plan_object(plan, json_find(objects, "kind", "LocalQueue"), local);
    if (!is_active(local, NULL)) {
        struct action *wait =
            plan_wait(plan, ACTION_WAIT, str_format("the queue of the team %s", team->name));
        wait->path = str_format(KUEUE_API "/namespaces/%s/localqueues/default", team->name);
        wait->done = is_active;
        wait->hint = KUEUE_HINT;
    }
    if (team_is_queued(ctx, team))
        return;
    if (quantity_of(json_at(team_object(ctx, TEAM_QUOTAS, team), "status.used"),
                    "requests." GPU_RESOURCE))
        plan_note(plan,
                  "the running jobs of the team %s go on, and no longer count against its share",
                  team->name);
    plan_patch(plan, str_format("queue the jobs of the team %s", team->name),
               str_format("/api/v1/namespaces/%s", team->name), label_patch(QUEUED_LABEL, "true"));
    plan_object(plan, team_quota(ctx, team, true), NULL)->summary =
        str_format("lift the quota of the team %s", team->name);
}

/* Without Kueue a waiting job would never start, and a running pod could not be deleted. Outside
 * the cohort, a queue neither lends nor loses anything. */
static void plan_end_of_queue(struct plan *plan, const struct team *team)
{
    const struct step_context *ctx = plan->ctx;
    json_t *live = team_object(ctx, TEAM_QUEUES, team);
    if (queue_has_jobs(live)) {
        json_t *spec = json_deep_copy(json_at(live, "spec")),
               *patch = json_pack("{s:o}", "spec", spec);
        json_t *entry = (json_t *)gpu_entry(flavor_of(patch));
        long unit = str_equal(json_text(entry, "name"), THOUSANDTHS) ? WHOLE_GPU : 1;
        json_object_del(entry, "borrowingLimit");
        json_set(entry, "nominalQuota", quantity_new(team->gpus * unit));
        json_object_del(spec, "cohortName");
        if (!json_equal(spec, json_at(live, "spec"))) {
            json_set(spec, "cohortName", json_null());
            plan_patch(plan, str_format("end lending and borrowing for the team %s", team->name),
                       str_format(KUEUE_API "/clusterqueues/%s", team->name), patch);
        }
        plan_difference(plan, "up", "the queue of the team %s stays until it has no jobs",
                        team->name);
        return;
    }
    if (team_is_queued(ctx, team))
        plan_patch(plan, str_format("stop queueing the jobs of the team %s", team->name),
                   str_format("/api/v1/namespaces/%s", team->name),
                   label_patch(QUEUED_LABEL, NULL));
    if (team_object(ctx, LOCAL_QUEUES, team))
        plan_delete(plan, str_format("delete the LocalQueue of the team %s", team->name),
                    str_format(KUEUE_API "/namespaces/%s/localqueues/default", team->name));
    if (live)
        plan_queue_deletion(plan, KUEUE_API "/clusterqueues", live);
}

static void plan_manifest(struct plan *plan, const char *name)
{
    plan_objects(plan, (struct object_set){.objects = template_objects(name, json_object())});
}

static void plan_end_of_retries(struct plan *plan)
{
    const json_t *namespace = context_object(plan->ctx, "/api/v1/namespaces/" RETRY_NAMESPACE),
                 *queue = context_object(plan->ctx, RETRY_QUEUE);
    if (namespace)
        plan_queue_deletion(plan, "/api/v1/namespaces", namespace);
    if (queue)
        plan_queue_deletion(plan, KUEUE_API "/clusterqueues", queue);
}

static int decide_queues(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    bool is_wanted = cluster_addon(ctx->cluster, KUEUE);
    if (is_wanted)
        plan_manifest(plan, "manifests/teams/flavors.yaml");
    if (is_wanted && kueue_places_pods(ctx->cluster))
        plan_manifest(plan, "manifests/teams/retry.yaml");
    else
        plan_end_of_retries(plan);
    EACH_TEAM(team, ctx)
        (is_wanted && !team_is_former(ctx, team) ? plan_queue : plan_end_of_queue)(plan, team);
    return 0;
}

static bool has_or_had_queues(const struct step_context *ctx)
{
    return has_or_had_teams(ctx) &&
           (cluster_addon(ctx->cluster, KUEUE) || recorded_releases(ctx, KUEUE).count);
}

static void add_objects(const struct step_context *ctx, struct strlist *paths)
{
    *paths = list_of(LIST_OF(
        ALL_NAMESPACES, TEAM_QUOTAS, TEAM_QUEUES, LOCAL_QUEUES, RETRY_QUEUE,
        "/api/v1/namespaces/" RETRY_NAMESPACE,
        KUEUE_API "/namespaces/" RETRY_NAMESPACE "/localqueues/default",
        "/apis/batch/v1/namespaces/" RETRY_NAMESPACE "/cronjobs/retry-waiting-jobs",
        KUEUE_API "/topologies/" PLACING_FLAVOR, KUEUE_API "/resourceflavors/" PLACING_FLAVOR,
        KUEUE_API "/resourceflavors/" COUNTING_FLAVOR));
    add_weight_objects(ctx, paths);
}

const struct step step_queues = {
    .name = "queues",
    .applies = has_or_had_queues,
    .if_adopted = on_any_host,
    .decide = decide_queues,
    .needs = STEPS(&step_shares, &step_kueue),
    .objects = LIST_OF(CLUSTER_RECORD),
    .more_objects = add_objects,
    .decide_for_bundle = needs_no_download,
};
