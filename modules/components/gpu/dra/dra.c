#include "components/gpu/dra/dra.h"

#include "base/defaults.h"
#include "cluster/bundle.h"
#include "components/addons/addon.h"
#include "components/gpu/driver/driver.h"
#include "components/gpu/plugin/plugin.h"
#include "components/gpu/sharing/sharing.h"
#include "components/gpu/toolkit/toolkit.h"
#include "components/kubernetes/membership/membership.h"
#include "components/kubernetes/node/node.h"

#define NAME "dra"

bool dra_serves_limits(const struct step_context *ctx)
{
    return version_at_least(ctx->target->kubernetes_version, FIRST_WITH_DRA_FOR_LIMITS);
}

static const char *driver_image(const struct step_context *ctx, const char *version)
{
    return str_format("%s:v%s", mirror_image(ctx->cluster, DRA_DRIVER_IMAGE), version);
}

static int check_cluster(const struct step_context *ctx, struct error *err)
{
    const char *version = ctx->target->kubernetes_version;
    if (version_at_least(version, FIRST_WITH_DRA) &&
        !str_equal(ctx->target->runtime, RUNTIME_DOCKER))
        return 0;
    error_set(err, ERROR_UNSUPPORTED,
              "DRA needs Kubernetes " FIRST_WITH_DRA
              " or later on containerd, and the cluster has %s on %s",
              version, ctx->target->runtime);
    return fail_hint(err, "remove `gpu.allocator`, or upgrade the cluster first");
}

static int decide_driver(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    if (check_cluster(ctx, err))
        return -1;
    const char *installed = plugin_version(
        first_container(json_at(context_object(ctx, DRA_DAEMONSET), "spec.template.spec")));
    if (!installed)
        plan_version(plan, "NVIDIA DRA driver", DRA_DRIVER_VERSION);
    if (!dra_serves_limits(ctx))
        plan_note(plan, "before Kubernetes " FIRST_WITH_DRA_FOR_LIMITS
                        ", a pod gets a GPU of a node with DRA only "
                        "through a claim, and not by asking for " GPU_RESOURCE);
    json_t *values =
        json_pack("{s:s, s:s?}", "image", driver_image(ctx, str_or(installed, DRA_DRIVER_VERSION)),
                  "resource", dra_serves_limits(ctx) ? GPU_RESOURCE : NULL);
    plan_objects(plan, (struct object_set){template_objects("manifests/dra-driver.yaml", values),
                                           .owner = NAME});
    return 0;
}

static bool where_wanted(const struct step_context *ctx)
{
    return on_the_master(ctx) && first_host_with_dra(ctx->cluster);
}

static bool has_dra(const struct cluster *cluster)
{
    return first_host_with_dra(cluster);
}

static bool is_to_be_removed(const struct step_context *ctx)
{
    return on_the_master(ctx) && !has_dra(ctx->cluster) && addon_note(ctx, NAME);
}

static int decide_removal(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    struct strlist names = {0};
    JSON_EACH(node, listed_objects(ctx, DRA_NODES))
        strlist_add(&names, json_text(node, "metadata.name"));
    if (names.count)
        plan_note(plan, "the DRA driver stays until the device plugin has replaced it on %s",
                  strlist_summary(names, 5));
    else
        plan_objects(plan, (struct object_set){.owner = NAME});
    return 0;
}

static void add_nodes(const struct step_context *ctx, struct strlist *paths)
{
    (void)ctx;
    strlist_add(paths, DRA_NODES);
}

static bool on_its_hosts(const struct step_context *ctx)
{
    return has_gpus(ctx) && ctx->host->uses_dra;
}

static const char *host_obstacle(const struct step_context *ctx)
{
    const char *containerd = facts_program(ctx->facts, "containerd"),
               *driver = ctx->facts->driver.loaded;
    if (containerd && !version_at_least(containerd, "2"))
        return str_format("containerd 2, and the host has %s", containerd);
    if (driver && strtol(driver, NULL, 10) < FIRST_BRANCH_WITH_DRA)
        return str_format("driver %d or later, and the host has %s", FIRST_BRANCH_WITH_DRA, driver);
    return NULL;
}

