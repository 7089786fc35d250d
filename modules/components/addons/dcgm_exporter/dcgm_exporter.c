/* NVIDIA's exporter of GPU metrics. */
#include "cluster/bundle.h"
#include "components/addons/addon.h"
#include "components/component.h"
#include "components/gpu/plugin/plugin.h"
#include "components/gpu/sharing/allocatable.h"
#include "components/kubernetes/membership/membership.h"

#define DCGM_EXPORTER_IMAGE "nvcr.io/nvidia/k8s/dcgm-exporter:4.5.3-4.8.2-distroless"
#define GPU_NODE "/api/v1/nodes?limit=1&labelSelector=nvidia.com/gpu.present=true"

static bool applies(const struct step_context *ctx)
{
    return addon_applies(ctx, &component_dcgm_exporter);
}

static int decide(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    json_t *objects = addon_objects(ctx, &component_dcgm_exporter, DCGM_EXPORTER_IMAGE);
    json_t *workload = addon_workload(objects);
    /* With SYS_ADMIN alone it cannot open MIG's devices. The GPU Operator's is privileged too. */
    if (workload && any_host_shares_by(ctx->cluster, SHARING_MIG))
        json_set(first_container(json_at(workload, "spec.template.spec")), "securityContext",
                 json_pack("{s:i, s:b}", "runAsUser", 0, "privileged", true));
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
