#include "components/gpu/operator/operator.h"

#include "components/gpu/health/health.h"
#include "components/gpu/plugin/plugin.h"
#include "components/helm/helm.h"
#include "components/kubernetes/membership/membership.h"
#include "components/kubernetes/node/node.h"
#include "components/network/network.h"
#include "inventory/chart_settings.h"

#define NAME "gpu-operator"
#define VERSION "v26.7.0"
#define HANDED_OVER NAME ".plugin"
#define ITS_PLUGIN_PODS "app=nvidia-device-plugin-daemonset"
#define IMAGES "nvcr.io/nvidia"
#define EXPORTER_TAG "4.6.0-4.8.3-distroless"

static bool is_wanted(const struct cluster *cluster)
{
    return cluster_addon(cluster, GPU_OPERATOR);
}

bool operator_has_plugin(const struct step_context *ctx)
{
    return addon_note(ctx, HANDED_OVER);
}

static int read_settings(const struct field *field, struct addon *addon)
{
    if (read_chart_addon(field, addon))
        return -1;
    const struct chart_overrides *overrides = addon->settings;
    struct field values = field_at(field, "values");
    for (const char *const *key = LIST_OF("driver.enabled", "toolkit.enabled"); *key; key++)
        if (json_is_true(json_at(overrides->values, *key)))
            return reject(&values, "remove it",
                          "gkube installs the driver and the toolkit, so %s must be false", *key);
    return 0;
}

static int check_settings(const struct field *root, struct cluster *cluster)
{
    struct field field = field_at(root, "addons." GPU_OPERATOR);
    const char *hint = "remove one of the two";
    if (str_equal(cluster->runtime, RUNTIME_DOCKER))
        return reject_key(&field, hint, "the GPU Operator does not support `runtime: docker`");
    for (const struct host *host = cluster->hosts; host < cluster->hosts + cluster->host_count;
         host++)
        if (host->sharing.mode)
            return reject_key(&field, hint,
                              "`gpu.sharing` on %s needs gkube's own device plugin, which the GPU "
                              "Operator replaces",
                              host->name);
    struct addon *exporter = table_get(&cluster->addons, component_dcgm_exporter.addon.key);
    if (exporter)
        exporter->is_wanted = false;
    return 0;
}

static struct release_set releases(const struct step_context *ctx, bool runs_plugin)
{
    const struct cluster *cluster = ctx->cluster;
    const char *images = mirror_image(cluster, IMAGES),
               *others = mirror_image(cluster, IMAGES "/k8s");
    const char *plugin = str_format("v%s", str_or(cluster->plugin.version, DEFAULT_PLUGIN_VERSION));
    json_t *parts = json_pack(
        "{s:b, s:s, s:s, s:s, s:s, s:s, s:s, s:s}", "runs_plugin", runs_plugin, "images", images,
        "exporter_images", others, "exporter_tag", EXPORTER_TAG, "plugin_tag", plugin, "nfd_image",
        mirror_image(cluster, KUBERNETES_REGISTRY "/nfd/node-feature-discovery"), "id_strategy",
        str_or(cluster->plugin.id_strategy, DEFAULT_ID_STRATEGY), "list_strategy",
        wanted_list_strategy(ctx));
    struct chart *chart = NEW(struct chart);
    *chart = (struct chart){
        NAME,
        NAME,
        NAME,
        NVIDIA_CHARTS,
        mirror_url(cluster, SOURCE_GPU_OPERATOR),
        VERSION,
        .values = json_array_get(template_objects("values/gpu-operator.yaml", parts), 0),
        .wait = WAIT_FOR_WORKLOADS};
    chart_override(ctx, chart,
                   *(struct chart_overrides *)cluster_addon(cluster, GPU_OPERATOR)->settings);
    strlist_add(&chart->images, str_format("%s/k8s-device-plugin:%s", images, plugin));
    strlist_add(&chart->images, str_format("%s/dcgm-exporter:" EXPORTER_TAG, others));
    return (struct release_set){NAME, chart, .count = 1};
}

static bool applies(const struct step_context *ctx)
{
    return on_the_master(ctx) && is_wanted(ctx->cluster) &&
           !(ctx->target->adopted && ctx->target->adopted->gpu_operator);
}

static const char *probe(const struct step_context *ctx)
{
    return applies(ctx) && operator_has_plugin(ctx) ? releases_probe(ctx, releases(ctx, true))
                                                    : NULL;
}

static void plan_end_of_pods(struct plan *plan, const char *awaited, const char *selector)
{
    struct action *wait = plan_wait(plan, ACTION_WAIT_FOR_NO_POD, awaited);
    wait->pod_selector = selector;
    wait->anywhere = true;
    wait->hint = "bring that pod's node back, or remove it with `gkube remove-node`";
}