/* Only gkube's own plugin obeys the label that keeps it off the node. */
static int decide_fit(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)plan;
    const char *reason = on_gpu_hosts(ctx) ? reason_to_leave_alone(plugin_daemonsets(ctx->objects))
                                           : "the GPU Operator manages its GPUs";
    if (check_cluster(ctx, err))
        return -1;
    if (reason) {
        error_set(err, ERROR_UNSUPPORTED, "the node cannot move to DRA, because %s", reason);
        return fail_hint(err, "remove `gpu.allocator`%s",
                         on_gpu_hosts(ctx) ? ", and run `gkube upgrade-plugin` first" : "");
    }
    if (!host_obstacle(ctx))
        return 0;
    error_set(err, ERROR_UNSUPPORTED, "DRA needs %s", host_obstacle(ctx));
    return fail_hint(
        err, "`gkube upgrade` installs the version that the inventory names; until then, give "
             "this host `gpu: {allocator: " ALLOCATOR_PLUGIN "}`");
}

static bool offers_every_gpu(const json_t *slices, const void *context)
{
    const struct step_context *ctx = context;
    return json_object_size(json_object_get(slices_gpus(slices), node_name(ctx->host))) ==
           ctx->facts->pci_gpu_count;
}

void plan_wait_for_slices(struct plan *plan)
{
    const struct step_context *ctx = plan->ctx;
    struct action *wait = plan_wait(
        plan, ACTION_WAIT,
        str_format("the DRA driver to offer %s", str_count(ctx->facts->pci_gpu_count, "GPU")));
    wait->path = node_slices_path(node_name(ctx->host));
    wait->done = offers_every_gpu;
    wait->context = ctx;
    wait->polls = true;
    /* Longer than the kubelet's longest delay before it restarts a container that crashed. */
    wait->timeout = MINUTES(6);
    wait->pod_selector = "name=" DRA_DRIVER;
    wait->hint = "see the DRA driver's log above; without `gpu.allocator`, `gkube up` brings the "
                 "device plugin back";
}

/* A pod cannot end once its claim's driver has gone, and a drain leaves a DaemonSet's. */
int check_dra_can_stop(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    struct strlist claiming = {0};
    for (const struct pod *pod = ctx->node.pods; pod < ctx->node.pods + ctx->node.pod_count;
         pod++) {
        if (pod->claimed_gpus.count && pod->stays) {
            error_set(err, ERROR_CHECK,
                      "the node cannot leave DRA while the DaemonSet's pod %s has a GPU",
                      pod_name(pod));
            return fail_hint(
                err, "delete that DaemonSet, or keep it off the node, until the node has moved");
        }
        if (pod->claimed_gpus.count && pod->has_claims)
            strlist_add(&claiming, pod_name(pod));
    }
    if (claiming.count)
        plan_note(
            plan,
            "these pods claim their GPUs, and run without DRA only if they ask for " GPU_RESOURCE
            " instead: %s",
            strlist_summary(claiming, 10));
    return 0;
}

static void add_requirements(const struct step_context *ctx, struct requirements *requirements)
{
    if (on_its_hosts(ctx))
        strlist_add(&requirements->images, driver_image(ctx, DRA_DRIVER_VERSION));
}

const struct step step_dra_driver = {
    .name = "dra-driver",
    .applies = where_wanted,
    .if_adopted = on_any_host,
    .decide = decide_driver,
    .needs = STEPS(&step_cluster),
    .objects =
        LIST_OF(ADDON_READS, DRA_DAEMONSET, POLICY_OBJECTS(DRA_DRIVER),
                "/api/v1/namespaces/kube-system/serviceaccounts/" DRA_DRIVER,
                RBAC_OBJECT("clusterroles", DRA_DRIVER),
                RBAC_OBJECT("clusterrolebindings", DRA_DRIVER), DRA_API "/deviceclasses/" DRA_CLASS,
                DRA_API "/namespaces/kube-system/resourceclaimtemplates/" TEST_CLAIM),
    .has_objects_in = has_dra,
    .images_for = FOR_GPU_HOSTS,
};

const struct step step_dra_fit = {
    .name = "dra-fit",
    .applies = on_its_hosts,
    .if_adopted = on_any_host,
    .decide = decide_fit,
    .needs = STEPS(&step_nvidia_smi, &step_toolkit),
    .needs_master = STEPS(&step_cluster),
    .objects = LIST_OF(ALL_DAEMONSETS),
    .decide_for_bundle = needs_no_download,
};

static const struct step step_dra_removal = {
    .name = "remove-dra-driver",
    .applies = is_to_be_removed,
    .if_adopted = on_any_host,
    .decide = decide_removal,
    .needs = STEPS(&step_cluster),
    .follows = &step_node,
    .objects = LIST_OF(CLUSTER_RECORD),
    .more_objects = add_nodes,
};

const struct component component_dra = {
    .name = NAME,
    .steps = {[INSTALL] = STEPS(&step_dra_driver, &step_dra_fit, &step_dra_removal)},
    .requires = add_requirements,
    .gpu_pods = DRA_DRIVER,
};
