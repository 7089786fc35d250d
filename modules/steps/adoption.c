/* Coming into a cluster that others built, and leaving it as it was. */
#include "base/version.h"
#include "steps/packages.h"

#define OLDEST_TO_JOIN "1.23"

static bool is_known_runtime(const char *runtime)
{
    return str_equal(runtime, RUNTIME_CONTAINERD) || str_equal(runtime, RUNTIME_DOCKER);
}

static int check_member(const struct scene *scene, struct error *err)
{
    if (!facts_joined(scene->facts)) {
        error_set(err, ERROR_CHECK, "gkube adopted this node, and it has since lost " KUBELET_CONF);
        return fail_hint(err,
                         "restore that file; or, for gkube to join the host afresh, run "
                         "`kubeadm reset` on it and `gkube remove-node %s` first",
                         scene->host->name);
    }
    if (!on_gpu_hosts(scene))
        return 0;
    const char *runtime = scene->target->runtime;
    if (is_known_runtime(runtime) &&
        (lacks_runtime(scene) || !facts_service(scene->facts, runtime).exists)) {
        error_set(err, ERROR_UNSUPPORTED,
                  "this node runs %s, but not as %s.service and from the PATH", runtime, runtime);
        return fail_hint(
            err, "gkube cannot tell where it is configured; take the node out of the inventory");
    }
    if (is_known_runtime(runtime))
        return 0;
    error_set(err, ERROR_UNSUPPORTED, "this node runs %s, which gkube cannot set up for GPUs",
              scene->target->runtime);
    return fail_hint(err, "move it to containerd, or take it out of the inventory");
}

static int check_newcomer(const struct scene *scene, struct error *err)
{
    const struct target *target = scene->target;
    const char *obstacle = NULL;
    if (scene->host->is_master)
        obstacle = "it is listed as a master";
    else if (!version_at_least(target->kubernetes_version, OLDEST_TO_JOIN))
        obstacle =
            str_format("Kubernetes %s is older than " OLDEST_TO_JOIN, target->kubernetes_version);
    else if (!target->adopted->kubelet_defaults)
        obstacle =
            "kubeadm's ConfigMaps kubeadm-config and kubelet-config are not both in kube-system";
    else if (!is_known_runtime(target->runtime))
        obstacle = str_format("the cluster runs %s", target->runtime);
    if (!obstacle)
        return 0;
    error_set(err, ERROR_UNSUPPORTED,
              "gkube cannot join this host to the adopted cluster, because %s", obstacle);
    return fail_hint(err,
                     "join it the way that the others were joined, and `gkube up` adopts it too");
}

/* An operator can be told to leave the driver to the host. */
static int check_operators_driver(const struct scene *scene, struct error *err)
{
    json_t *spec = scene->target->adopted ? scene->target->adopted->gpu_operator : NULL;
    if (!has_cards(scene) || !json_is_false(json_at(spec, "driver.enabled")) ||
        scene->facts->driver.loaded || scene->facts->driver.installed)
        return 0;
    error_set(err, ERROR_UNSUPPORTED,
              "the cluster's GPU Operator expects a driver on this host, and "
              "gkube installs no GPU software beside an operator");
    return fail_hint(err, "install a driver by hand, or set driver.enabled in the ClusterPolicy");
}

static void describe_cluster(const struct scene *scene, struct plan *plan)
{
    const char *network = scene->cluster->kubernetes.network;
    if (!json_object_get(scene->objects, CLUSTER_RECORD))
        plan_note(plan,
                  "adopting a cluster that gkube did not build, on Kubernetes %s: its control "
                  "plane, kubelets and network stay its own",
                  scene->target->kubernetes_version);
    if (network && !str_equal(network, NETWORK_NONE))
        plan_note(plan, "an adopted cluster keeps its pod network; take `kubernetes.network` out "
                        "of the inventory");
}

static bool where_others_built(const struct scene *scene)
{
    return scene->target->adopted || facts_adopted(scene->facts);
}

static int decide_adoption(const struct scene *scene, struct plan *plan, struct error *err)
{
    if (facts_adopted(scene->facts) ? check_member(scene, err)
                                    : !facts_joined(scene->facts) && check_newcomer(scene, err))
        return -1;
    if (on_the_master(scene))
        describe_cluster(scene, plan);
    return check_operators_driver(scene, err);
}

/* A plugin that replaced the cluster's own is handed over: without the hash it is not gkube's. */
static void withdraw_plugin(const struct scene *scene, struct plan *plan)
{
    if (!api_annotation(json_object_get(scene->objects, PLUGIN_DAEMONSET), APPLIED_HASH))
        return;
    if (!scene->target->adopted->had_plugin) {
        plan_delete(plan, "delete the device plugin", PLUGIN_DAEMONSET);
        return;
    }
    plan_patch(plan, "leave the device plugin to the cluster", PLUGIN_DAEMONSET,
               annotation_patch(APPLIED_HASH, NULL));
    plan_note(plan, "the device plugin stays, since the cluster had one; it works only where "
                    "NVIDIA's runtime was the default before gkube came");
}

static int decide_withdraw(const struct scene *scene, struct plan *plan, struct error *err)
{
    (void)err;
    withdraw_plugin(scene, plan);
    plan_ban_removal(plan, NULL);
    for (const char *const *path = LIST_OF(CLUSTER_OBJECTS); *path; path++) {
        json_t *object = json_object_get(scene->objects, *path);
        if (object)
            plan_delete(plan,
                        str_format("delete %s %s", json_text(object, "kind"),
                                   json_text(object, "metadata.name")),
                        *path);
    }
    return 0;
}

const struct step step_adoption = {
    .name = "adoption",
    .applies = where_others_built,
    .decide = decide_adoption,
    .services = LIST_OF("containerd.service", "docker.service"),
};

const struct step step_withdraw = {
    .name = "withdraw",
    .applies = on_an_adopted_master,
    .decide = decide_withdraw,
    .needs = LIST_OF("undo-addons"),
    .objects = LIST_OF(PLUGIN_DAEMONSET, CLUSTER_OBJECTS),
};
