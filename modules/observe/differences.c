/* Where the cluster differs from the inventory in ways that the run's own actions do not fix. */
#include "base/version.h"
#include "observe/observe.h"

static void add(json_t *all, const struct host *host, const char *message, const char *command)
{
    json_push(all, json_pack("{s:s?, s:s, s:s}", "host", host ? host->name : NULL, "message",
                             str_printable(message), "command", str_printable(command)));
}

json_t *run_differences(const struct run *run)
{
    json_t *all = json_array();
    const char *wanted = run->cluster->kubernetes.version,
               *running = run->target.kubernetes_version;
    if (wanted && !version_in(running, wanted))
        add(all, NULL,
            str_format("the cluster runs Kubernetes %s, and the inventory says %s", running,
                       wanted),
            "gkube upgrade");
    EACH_HOST(run_host, run) {
        const struct host *host = run_host->host;
        if (str_equal(run_host->skipped, SKIPPED_AS_REMOVED))
            add(all, host, "it is in the inventory, and was removed from the cluster",
                str_format("gkube %s %s", host->is_master ? "up --readmit" : "add-node",
                           host->name));
        EACH_TASK(task, run_host, run)
            JSON_EACH(one, task->predicted.differences)
                add(all, host, json_text(one, "message"), json_text(one, "command"));
    }
    JSON_EACH(node, run->options.selects_by_pattern ? NULL : run->unlisted_nodes) {
        const char *name = json_text(node, "metadata.name");
        if (!run_renamed_host(run, node))
            add(all, NULL, str_format("node %s is in the cluster, and not in the inventory", name),
                str_format("gkube remove-node %s", name));
    }
    return all;
}
