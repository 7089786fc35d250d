/* How a run left the cluster, and where its time went. */
#include "cli/render/render.h"

#include "cluster/gpu_resources.h"

static json_t *host_json(const struct run_host *run_host, const struct run *run)
{
    const struct facts *facts = run_host->facts;
    const json_t *node = run_host->node.node;
    json_t *gpus =
        json_pack("{s:s?, s:o, s:I, s:I}", "model",
                  facts && facts->driver.gpu_count ? facts->driver.gpus[0].name : NULL, "found",
                  facts ? json_integer((json_int_t)facts->pci_gpu_count) : json_null(), "offered",
                  (json_int_t)node_physical_gpus(node), "in_use",
                  (json_int_t)node_gpus_in_use(&run_host->node));
    const char *mode = node_label(node, SHARING_MARK);
    if (mode) {
        json_set(gpus, "in_use", json_null());
        json_set(gpus, "sharing",
                 json_pack("{s:s, s:o, s:o}", "mode", mode, "offered", node_allocatable(node),
                           "in_use", node_gpu_use(&run_host->node)));
    }
    return json_pack("{s:s, s:s, s:o, s:s, s:b, s:b, s:s?, s:s?, s:o, s:o}", "name",
                     run_host->host->name, "node_name", node_name(run_host->host), "roles",
                     json_pack("[s*, s*]", run_host->host->is_master ? "master" : NULL,
                               run_host->host->is_node ? "node" : NULL),
                     "status", outcome_name(run_host_outcome(run_host, run)), "maintenance",
                     run_host->host->maintenance, "ready", node_is_ready(node), "internal_address",
                     run_host->address, "driver", facts ? facts->driver.loaded : NULL, "gpus", gpus,
                     "error", json_error(run_host->error));
}

json_t *summary_json(const struct run *run)
{
    json_t *hosts = json_array();
    long gpus = 0;
    EACH_HOST(run_host, run) {
        /* Such a run has read nothing of the other hosts. */
        if (run->workflow->purpose == TO_GROW && !run_host->selected)
            continue;
        json_push(hosts, host_json(run_host, run));
        gpus += node_physical_gpus(run_host->node.node);
    }

    const struct target *target = &run->target;
    json_t *summary = json_pack("{s:I, s:o}", "gpus", (json_int_t)gpus, "hosts", hosts);
    json_put(summary, "cluster.name", target->name);
    json_put(summary, "cluster.id", target->id);
    json_put(summary, "cluster.kubernetes_version", target->kubernetes_version);
    json_put(summary, "cluster.runtime", target->runtime);
    json_set(summary, "cluster.adopted", json_boolean(target->adopted));
    json_put(summary, "api_server.external", target_external_url(target));
    json_put(summary, "api_server.internal", target_internal_url(target));
    json_put(summary, "ssh", remote_login_command(run->master->host));
    return summary;
}

static const char *gpu_text(const json_t *gpus)
{
    long found = json_long(gpus, "found"), offered = json_long(gpus, "offered");
    if (!found && !offered)
        return "-";
    const char *count =
        found > offered ? str_format("%ld of %ld", offered, found) : str_format("%ld", offered);
    const char *mode = json_text(gpus, "sharing.mode");
    return str_format("%s x %s%s", count, str_or(json_text(gpus, "model"), "GPU"),
                      mode ? str_format(" (%s)", mode) : "");
}

const char *summary_table(const json_t *summary)
{
    struct text_table table = {0};
    table_add(&table, LIST_OF("NODE", "ROLE", "READY", "GPUS", "DRIVER", "RESULT"));
    JSON_EACH(host, json_at(summary, "hosts"))
        table_add(&table,
                  LIST_OF(json_text(host, "name"),
                          strlist_join(json_to_strlist(json_at(host, "roles")), ","),
                          json_is_true(json_at(host, "ready")) ? "yes" : "no",
                          gpu_text(json_at(host, "gpus")), str_or(json_text(host, "driver"), "-"),
                          json_is_true(json_at(host, "maintenance")) ? "maintenance"
                                                                     : json_text(host, "status")));
    return table_text(table);
}

enum {
    LONGEST_LINE = 8,
    SMALLEST_SHARE = 50, /* a fiftieth of the whole */
};

json_t *chain_json(const struct run *run)
{
    json_t *links = json_array();
    for (const struct chain_link *link = run->chain; link < run->chain + run->chain_length; link++)
        json_push(links, json_pack("{s:s?, s:s, s:I}", "host", link->host ? link->host->name : NULL,
                                   "step", link->step, "duration_ms", (json_int_t)link->duration));
    return links;
}

static bool is_shown(const struct run *run, const struct chain_link *link, millis whole)
{
    size_t slower = 0;
    for (const struct chain_link *other = run->chain; other < run->chain + run->chain_length;
         other++)
        slower +=
            other->duration > link->duration || (other->duration == link->duration && other < link);
    return slower < LONGEST_LINE && link->duration * SMALLEST_SHARE >= whole;
}

const char *chain_text(const struct run *run)
{
    millis whole = 0;
    struct strlist parts = {0};
    for (size_t i = 0; i < run->chain_length; i++)
        whole += run->chain[i].duration;
    for (const struct chain_link *link = run->chain; link < run->chain + run->chain_length; link++)
        if (is_shown(run, link, whole))
            strlist_add(&parts, str_format("%s%s%s %s", link->host ? link->host->name : "",
                                           link->host ? " " : "", link->step,
                                           duration_text(link->duration)));
    return str_format("Slowest chain, %s: %s.\n", duration_text(whole), strlist_join(parts, " > "));
}
