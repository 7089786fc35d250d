/* Removing nodes, and the cluster's record of removed nodes. */
#include "components/kubernetes/membership/membership.h"

#include "components/kubernetes/control_plane/control_plane.h"

static json_t *removal_patch(const struct step_context *ctx, const char *time)
{
    return json_pack("{s:{s:s?}}", "data", str_format(REMOVED_KEY, ctx->host->name), time);
}

/* `down` removes from an adopted cluster the nodes that gkube joined. */
static bool when_leaving(const struct step_context *ctx)
{
    return ctx->purpose == TO_SHRINK ||
           (ctx->target->adopted && ctx->node.node && facts_has_path(ctx->facts, HOST_RECORD) &&
            (facts_in_cluster(ctx->facts) || facts_joined(ctx->facts)) &&
            !facts_adopted(ctx->facts));
}

/* The engine drains the node first, because of the effect. */
static int decide_drain(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    if (on_masters(ctx) && ctx->target->adopted) {
        error_set(err, ERROR_UNSUPPORTED,
                  "gkube removes no control-plane node of a cluster that it did not build");
        return fail_hint(err,
                         "`kubeadm reset` on it also removes it from etcd; then delete its Node");
    }
    if (ctx->cluster->cloud && !ctx->node.node)
        return 0;
    const char *summary = "remove the node from the cluster";
    /* A cloud's machine is deleted, and its name goes to the next one. */
    bool is_remembered = ctx->purpose != TO_DESTROY && !ctx->cluster->cloud;
    struct action *action =
        is_remembered
            ? plan_patch(plan, summary, CLUSTER_RECORD, removal_patch(ctx, clock_timestamp(0)))
            : plan_patch(plan, summary, node_path(node_name(ctx->host)),
                         cordon_patch(CORDONED_TO_DRAIN));
    action->effects = EFFECT_DISRUPT;
    if (is_remembered)
        plan_node_ban(plan);
    return 0;
}

static bool when_master_leaves(const struct step_context *ctx)
{
    return ctx->purpose == TO_SHRINK && on_masters(ctx);
}

static int decide_leave_etcd(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    json_t *kube_proxy = json_at(context_object(ctx, KUBE_PROXY_CONFIG), "data");
    if (!ctx->host_is_gone && str_contains(json_member(kube_proxy, KUBE_PROXY_KUBECONFIG),
                                           str_format("https://%s:", ctx->address))) {
        error_set(err, ERROR_CHECK,
                  "kube-proxy, and maybe some kubelets, still reach only this control-plane node");
        return fail_hint(err, "run `gkube up` with every node included, and none in maintenance");
    }
    struct action *action =
        plan_add(plan, ACTION_SCRIPT, "remove the control-plane node from etcd");
    action->script = etcd_script("remove", ctx);
    action->on_the_master = true;
    action->hint = "first fix or remove the other control-plane nodes that are down";
    return 0;
}

static int decide_delete_node(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    if (ctx->node.node)
        plan_delete(plan, "delete the Node", node_path(node_name(ctx->host)));
    return 0;
}

static bool when_host_returns(const struct step_context *ctx)
{
    return ctx->purpose == TO_GROW || strlist_has(ctx->options->readmitted, ctx->host->name);
}

void plan_readmission(struct plan *plan)
{
    const struct step_context *ctx = plan->ctx;
    if (node_is_removed(context_object(ctx, CLUSTER_RECORD), ctx->host->name))
        plan_patch(plan, "clear the record of the node's removal", CLUSTER_RECORD,
                   removal_patch(ctx, NULL));
}

static int decide_readmit(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    plan_ban_removal(plan, ctx->host->name);
    /* A master's removal record is cleared only when it is in etcd again. */
    if (on_workers(ctx))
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
    .needs = STEPS(&step_drain),
    .needs_masters = STEPS(&step_leave_etcd),
    .objects = LIST_OF(KUBE_PROXY_CONFIG),
};

/* After the reset: a kubelet that restarts would register the node again. */
const struct step step_delete_node = {
    .name = "delete-node",
    .applies = when_leaving,
    .decide = decide_delete_node,
    .needs = STEPS(&step_reset),
    .reads_node = true,
};

const struct step step_readmit = {
    .name = "readmit",
    .applies = when_host_returns,
    .if_adopted = on_any_host,
    .decide = decide_readmit,
    .needs = STEPS(&step_identity),
    .objects = LIST_OF(CLUSTER_RECORD),
};
