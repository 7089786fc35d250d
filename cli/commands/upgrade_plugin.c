#include "base/defaults.h"
#include "cli/invocation.h"
#include "inventory/edit.h"
#include "workflows/workflows.h"

static void print_pods(const json_t *pods, const struct options *options)
{
    struct strlist *rows = NULL;
    size_t count = 0;
    APPEND(rows, count) = list_of(LIST_OF("POD", "NODE", "RECREATE IT"));
    JSON_EACH(pod, pods)
        APPEND(rows, count) = list_of(LIST_OF(
            str_format("%s/%s", json_text(pod, "namespace"), json_text(pod, "name")),
            json_text(pod, "node"),
            json_is_true(json_at(pod, "has_controller")) ? "with --recreate-pods"
                                                         : "by hand: no controller owns it"));
    if (count > 1 && !options->json)
        printf("\nThese pods hold a GPU's UUID, and cannot start again if their machine gets other "
               "cards:\n%s",
               table_text(rows, count));
}

int command_upgrade_plugin(const struct options *options)
{
    struct error err = {0};
    struct invocation invocation;
    if (invocation_load(&invocation, options, &err))
        return invocation_end(&invocation, NULL, &err, 0);
    const char *version = options->version                     ? options->version
                          : invocation.cluster->plugin.version ? NULL
                                                               : DEFAULT_PLUGIN_VERSION;
    struct inventory_change change = {.plugin_version = version};
    if (inventory_edit_in_memory(&invocation, &change, &err) ||
        invocation_observe(&invocation, &workflow_upgrade_plugin, NULL, &err))
        return invocation_end(&invocation, NULL, &err, 0);

    struct plugin_upgrade upgrade;
    bool failed = upgrade_plugin(invocation.run, &upgrade, &err) != 0;
    run_reobserve_nodes(invocation.run);
    invocation_end_progress(&invocation);

    json_t *pods = pods_holding_uuids(invocation.run);
    json_t *fields =
        json_pack("{s:s?, s:s, s:b, s:b, s:o, s:n, s:n}", "from", upgrade.from, "to", upgrade.to,
                  "changed", upgrade.changed && upgrade.done, "rolled_back", upgrade.rolled_back,
                  "pods_holding_uuids", pods, "inventory_diff", "inventory_edit");
    if (upgrade.done) {
        if (!options->json && upgrade.changed)
            printf("The device plugin is now %s (it was %s), in %s.\n", upgrade.to,
                   str_or(upgrade.from, "unknown"), duration_text(clock_now() - invocation.began));
        else if (!options->json)
            printf("The device plugin is %s already.\n", upgrade.to);
        struct error later = {0};
        failed |= inventory_edit_on_disk(&invocation, &change, fields, failed ? &later : &err) != 0;
        print_pods(pods, options);
    }
    return invocation_end(&invocation, fields, failed ? &err : NULL, EXIT_DONE);
}
