/* upgrade-plugin is several short workflows in a row, with a rollback from each. */
#include "components/gpu/plugin/plugin.h"
#include "components/gpu/sharing/allocatable.h"
#include "components/gpu/sharing/sharing.h"
#include "components/gpu/toolkit/toolkit.h"
#include "components/kubernetes/node/node.h"
#include "observe/observe.h"
#include "workflows/workflows.h"

#define STAGE(name, ...) \
    static const struct workflow name = {WITH_STEPS(__VA_ARGS__), .verifies_again = true}

STAGE(prepare_hosts, &step_toolkit);
STAGE(begin, &step_plugin_begin);
STAGE(switch_nodes, &step_plugin_switch, &step_gpus, &step_cuda, &step_uncordon);
STAGE(finish, &step_plugin_finish);
STAGE(recreate, &step_recreate_pods);
STAGE(restore_own, &step_plugin_restore_own);
STAGE(clear_nodes, &step_plugin_clear);
STAGE(restore_others, &step_plugin_restore_others);
STAGE(verify, &step_gpus, &step_cuda, &step_uncordon);

/* It is only observed. */
const struct workflow workflow_upgrade_plugin = {
    WITH_STEPS(&step_plugin_survey), .takes_lease = true,
    .stages = STAGES(&prepare_hosts, &begin, &switch_nodes, &finish, &recreate, &restore_own,
                     &clear_nodes, &restore_others, &verify)};

struct rollout {
    bool *gpu_nodes, *first, *rest;
    size_t count; /* of those that need the new plugin */
};

static long free_gpus(const struct run_host *run_host)
{
    return (long)run_host->facts->pci_gpu_count - node_gpus_in_use(&run_host->node);
}

static struct rollout choose_nodes(const struct run *run, const json_t *container, bool all)
{
    size_t hosts = run->cluster->host_count;
    struct rollout rollout = {NEW_ARRAY(bool, hosts), NEW_ARRAY(bool, hosts),
                              NEW_ARRAY(bool, hosts), .count = 0};
    const struct run_host *first = NULL;
    EACH_HOST(run_host, run) {
        if (!run_host->selected || !run_host->facts->pci_gpu_count || !run_host->node.node ||
            node_is_closed_to_plugin(run_host->node.node))
            continue;
        rollout.gpu_nodes[run_host - run->hosts] = true;
        if (!all && node_runs_plugin(&run_host->node, container))
            continue;
        rollout.rest[run_host - run->hosts] = true;
        rollout.count++;
        if (!first || free_gpus(run_host) > free_gpus(first))
            first = run_host;
    }
    if (first) {
        rollout.first[first - run->hosts] = true;
        rollout.rest[first - run->hosts] = false;
    }
    return rollout;
}

static int check_hosts(const struct run *run, struct error *err)
{
    EACH_HOST(run_host, run) {
        bool is_down = run_host->selected && !run_host->error && run_host->facts->pci_gpu_count &&
                       run_host->node.node && !node_is_ready(run_host->node.node);
        if (!run_host->error && !is_down)
            continue;
        error_set(err, is_down ? ERROR_CHECK : run_host->error->code,
                  "nothing was changed, because %s %s", run_host->host->name,
                  is_down ? "is not Ready" : "failed");
        return fail_hint(
            err, "fix that node, or set `maintenance: true` on it to upgrade its plugin untested");
    }
    return 0;
}

/* A node that this run leaves out gets the new plugin too, but not the setting that it needs. One
 * in maintenance takes no pods before `up` has set it up. */
static int check_reach(const struct run *run, const struct step_context *ctx, struct error *err)
{
    if (!plugin_lists_by_mounts(daemonset_plugin(upgraded_daemonset(ctx))) ||
        str_equal(installed_list_strategy(ctx), VOLUME_MOUNTS))
        return 0;
    struct strlist missed = {0};
    EACH_HOST(run_host, run)
        if (!run_host->selected && node_has_gpus(run_host->node.node) &&
            !(run_host->host->maintenance && node_is_cordoned(run_host->node.node)))
            strlist_add(&missed, run_host->host->name);
    JSON_EACH(node, run->unlisted_nodes)
        if (node_has_gpus(node))
            strlist_add(&missed, json_text(node, "metadata.name"));
    if (!missed.count)
        return 0;
    error_set(err, ERROR_CHECK,
              "nothing was changed, because %s could not be set up for volume-mounts",
              strlist_summary(missed, 5));
    return fail_hint(err, "every GPU node must be in the inventory; `gkube up` cordons those in "
                          "maintenance, which may then be left out");
}

