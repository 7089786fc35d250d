#include "components/gpu/sharing/allocatable.h"

#include "components/gpu/dra/dra.h"
#include "components/gpu/plugin/plugin.h"
#include "host/kubelet_facts.h"

bool shares_by(const struct step_context *ctx, const char *mode)
{
    return str_equal(ctx->host->sharing.mode, mode);
}

bool any_host_shares_by(const struct cluster *cluster, const char *mode)
{
    for (size_t i = 0; i < cluster->host_count; i++)
        if (str_equal(cluster->hosts[i].sharing.mode, mode))
            return true;
    return false;
}

const char *sharing_text(const struct sharing_settings *sharing)
{
    if (sharing->replicas)
        return str_format("%s with %ld replicas%s", sharing->mode, sharing->replicas,
                          sharing->is_renamed ? " as " SHARED_GPU_RESOURCE : "");
    if (sharing->profiles.count)
        return str_format("%s (%s) with %s", sharing->mode, sharing->strategy,
                          strlist_join(sharing->profiles, ","));
    return sharing->mode;
}

int check_sharing_is_applied(const struct host *host, const json_t *node, struct error *err)
{
    const char *wanted = sharing_text(&host->sharing),
               *applied = api_annotation(node, SHARING_MARK);
    if (node && host->uses_dra != node_uses_dra(node)) {
        error_set(err, ERROR_CHECK,
                  "the node has not been switched to the inventory's allocator, %s",
                  host->uses_dra ? ALLOCATOR_DRA : ALLOCATOR_PLUGIN);
        return fail_hint(err, "run `gkube up`");
    }
    bool same_mode = str_equal(host->sharing.mode, node_label(node, SHARING_MARK));
    if (same_mode && str_equal(wanted, applied))
        return 0;
    error_set(err, ERROR_CHECK,
              "the node has not been switched to the inventory's sharing mode, %s",
              str_or(wanted, "none"));
    return fail_hint(err, "run `gkube up`");
}

const char *installed_gpushare_unit(const struct step_context *ctx)
{
    json_t *daemonset = context_object(ctx, GPUSHARE_DAEMONSET(GPUSHARE_PLUGIN));
    json_t *container = first_container(json_at(daemonset, "spec.template.spec"));
    return flag_value(json_to_strlist(json_at(container, "command")), "--memory-unit");
}

const char *gpushare_unit(const struct step_context *ctx)
{
    return str_or(ctx->cluster->gpushare.memory_unit,
                  str_or(installed_gpushare_unit(ctx), UNIT_GIB));
}

const char *current_pods(const json_t *workload)
{
    json_t *labels = json_at(workload, "spec.template.metadata.labels");
    return str_format("name=%s," REVISION_LABEL "=%s", str_or(json_member(labels, "name"), ""),
                      str_or(json_member(labels, REVISION_LABEL), ""));
}

const char *mig_resource(const struct sharing_settings *sharing, const char *profile)
{
    if (str_equal(sharing->strategy, MIG_SINGLE))
        return GPU_RESOURCE;
    return str_format(MIG_RESOURCE_PREFIX "%s", str_replace(profile, "+", "."));
}

json_t *wanted_allocatable(const struct step_context *ctx)
{
    const struct sharing_settings *sharing = &ctx->host->sharing;
    const struct driver_facts *driver = &ctx->facts->driver;
    json_int_t gpus = (json_int_t)ctx->facts->pci_gpu_count;
    if (shares_by(ctx, SHARING_GPUSHARE)) {
        long mib = driver->gpu_count ? driver->gpus[0].memory_mib : 0;
        return json_pack("{s:I}", GPUSHARE_RESOURCE,
                         gpus * (str_equal(gpushare_unit(ctx), UNIT_MIB) ? mib : mib / 1024));
    }
    if (!shares_by(ctx, SHARING_MIG))
        return json_pack("{s:I}", host_gpu_resource(ctx->host), gpus * MAX(sharing->replicas, 1));

    json_t *allocatable = json_object();
    STRLIST_EACH(profile, sharing->profiles) {
        const char *resource = mig_resource(sharing, profile);
        json_set_member(allocatable, resource,
                        json_integer(amount_of(allocatable, resource) + gpus));
    }
    return allocatable;
}

bool node_has_allocatable(const json_t *node, const void *allocatable)
{
    return json_equal(node_allocatable(node), allocatable);
}

void plan_allocatable_wait(struct plan *plan)
{
    if (plan->ctx->host->uses_dra) {
        plan_wait_for_slices(plan);
        return;
    }
    json_t *allocatable = wanted_allocatable(plan->ctx);
    const char *amounts = plan->ctx->ahead && !amounts_total(allocatable)
                              ? "its GPUs' memory"
                              : amounts_text(allocatable);
    struct action *wait = plan_wait_for_node(plan, str_format("the node to advertise %s", amounts),
                                             node_has_allocatable, allocatable);
    /* Longer than the kubelet's longest delay before it restarts a plugin that crashed. */
    wait->timeout = MINUTES(6);
    wait->pod_selector =
        shares_by(plan->ctx, SHARING_GPUSHARE) ? "name=" GPUSHARE_PLUGIN : PLUGIN_PODS;
    wait->hint = "see the device plugin's log above; `gkube plan` shows whether the host has "
                 "drifted from the inventory";
}

const char *free_share(const struct step_context *ctx, const struct node_facts *pods)
{
    json_t *allocatable = wanted_allocatable(ctx), *use = node_gpu_use(pods);
    struct strlist resources = json_keys(allocatable);
    /* The smallest MIG instances come last. */
    for (size_t i = resources.count; i--;) {
        const char *name = resources.items[i];
        if (!amount_of(use, name) || amount_of(use, name) < amount_of(allocatable, name))
            return name;
    }
    return NULL;
}

const char *sharing_state(const struct step_context *ctx)
{
    if (!shares_by(ctx, SHARING_GPUSHARE))
        return sharing_text(&ctx->host->sharing);
    return str_format("%s %s",
                      current_pods(context_object(ctx, GPUSHARE_DAEMONSET(GPUSHARE_PLUGIN))),
                      current_pods(context_object(ctx, GPUSHARE_DAEMONSET(GPUSHARE_EXTENDER))));
}

void plan_gpushare_checks(struct plan *plan)
{
    const struct step_context *ctx = plan->ctx;
    struct action *wait = plan_wait(plan, ACTION_WAIT_FOR_POD, "gpushare's device plugin");
    wait->pod_selector = current_pods(context_object(ctx, GPUSHARE_DAEMONSET(GPUSHARE_PLUGIN)));
    wait->hint = "check `gpushare.plugin_image`";
    if (!ctx->host->is_master)
        plan_script(
            plan, "check that this node cannot reach the extender",
            "steps/gpu/extender-is-closed.sh",
            json_pack("{s:s, s:i}", "address", ctx->target->master_address, "port", EXTENDER_PORT))
            ->hint = "`gkube up` restores the control-plane node's packet filter";
}
