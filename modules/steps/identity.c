/* Stamps the cluster's id on each host, the master first, and in the API. */
#include "format/template.h"
#include "steps/steps.h"

static int decide_identity(const struct scene *scene, struct plan *plan, struct error *err)
{
    (void)err;
    const struct target *target = scene->target;
    json_t *record = json_pack("{s:i, s:s, s:s, s:s, s:b}", "format", HOST_FORMAT, "cluster_id",
                               target->id, "cluster_name", target->name, "node", scene->host->name,
                               "master", scene->host->is_master);
    json_put(record, "master_ssh_address", scene->cluster->hosts[0].address);
    json_put(record, "master_address", target_first_master(target));
    if (target->endpoint) {
        json_put(record, "endpoint", target->endpoint);
        json_set(record, "masters", target->masters);
    }
    json_put(record, "runtime", target->runtime);
    json_put(record, "pod_cidr", target->pod_cidr);
    json_put(record, "service_cidr", target->service_cidr);
    const char *driver = str_or(scene->facts->driver.installed, scene->facts->driver.loaded);
    json_put(record, "driver_branch", driver ? str_split(driver, '.').items[0] : NULL);
    json_put(record, "toolkit_version", facts_program(scene->facts, "nvidia-container-runtime"));
    json_put(record, "new_hosts.driver_branch", target->driver_branch);
    json_put(record, "new_hosts.toolkit_version", target->toolkit_version);
    json_put(record, "new_hosts.containerd_series", target->containerd_series);
    if (target->adopted)
        json_set(record, "adopted", json_true());
    if (facts_adopted(scene->facts) && !facts_has_path(scene->facts, ADOPTED_MARK))
        plan_file(plan, (struct file_change){
                            ADOPTED_MARK,
                            "gkube did not join this host to its cluster, and never resets it.\n",
                            .mode = 0644});
    plan_file(plan, (struct file_change){HOST_RECORD, json_pretty(record), .mode = 0644});
    return 0;
}

/* Until the steps before it have run, the record is the one that step_identity writes. */
static int decide_host_record(const struct scene *scene, struct plan *plan, struct error *err)
{
    return scene->ahead ? 0 : decide_identity(scene, plan, err);
}

static int decide_cluster(const struct scene *scene, struct plan *plan, struct error *err)
{
    (void)err;
    json_t *values = json_pack("{s:s, s:s, s:s}", "format", str_format("%d", CLUSTER_FORMAT), "id",
                               scene->target->id, "name", scene->target->name);
    const struct adoption *adopted = scene->target->adopted;
    json_put(values, "adopted", adopted ? "true" : NULL);
    json_put(values, "had_plugin", adopted && adopted->had_plugin ? "true" : NULL);
    plan_objects(plan, template_objects("manifests/cluster.yaml", values));
    return 0;
}

const struct step step_identity = {
    .name = "identity",
    .decide = decide_identity,
    .needs = LIST_OF("preflight", "adoption", "cordon"),
    .needs_master = LIST_OF("identity"),
};

const struct step step_cluster = {
    .name = "cluster",
    .applies = on_the_master,
    .decide = decide_cluster,
    .needs = LIST_OF("control-plane"),
    .objects = LIST_OF(CLUSTER_OBJECTS),
};

const struct step step_host_record = {
    .name = "host-record",
    .applies = on_gpu_hosts,
    .decide = decide_host_record,
    .needs = LIST_OF("identity", "driver"),
};
