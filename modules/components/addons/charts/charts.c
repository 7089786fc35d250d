#include "components/addons/charts/charts.h"

#include "components/addons/load_balancer/load_balancer.h"
#include "components/addons/storage/storage.h"
#include "components/gpu/operator/operator.h"
#include "components/kubernetes/membership/membership.h"
#include "components/kubernetes/node/node.h"
#include "components/teams/teams.h"

static bool has_charts(const struct cluster *cluster)
{
    return cluster_addon(cluster, CHARTS);
}

static struct release_set releases(const struct step_context *ctx)
{
    const json_t *loaded =
        has_charts(ctx->cluster) ? json_at(ctx->target->inputs.loaded, CHARTS) : NULL;
    struct chart *charts = NEW_ARRAY(struct chart, json_array_size(loaded));
    JSON_EACH(parts, loaded) {
        const struct chart_entries *entries = cluster_addon(ctx->cluster, CHARTS)->settings;
        struct chart *chart = &charts[parts_at];
        *chart = entries->items[parts_at].chart;
        chart->local = json_at(parts, "local");
        chart->values = json_at(parts, "values");
        chart->secrets = json_at(parts, "secrets");
    }
    return (struct release_set){CHARTS, charts, .count = json_array_size(loaded)};
}

static bool applies(const struct step_context *ctx)
{
    return on_the_master(ctx) && (has_charts(ctx->cluster) || recorded_releases(ctx, CHARTS).count);
}

static const char *probe(const struct step_context *ctx)
{
    return on_the_master(ctx) ? releases_probe(ctx, releases(ctx)) : NULL;
}

static int decide(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    return plan_releases(plan, releases(ctx), err);
}

/* After the GPU checks, since its pods might leave no GPU free for them. */
const struct step step_charts = {
    .name = CHARTS,
    .applies = applies,
    .if_adopted = on_any_host,
    .decide = decide,
    .needs = STEPS(&step_cluster, &step_helm, &step_load_balancer, &step_local_storage, &step_nfs,
                   &step_teams),
    .follows = &step_operator_test,
    .objects = LIST_OF(CLUSTER_RECORD, HELM_RELEASES),
    .late_probe = probe,
    .addon = CHARTS,
};

static int check_namespaces(const struct field *root, struct cluster *cluster)
{
    (void)root;
    const struct chart_entries *entries = cluster_addon(cluster, CHARTS)->settings;
    for (const struct chart_entry *entry = entries->items; entry < entries->items + entries->count;
         entry++)
        if (cluster_team(cluster, entry->chart.namespace))
            strlist_add(
                &cluster->warnings,
                str_format(
                    "the members of the team %s get the Secrets of the chart %s, and the rights of "
                    "its ServiceAccounts; an operator belongs in a namespace of its own",
                    entry->chart.namespace, entry->chart.name));
    return 0;
}

const struct component component_charts = {
    .name = CHARTS,
    .addon = {CHARTS, charts_read, check_namespaces, .describe = charts_describe,
              .load = charts_load},
    .has_charts = has_charts,
    .steps = {[INSTALL] = STEPS(&step_charts)},
};