/* The kubelet keeps a running pod's GPUs while no plugin runs. */
static int decide_operator(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    if (ctx->target->adopted) {
        error_set(err, ERROR_UNSUPPORTED,
                  "gkube installs the GPU Operator only on a cluster that it built");
        return fail_hint(err,
                         "remove `" GPU_OPERATOR "`; gkube adopts one that you install yourself");
    }
    struct release_set set = releases(ctx, false);
    if (release_is_current(ctx, releases(ctx, true).charts) && operator_has_plugin(ctx))
        return 0;
    bool hands_over = !operator_has_plugin(ctx) || release_is_current(ctx, set.charts);
    if (!operator_has_plugin(ctx) && !ctx->options->collects) {
        set.stops_no_work = true;
        if (plan_releases(plan, set, err))
            return -1;
        plan_patch(plan, "record that the GPU Operator runs the device plugin", CLUSTER_RECORD,
                   addon_note_patch(HANDED_OVER, "true"));
    }
    if (hands_over) {
        plan_delete(plan, "delete gkube's device plugin", PLUGIN_DAEMONSET);
        plan_end_of_pods(plan, "gkube's device plugin to stop", PLUGIN_PODS);
    }
    set = releases(ctx, true);
    set.stops_no_work = hands_over;
    return plan_releases(plan, set, err);
}

static bool is_to_be_removed(const struct step_context *ctx)
{
    return on_the_master(ctx) && !is_wanted(ctx->cluster) &&
           (operator_has_plugin(ctx) || recorded_releases(ctx, NAME).count);
}

static int decide_removal(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)ctx, (void)err;
    plan_uninstalls(plan, (struct release_set){.owner = NAME}, 0);
    plan_end_of_pods(plan, "the GPU Operator's device plugin to stop", ITS_PLUGIN_PODS);
    plan_patch(plan, "record that gkube runs the device plugin", CLUSTER_RECORD,
               addon_note_patch(HANDED_OVER, NULL));
    return 0;
}

static bool on_its_nodes(const struct step_context *ctx)
{
    return has_gpus(ctx) && is_wanted(ctx->cluster) && !ctx->target->adopted;
}

static int decide_test(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    return operator_has_plugin(ctx) ? step_cuda.decide(ctx, plan, err) : 0;
}

/* A Node reports its GPUs late, so what it says now may be about the plugin that has gone. */
static int decide_wait(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    struct plan test = {.ctx = ctx};
    bool is_blocked = decide_test(ctx, &test, &(struct error){0});
    if (is_blocked ? node_allocatable_gpus(ctx->node.node) > 0 : !test.count)
        return 0;
    if (require_no_quarantine(ctx, err))
        return -1;
    /* If this plugin never works, gkube's own is tested again when it returns. */
    if (api_annotation(ctx->node.node, CUDA_VERIFIED))
        plan_patch(plan, "forget the last CUDA test", node_path(node_name(ctx->host)),
                   annotation_patch(CUDA_VERIFIED, NULL));
    const char *hint = "look at the pods in the namespace " NAME "; without `" GPU_OPERATOR
                       "`, `gkube up` brings gkube's own device plugin back";
    struct action *wait = plan_wait(plan, ACTION_WAIT_FOR_POD, "the GPU Operator's device plugin");
    wait->pod_selector = ITS_PLUGIN_PODS;
    wait->timeout = MINUTES(20);
    wait->hint = hint;
    plan_wait_for_some_gpu(plan)->hint = hint;
    return 0;
}

static const struct step step_operator = {
    .name = NAME,
    .applies = applies,
    .if_adopted = on_any_host,
    .decide = decide_operator,
    .needs = STEPS(&step_helm, &step_plugin),
    .follows = &step_uncordon,
    .objects = LIST_OF(CLUSTER_RECORD, HELM_RELEASES),
    .late_probe = probe,
    .addon = GPU_OPERATOR,
};

const struct step step_operator_removal = {
    .name = "remove-" NAME,
    .applies = is_to_be_removed,
    .decide = decide_removal,
    .needs = STEPS(&step_cluster, &step_helm),
    .objects = LIST_OF(CLUSTER_RECORD),
};

#define CHECKS_ITS_NODES                                                                      \
    .applies = on_its_nodes, .needs_master = STEPS(&step_operator),                           \
    .objects = LIST_OF(CLUSTER_RECORD, NETWORK_RECORD, PLUGIN_DAEMONSET), .reads_node = true, \
    .is_check = true

static const struct step step_wait = {CHECKS_ITS_NODES, .name = NAME "-gpus", .decide = decide_wait,
                                      .needs = STEPS(&step_uncordon)};
const struct step step_operator_test = {CHECKS_ITS_NODES, .name = NAME "-cuda",
                                        .decide = decide_test, .needs = STEPS(&step_wait)};

const struct component component_gpu_operator = {
    .name = NAME,
    .addon = {GPU_OPERATOR, read_settings, check_settings, .describe = describe_chart_addon},
    .has_charts = is_wanted,
    .steps = {[INSTALL] =
                  STEPS(&step_operator_removal, &step_operator, &step_wait, &step_operator_test)},
};
