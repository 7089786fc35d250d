/* NVIDIA's exporter of GPU metrics. */
#include "cluster/bundle.h"
#include "components/addons/addon.h"
#include "components/component.h"
#include "components/gpu/plugin/plugin.h"
#include "components/kubernetes/membership/membership.h"

#define DCGM_EXPORTER_IMAGE "nvcr.io/nvidia/k8s/dcgm-exporter:4.5.3-4.8.2-distroless"
#define GPU_NODE "/api/v1/nodes?limit=1&labelSelector=nvidia.com/gpu.present=true"

static bool applies(const struct step_context *ctx)
{
    return addon_applies(ctx, &component_dcgm_exporter);
}

/* With SYS_ADMIN alone the exporter cannot open MIG's devices. The GPU Operator's is privileged. */
static bool uses_mig(const struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->host_count; i++)
        if (str_equal(cluster->hosts[i].sharing.mode, SHARING_MIG))
            return true;
    return false;
}

static int decide(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    json_t *objects = addon_objects(ctx, &component_dcgm_exporter, DCGM_EXPORTER_IMAGE);
    json_t *workload = addon_workload(objects);
    if (workload && uses_mig(ctx->cluster))
        json_set(json_array_get(json_at(workload, "spec.template.spec.containers"), 0),
                 "securityContext", json_pack("{s:i, s:b}", "runAsUser", 0, "privileged", true));
    plan_addon(plan, &component_dcgm_exporter, objects);
    if (workload && json_array_size(json_at(context_object(ctx, GPU_NODE), "items")))
        plan_addon_wait(plan, workload);
    return 0;
}

static const struct step step_dcgm_exporter = {
    .name = "dcgm-exporter",
    .applies = applies,
    .if_adopted = on_any_host,
    .decide = decide,
    .needs = STEPS(&step_cluster),
    .follows = &step_gpus,
    .objects = LIST_OF(ADDON_READS, GPU_NODE, ADDON_OBJECT("api", "services", "dcgm-exporter"),
                       ADDON_OBJECT("apis/apps", "daemonsets", "dcgm-exporter")),
    .addon = "dcgm_exporter",
    .images_for = FOR_GPU_HOSTS,
};

const struct component component_dcgm_exporter = {
    .name = "dcgm-exporter",
    .addon = {.key = "dcgm_exporter"},
    .steps = {[INSTALL] = STEPS(&step_dcgm_exporter)},
    .gpu_pods = "gkube-dcgm-exporter",
};
