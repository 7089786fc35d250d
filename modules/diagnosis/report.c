/* The support archive. It has pods' states only: their commands and variables may be secret. */
#include "base/secret.h"
#include "cluster/pod_state.h"
#include "diagnosis/diagnosis.h"
#include "inventory/inventory.h"

static void add_pod(const json_t *pod, void *text)
{
    strbuf_addf(text, "%s\t%s\t%s\n", str_or(json_text(pod, "spec.nodeName"), "-"),
                json_text(pod, "metadata.namespace"), pod_state(pod));
}

static void add_event(const json_t *event, void *text)
{
    strbuf_addf(text, "%s\t%s\t%s\n", str_or(json_text(event, "lastTimestamp"), "-"),
                str_or(json_text(event, "involvedObject.name"), "-"),
                str_or(json_text(event, "message"), ""));
}

static const char *listing(struct run *run, const char *path, kube_visitor *add)
{
    struct strbuf text = {0};
    struct error err = {0};
    if (!run->objects)
        return "The API server does not answer.\n";
    if (kube_list(run->kube, path, add, &text, &err))
        strbuf_addf(&text, "%s\n", err.message);
    return strbuf_text(&text);
}

static void add_file(json_t *files, const char *name, const char *text)
{
    json_set_member(files, name, json_string(str_printable(secret_mask(text))));
}

json_t *doctor_report(struct run *run)
{
    json_t *files = json_object();
    add_file(files, "inventory.json", json_pretty(inventory_describe(run->cluster)));
    add_file(files, "pods.txt", listing(run, "/api/v1/pods", add_pod));
    add_file(files, "warnings.txt",
             listing(run, "/api/v1/events?fieldSelector=type=Warning", add_event));
    EACH_HOST(run_host, run) {
        const json_t *node = run_host->node.node;
        if (run_host->probe_output)
            add_file(files, str_format("hosts/%s.txt", run_host->host->name),
                     run_host->probe_output);
        if (node)
            add_file(files, str_format("nodes/%s.json", run_host->host->name),
                     json_pretty(json_pack(
                         "{s:O?, s:O?, s:O?}", "labels", json_at(node, "metadata.labels"), "spec",
                         json_at(node, "spec"), "status", json_at(node, "status"))));
    }
    return files;
}
