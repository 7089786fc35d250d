/* Nodes that leave, and the cluster's memory of them. */
#include "steps/steps.h"

static json_t *removal_patch(const struct scene *scene, const char *time)
{
    return json_pack("{s:{s:s?}}", "data", str_format(REMOVED_KEY, scene->host->name), time);
}

/* `down` takes out of an adopted cluster the nodes that gkube put in. */
static bool when_leaving(const struct scene *scene)
{
    return scene->purpose == TO_SHRINK ||
           (scene->target->adopted && scene->node.node &&
            facts_has_path(scene->facts, HOST_RECORD) &&
            (facts_in_cluster(scene->facts) || facts_joined(scene->facts)) &&
            !facts_adopted(scene->facts));
}

/* The engine drains the node first, because of the effect. */
static int decide_drain(const struct scene *scene, struct plan *plan, struct error *err)
{
    if (on_masters(scene) && scene->target->adopted) {
        error_set(err, ERROR_UNSUPPORTED,
                  "gkube removes no master of a cluster that it did not build");
        return fail_hint(err,
                         "`kubeadm reset` on it also takes it out of etcd; then delete its Node");
    }
    if (scene->cluster->cloud && !scene->node.node)
        return 0;
    const char *summary = "take the node out of the cluster";
    /* A cloud's machine is deleted, and its name goes to the next one. */
    bool is_remembered = scene->purpose != TO_DESTROY && !scene->cluster->cloud;
    struct action *action =
        is_remembered
            ? plan_patch(plan, summary, CLUSTER_RECORD, removal_patch(scene, clock_timestamp(0)))
            : plan_patch(plan, summary, node_path(node_name(scene->host)),
                         cordon_patch(CORDONED_TO_DRAIN));
    action->effects = EFFECT_DISRUPT;
    if (is_remembered)
        plan_node_ban(plan);
    return 0;
}

static bool when_master_leaves(const struct scene *scene)
{
    return scene->purpose == TO_SHRINK && on_masters(scene);
}

static int decide_leave_etcd(const struct scene *scene, struct plan *plan, struct error *err)
{
    json_t *kube_proxy = json_at(json_object_get(scene->objects, KUBE_PROXY_CONFIG), "data");
    if (!scene->host_is_gone && str_contains(json_member(kube_proxy, KUBE_PROXY_KUBECONFIG),
                                             str_format("https://%s:", scene->address))) {
        error_set(err, ERROR_CHECK,
                  "kube-proxy, and maybe some kubelets, still reach only this master");
        return fail_hint(err, "run `gkube up` with every node included, and none in maintenance");
    }
    struct action *action = plan_add(plan, ACTION_SCRIPT, "take the master out of etcd");
    action->script = etcd_script("remove", scene);
    action->on_the_master = true;
    action->hint = "first mend or remove the other masters that are down";
    return 0;
}

static int decide_delete_node(const struct scene *scene, struct plan *plan, struct error *err)
{
    (void)err;
    if (scene->node.node)
        plan_delete(plan, "delete the Node", node_path(node_name(scene->host)));
    return 0;
}

static bool when_host_returns(const struct scene *scene)
{
    return scene->purpose == TO_GROW || strlist_has(scene->wishes->readmitted, scene->host->name);
}

void plan_readmission(struct plan *plan)
{
    const struct scene *scene = plan->scene;
    if (node_is_removed(json_object_get(scene->objects, CLUSTER_RECORD), scene->host->name))
        plan_patch(plan, "forget that the node was removed", CLUSTER_RECORD,
                   removal_patch(scene, NULL));
}

static int decide_readmit(const struct scene *scene, struct plan *plan, struct error *err)
{
    (void)err;
    plan_ban_removal(plan, scene->host->name);
    /* A master is forgotten only when it is in etcd again. */
    if (on_workers(scene))
        plan_readmission(plan);
    return 0;
}

const struct step step_drain = {
    .name = "drain",
    .applies = when_leaving,
    .decide = decide_drain,
    .reads_node = true,
};

const struct step step_leave_etcd = {
    .name = "leave-etcd",
    .applies = when_master_leaves,
    .decide = decide_leave_etcd,
    .needs = LIST_OF("drain"),
    .needs_masters = LIST_OF("leave-etcd"),
    .objects = LIST_OF(KUBE_PROXY_CONFIG),
};

/* After the reset: a kubelet that restarts would register the node again. */
const struct step step_delete_node = {
    .name = "delete-node",
    .applies = when_leaving,
    .decide = decide_delete_node,
    .needs = LIST_OF("reset"),
    .reads_node = true,
};

const struct step step_readmit = {
    .name = "readmit",
    .applies = when_host_returns,
    .decide = decide_readmit,
    .needs = LIST_OF("identity"),
    .objects = LIST_OF(CLUSTER_RECORD),
};
