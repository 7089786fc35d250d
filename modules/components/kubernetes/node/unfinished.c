/* The marks that a command leaves on a node while it works, and so also when it is killed. */
#include "components/component.h"
#include "components/gpu/plugin/plugin.h"
#include "components/gpu/sharing/sharing.h"
#include "components/kubernetes/node/node.h"

int check_unfinished(const struct step_context *ctx, struct error *err)
{
    const json_t *node = ctx->node.node, *plugin = context_object(ctx, PLUGIN_DAEMONSET);
    const char *version = plugin_version(daemonset_plugin(plugin)),
               *reason = node_cordon_reason(node);
    if (node_is_between_plugins(node) ||
        (on_the_master(ctx) && api_annotation(plugin, ROLLBACK_NOTE)))
        return found(err, NULL,
                     version
                         ? str_format("`gkube upgrade-plugin --version %s` finishes it", version)
                         : "`gkube upgrade-plugin` finishes it",
                     "an upgrade of the device plugin has not finished");
    if (upgrade_is_unfinished(ctx))
        return found(err, NULL, "`gkube upgrade` finishes it",
                     "the node's upgrade has not finished");
    if (str_equal(node_label(node, PLUGIN_GATE), GATE_MOVING))
        return found(err, NULL, "`gkube up` finishes it",
                     "a change of how the GPUs are shared or allocated has not finished");
    if (!json_find(json_at(node, "spec.taints"), "key", UNVERIFIED_TAINT) &&
        !(reason && node_is_cordoned(node)))
        return 0;
    const char *owner = api_annotation(node, CORDON_OWNER);
    return found(
        err, owner ? str_format("cordoned by %s", owner) : NULL,
        owner ? "run that command again; or `gkube up` verifies the node, and then uncordons it"
              : "`gkube up` verifies it, and then uncordons it",
        "the node is unschedulable, because %s",
        str_equal(reason, CORDONED_FOR_MAINTENANCE) ? "it was in maintenance"
        : str_equal(reason, CORDONED_TO_DRAIN)      ? "a change that drained it has not finished"
                                                    : "its GPUs have not passed their checks");
}

static int decide_unfinished(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)plan;
    if (!check_unfinished(ctx, err))
        return 0;
    error_set_check(err, "unfinished");
    return -1;
}

const struct step step_unfinished = {
    .name = "unfinished",
    .decide = decide_unfinished,
    .is_check = true,
};