/* A node is verified in its inventory's sharing mode, which the plugin must support. */
static int check_sharing(const struct run *run, const json_t *container, struct error *err)
{
    json_t *nodes = json_copy(run->unlisted_nodes);
    EACH_HOST(run_host, run) {
        const json_t *node = run_host->node.node;
        json_push(nodes, run_host->node.node);
        if (run_host->selected && run_host->facts->pci_gpu_count && node &&
            !node_is_closed_to_plugin(node) &&
            check_sharing_is_applied(run_host->host, node, err)) {
            error_prefix(err, run_host->host->name);
            return fail_hint(err, "run `gkube up` first, or write its sharing as it was");
        }
    }
    JSON_EACH(node, nodes) {
        const char *mode = node_label(node, SHARING_MARK);
        if (!mode || str_equal(mode, SHARING_GPUSHARE) || plugin_reads_config(container))
            continue;
        error_set(err, ERROR_UNSUPPORTED,
                  "%s on %s needs device plugin " FIRST_WITH_CONFIG " or later", mode,
                  json_text(node, "metadata.name"));
        return fail_hint(err, "choose a newer version, or move the node to `sharing: none` first");
    }
    return 0;
}

/* Neither an interruption nor the deadline cuts it short. */
static void roll_back(struct run *run, const struct rollout *rollout, const bool *touched,
                      struct error *err)
{
    struct error cause = *err, later = {0};
    interrupt_forget();
    run->options.deadline = NEVER;
    bool restored = !run_continue(run, &restore_own, NULL, &later);
    /* A node that cannot be cleared must not keep the old plugin off the others. */
    run_continue(run, &clear_nodes, rollout->gpu_nodes, &later);
    restored &= !run_continue(run, &restore_others, NULL, &later);
    bool verified = restored && !run_continue(run, &verify, touched, &later);

    error_set(err, cause.code, "%s: %s",
              restored ? "the device plugin was rolled back" : "the rollback failed too",
              cause.message);
    error_set_hint(err, verified ? "the old plugin advertises the GPUs again"
                        : restored
                            ? "the old plugin does not work either; run `gkube verify` for details"
                            : "run `gkube upgrade-plugin --version` with a version that works");
}

int upgrade_plugin(struct run *run, struct plugin_upgrade *upgrade, struct error *err)
{
    struct step_context ctx = {
        .cluster = run->cluster, .target = &run->target, .objects = run->objects};
    struct plugin_daemonsets found = plugin_daemonsets(run->objects);
    json_t *container = daemonset_plugin(upgraded_daemonset(&ctx));
    json_t *old = daemonset_plugin(found.own ? found.own : json_array_get(found.others, 0));
    *upgrade =
        (struct plugin_upgrade){.from = plugin_version(old), .to = plugin_version(container)};
    if (check_hosts(run, err) || check_reach(run, &ctx, err) || check_sharing(run, container, err))
        return -1;

    /* After an unfinished upgrade, a node that runs the new plugin may not have been tested. */
    bool unfinished = json_array_size(found.others) || api_annotation(found.own, ROLLBACK_NOTE) ||
                      !api_annotation(found.own, APPLIED_HASH);
    struct rollout rollout = choose_nodes(run, container, unfinished);
    upgrade->changed = unfinished || rollout.count || !json_equal(old, container);
    if (run_continue(run, &prepare_hosts, rollout.gpu_nodes, err))
        return -1;

    if (upgrade->changed) {
        bool first_passed = !run_continue(run, &begin, NULL, err) &&
                            !run_continue(run, &switch_nodes, rollout.first, err);
        if (!first_passed && run->master->stopped)
            return -1;
        if (!first_passed || run_continue(run, &switch_nodes, rollout.rest, err)) {
            if (err->code == ERROR_LOCKED)
                return -1;
            upgrade->rolled_back = true;
            roll_back(run, &rollout, first_passed ? rollout.gpu_nodes : rollout.first, err);
            return -1;
        }
        if (run_continue(run, &finish, NULL, err))
            return -1;
    }
    upgrade->done = true;
    return run_continue(run, &recreate, rollout.gpu_nodes, err);
}

json_t *pods_holding_uuids(const struct run *run)
{
    json_t *pods = json_array();
    EACH_HOST(run_host, run) {
        for (size_t i = 0; run_host->facts && i < run_host->node.pod_count; i++) {
            const struct pod *pod = &run_host->node.pods[i];
            if (pod->gpus && !pod->is_ending && pod_uuid(run_host->facts, pod))
                json_push(pods, json_pack("{s:s, s:s, s:s, s:b}", "namespace", pod->namespace,
                                          "name", pod->name, "node", node_name(run_host->host),
                                          "has_controller", pod->has_controller));
        }
    }
    return pods;
}
