/* Records the cluster's id on each host, the master first, and in the API. */
#include "components/component.h"
#include "components/gpu/driver/driver.h"
#include "components/gpu/driver/installed.h"
#include "components/kubernetes/control_plane/control_plane.h"
#include "components/kubernetes/membership/membership.h"
#include "components/kubernetes/node/node.h"
#include "components/preflight/preflight.h"

static int decide_identity(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    const struct target *target = ctx->target;
    json_t *record = json_pack("{s:i, s:s, s:s, s:s, s:b}", "format", HOST_FORMAT, "cluster_id",
                               target->id, "cluster_name", target->name, "node", ctx->host->name,
                               "master", ctx->host->is_master);
    json_put(record, "master_ssh_address", ctx->cluster->hosts[0].address);
    json_put(record, "master_address", target_first_master(target));
    if (target->endpoint) {
        json_put(record, "endpoint", target->endpoint);
        json_set(record, "masters", target->masters);
    }
    json_put(record, "runtime", target->runtime);
    json_put(record, "pod_cidr", target->pod_cidr);
    json_put(record, "service_cidr", target->service_cidr);
    const char *driver = driver_version(ctx->facts);
    json_put(record, "driver_branch", driver ? str_split(driver, '.').items[0] : NULL);
    json_put(record, "toolkit_version", facts_program(ctx->facts, "nvidia-container-runtime"));
    json_put(record, "new_hosts.driver_branch", target->driver_branch);
    json_put(record, "new_hosts.toolkit_version", target->toolkit_version);
    json_put(record, "new_hosts.containerd_series", target->containerd_series);
    if (target->adopted)
        json_set(record, "adopted", json_true());
    if (facts_adopted(ctx->facts) && !facts_has_path(ctx->facts, ADOPTED_MARK))
        plan_file(plan, (struct file_change){
                            ADOPTED_MARK,
                            "gkube did not join this host to its cluster, and never resets it.\n",
                            .mode = 0644});
    plan_file(plan, (struct file_change){HOST_RECORD, json_pretty(record), .mode = 0644});
    return 0;
}

/* Until the steps before it have run, the record is the one that step_identity writes. */
static int decide_host_record(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    return ctx->ahead ? 0 : decide_identity(ctx, plan, err);
}

static int decide_cluster(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    json_t *values = json_pack("{s:s, s:s, s:s}", "format", str_format("%d", CLUSTER_FORMAT), "id",
                               ctx->target->id, "name", ctx->target->name);
    const struct adoption *adopted = ctx->target->adopted;
    json_put(values, "adopted", adopted ? "true" : NULL);
    json_put(values, "had_plugin", adopted && adopted->had_plugin ? "true" : NULL);
    plan_objects(
        plan, (struct object_set){.objects = template_objects("manifests/cluster.yaml", values)});
    return 0;
}

const struct step step_identity = {
    .name = "identity",
    .if_adopted = on_any_host,
    .decide = decide_identity,
    .needs = STEPS(&step_preflight, &step_adoption, &step_cordon),
    .needs_master = STEPS(&step_identity),
};

const struct step step_cluster = {
    .name = "cluster",
    .applies = on_the_master,
    .if_adopted = on_any_host,
    .decide = decide_cluster,
    .needs = STEPS(&step_control_plane),
    .objects = LIST_OF(CLUSTER_OBJECTS),
};

const struct step step_host_record = {
    .name = "host-record",
    .applies = on_gpu_hosts,
    .if_adopted = on_gpu_hosts,
    .decide = decide_host_record,
    .needs = STEPS(&step_identity, &step_driver),
};
