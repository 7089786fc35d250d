#include "base/defaults.h"
#include "cli/invocation.h"
#include "inventory/edit.h"
#include "observe/observe.h"
#include "workflows/workflows.h"

static void print_pods(const struct invocation *invocation, const json_t *pods)
{
    struct text_table table = {0};
    table_add(&table, LIST_OF("POD", "NODE", "RECREATE IT"));
    JSON_EACH(pod, pods)
        table_add(&table,
                  LIST_OF(str_format("%s/%s", json_text(pod, "namespace"), json_text(pod, "name")),
                          json_text(pod, "node"),
                          json_is_true(json_at(pod, "has_controller"))
                              ? "with --recreate-pods"
                              : "by hand: no controller owns it"));
    if (json_array_size(pods))
        invocation_print(invocation,
                         "\nThese pods hold a GPU's UUID, and cannot start again if their machine "
                         "gets other GPUs:\n%s",
                         table_text(table));
}

int command_upgrade_plugin(struct invocation *invocation, struct error *err)
{
    if (invocation_load(invocation, err))
        return -1;
    const char *unless_given = invocation->cluster->plugin.version ? NULL : DEFAULT_PLUGIN_VERSION;
    struct inventory_change change = {.plugin_version =
                                          str_or(invocation->options->version, unless_given)};
    if (inventory_edit_in_memory(invocation, &change, err) ||
        invocation_observe(invocation, &workflow_upgrade_plugin, NULL, err))
        return -1;

    struct plugin_upgrade upgrade;
    int result = upgrade_plugin(invocation->run, &upgrade, err);
    run_reobserve_nodes(invocation->run);
    invocation_end_progress(invocation);

    json_t *pods = pods_holding_uuids(invocation->run);
    invocation->result =
        json_pack("{s:s?, s:s, s:b, s:b, s:o, s:n, s:n}", "from", upgrade.from, "to", upgrade.to,
                  "changed", upgrade.changed && upgrade.done, "rolled_back", upgrade.rolled_back,
                  "pods_holding_uuids", pods, "inventory_diff", "inventory_edit");
    if (!upgrade.done)
        return result;
    if (upgrade.changed)
        invocation_print(invocation, "The device plugin is now %s (it was %s), in %s.\n",
                         upgrade.to, str_or(upgrade.from, "unknown"),
                         invocation_elapsed(invocation));
    else
        invocation_print(invocation, "The device plugin is %s already.\n", upgrade.to);
    struct error later = {0};
    result |= inventory_edit_on_disk(invocation, &change, result ? &later : err);
    print_pods(invocation, pods);
    return result;
}
