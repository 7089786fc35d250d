/* Add-ons to look at the cluster with: Headlamp, and NVIDIA's exporter of GPU metrics. */
#include "base/defaults.h"
#include "format/template.h"
#include "inventory/mirrors.h"
#include "steps/addon.h"

#define GPU_NODE "/api/v1/nodes?limit=1&labelSelector=nvidia.com/gpu.present=true"

/* Gives its workload, which stands last; NULL if the add-on is not wanted. */
static json_t *plan_simple(struct plan *plan, const char *name, const struct simple_addon *addon,
                           const char *image, bool is_privileged)
{
    json_t *objects = NULL, *workload = NULL;
    if (addon) {
        image = mirror_image(plan->scene->cluster, str_or(addon->image, image));
        objects = template_objects(str_format("manifests/%s.yaml", name),
                                   json_pack("{s:s}", "image", image));
        workload = json_array_get(objects, json_array_size(objects) - 1);
        if (is_privileged)
            json_set(json_array_get(json_at(workload, "spec.template.spec.containers"), 0),
                     "securityContext",
                     json_pack("{s:i, s:b}", "runAsUser", 0, "privileged", true));
        addon_stamp(workload);
    }
    plan_own_addon(plan, name, objects);
    return workload;
}

static bool has_dashboard(const struct cluster *cluster)
{
    return cluster->addons.dashboard;
}

static bool with_dashboard(const struct scene *scene)
{
    return addon_applies(scene, "dashboard", has_dashboard(scene->cluster));
}

static int decide_dashboard(const struct scene *scene, struct plan *plan, struct error *err)
{
    (void)err;
    json_t *workload =
        plan_simple(plan, "dashboard", scene->cluster->addons.dashboard, DASHBOARD_IMAGE, false);
    if (workload)
        plan_addon_wait(plan, workload);
    return 0;
}

static bool has_exporter(const struct cluster *cluster)
{
    return cluster->addons.dcgm_exporter;
}

static bool with_exporter(const struct scene *scene)
{
    return addon_applies(scene, "dcgm-exporter", has_exporter(scene->cluster));
}

/* With SYS_ADMIN alone the exporter cannot open MIG's devices. The GPU Operator's is privileged. */
static bool uses_mig(const struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->host_count; i++)
        if (str_equal(cluster->hosts[i].sharing.mode, SHARING_MIG))
            return true;
    return false;
}

static int decide_exporter(const struct scene *scene, struct plan *plan, struct error *err)
{
    (void)err;
    json_t *workload = plan_simple(plan, "dcgm-exporter", scene->cluster->addons.dcgm_exporter,
                                   DCGM_EXPORTER_IMAGE, uses_mig(scene->cluster));
    if (workload && json_array_size(json_at(json_object_get(scene->objects, GPU_NODE), "items")))
        plan_addon_wait(plan, workload);
    return 0;
}

const struct step step_dashboard = {
    .name = "dashboard",
    .applies = with_dashboard,
    .decide = decide_dashboard,
    .needs = LIST_OF("cluster"),
    .follows = STEP_UNCORDON,
    .objects =
        LIST_OF(CLUSTER_RECORD, ADDON_NAMESPACE_PATH, DASHBOARD_SERVICE, DASHBOARD_ADMIN,
                "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/gkube-dashboard-admin",
                ADDON_OBJECT("api", "serviceaccounts", "dashboard"),
                ADDON_OBJECT("apis/apps", "deployments", "dashboard")),
    .has_objects_in = has_dashboard,
};

const struct step step_dcgm_exporter = {
    .name = "dcgm-exporter",
    .applies = with_exporter,
    .decide = decide_exporter,
    .needs = LIST_OF("cluster"),
    .follows = "gpus",
    .objects = LIST_OF(CLUSTER_RECORD, ADDON_NAMESPACE_PATH, GPU_NODE,
                       ADDON_OBJECT("api", "services", "dcgm-exporter"),
                       ADDON_OBJECT("apis/apps", "daemonsets", "dcgm-exporter")),
    .has_objects_in = has_exporter,
};
