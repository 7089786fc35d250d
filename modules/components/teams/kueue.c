/* Kueue, from its makers' chart. It manages only the teams' namespaces. */
#include "components/helm/helm.h"
#include "components/kubernetes/node/node.h"
#include "components/teams/teams.h"
#include "format/yaml.h"
#include "inventory/chart_settings.h"
#include "inventory/names.h"

static bool is_wanted(const struct cluster *cluster)
{
    return cluster_addon(cluster, KUEUE);
}

/* Kueue knows neither which devices DRA has free, nor on which node a local volume is. */
bool kueue_places_pods(const struct cluster *cluster)
{
    return !first_host_with_dra(cluster) && !cluster_addon(cluster, "local_storage");
}

const char *queued_resource(const struct cluster *cluster)
{
    return cluster_shares_gpus(cluster) ? THOUSANDTHS : GPU_RESOURCE;
}

/* A job that asks for a resource without a quota would wait for ever, so Kueue must ignore all but
 * NVIDIA's. It takes only prefixes. */
static json_t *ignored_prefixes(void)
{
    json_t *prefixes = json_pack("[s, s]", "nvidia.com/hostdev", "nvidia.com/rdma");
    for (const char *first = LOWER_CASE DIGITS; *first; first++)
        if (*first != 'n')
            json_push(prefixes, json_stringn(first, 1));
    return prefixes;
}

static json_t *transformations(const struct step_context *ctx)
{
    json_t *weights = context_weights(ctx), *list = json_array();
    struct strlist resources = json_keys(weights);
    STRLIST_EACH(name, resources)
        json_push(list,
                  json_pack("{s:s, s:s, s:{s:o}}", "input", name, "strategy", "Replace", "outputs",
                            THOUSANDTHS,
                            quantity_new(json_long(json_object_get(weights, name), "weight"))));
    return cluster_shares_gpus(ctx->cluster) ? list : json_null();
}

static const char *configuration(const struct step_context *ctx)
{
    bool has_dra = first_host_with_dra(ctx->cluster);
    json_t *parts = json_pack("{s:o, s:o, s:b}", "ignored", ignored_prefixes(), "transformations",
                              transformations(ctx), "has_dra", has_dra);
    json_t *config = json_array_get(template_objects("values/kueue-config.yaml", parts), 0);
    if (!has_dra)
        json_object_del(json_at(config, "resources"), "deviceClassMappings");
    /* Never off: turned on again, it would take every running job for one that has not started. */
    if (kueue_places_pods(ctx->cluster))
        json_put(config, "waitForPodsReady.timeout", "87600h");
    return yaml_write(config);
}

static struct release_set releases(const struct step_context *ctx)
{
    json_t *parts =
        json_pack("{s:s, s:s}", "image", mirror_image(ctx->cluster, KUEUE_IMAGES "/kueue"),
                  "configuration", configuration(ctx));
    struct chart *chart = NEW(struct chart);
    *chart =
        (struct chart){KUEUE,
                       KUEUE_NAMESPACE,
                       "oci://" KUEUE_IMAGES "/charts/kueue",
                       .version = KUEUE_VERSION,
                       .values = json_array_get(template_objects("values/kueue.yaml", parts), 0),
                       .wait = WAIT_FOR_WORKLOADS};
    chart_override(ctx, chart,
                   *(struct chart_overrides *)cluster_addon(ctx->cluster, KUEUE)->settings);
    return (struct release_set){KUEUE, chart, 1, .stops_no_work = true};
}

static bool where_wanted(const struct step_context *ctx)
{
    return on_the_master(ctx) && is_wanted(ctx->cluster);
}

static int decide_kueue(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    return plan_releases(plan, releases(ctx), err);
}

static bool is_to_be_removed(const struct step_context *ctx)
{
    return on_the_master(ctx) && !is_wanted(ctx->cluster) && recorded_releases(ctx, KUEUE).count;
}

#define ALL_QUEUES KUEUE_API "/clusterqueues"
#define FLAVORS KUEUE_API "/resourceflavors"
#define TOPOLOGIES KUEUE_API "/topologies"

/* The chart takes its CRDs along, whose objects only a running Kueue lets go. */
static int decide_removal(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    JSON_EACH(queue, listed_objects(ctx, ALL_QUEUES))
        if (!ctx->ahead || queue_has_jobs(queue)) {
            plan_difference(plan, "up", "Kueue stays while it has the ClusterQueue %s",
                            json_text(queue, "metadata.name"));
            return 0;
        }
    for (const char *const *list = LIST_OF(FLAVORS, TOPOLOGIES); *list; list++)
        JSON_EACH(item, listed_objects(ctx, *list))
            plan_queue_deletion(plan, *list, item);
    plan_uninstalls(plan, (struct release_set){.owner = KUEUE}, 0);
    return 0;
}

static void add_own_objects(const struct step_context *ctx, struct strlist *paths)
{
    (void)ctx;
    *paths = list_of(LIST_OF(ALL_QUEUES, FLAVORS, TOPOLOGIES));
}

static int check_settings(const struct field *root, struct cluster *cluster)
{
    struct field field = field_at(root, "addons." KUEUE), teams = field_at(root, "teams");
    /* It counts a claim's GPU as 1, and has no fractions. */
    if (cluster->team_count && first_host_with_dra(cluster) && cluster_shares_gpus(cluster))
        return reject_key(&teams,
                          "do without one of `borrow`, `gpu.sharing` and `gpu.allocator: dra`",
                          "Kueue cannot add up the claims of DRA and shared GPUs");
    return cluster->team_count
               ? 0
               : reject_key(&field,
                            "add `teams`; for queues of your own, list its chart under `charts`",
                            "the add-on `" KUEUE "` only queues the jobs of teams");
}

const struct step step_kueue = {
    .name = KUEUE,
    .applies = where_wanted,
    .if_adopted = on_any_host,
    .decide = decide_kueue,
    .needs = STEPS(&step_helm, &step_shares, &step_dns),
    .objects = LIST_OF(CLUSTER_RECORD, HELM_RELEASES),
    .more_objects = add_weight_objects,
    .addon = KUEUE,
};

static const struct step step_kueue_removal = {
    .name = "remove-" KUEUE,
    .applies = is_to_be_removed,
    .if_adopted = on_any_host,
    .decide = decide_removal,
    .needs = STEPS(&step_helm, &step_queues),
    .objects = LIST_OF(CLUSTER_RECORD),
    .more_objects = add_own_objects,
};

const struct component component_kueue = {
    .name = KUEUE,
    .addon = {KUEUE, read_chart_addon, check_settings, .describe = describe_chart_addon},
    .has_charts = is_wanted,
    .steps = {[INSTALL] = STEPS(&step_kueue, &step_queues, &step_kueue_removal)},
};
