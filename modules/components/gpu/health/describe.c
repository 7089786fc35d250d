/* Verdicts as sentences and as JSON. */
#include <stdlib.h>
#include <string.h>

#include "components/gpu/health/health.h"
#include "components/gpu/plugin/plugin.h"
#include "components/rdma/rdma.h"

enum {
    LONGEST_SILENCE = 120 /* seconds; the watcher looks every 10 */
};

const char *gpu_title(const struct gpu_health *gpu)
{
    if (!gpu->pci)
        return "the host";
    return str_format("%s (%sPCI %s)", gpu->index < 0 ? "a GPU" : str_format("GPU %ld", gpu->index),
                      gpu->serial ? str_format("serial %s, ", gpu->serial) : "", gpu->pci);
}

/* Its own, and those of its MIG devices, which `nvidia-smi -L` prints below it. */
static struct strlist uuids_of(const struct facts *facts, const char *own)
{
    struct strlist uuids = list_of(LIST_OF(own)), lines = facts_found(facts, "mig-list");
    bool is_below = false;
    STRLIST_EACH(line, lines) {
        const char *uuid = strstr(line, "MIG-");
        if (str_starts(line, "GPU "))
            is_below = own && str_contains(line, own);
        else if (is_below && uuid)
            strlist_add(&uuids, str_copy_bytes(uuid, strcspn(uuid, ")")));
    }
    return uuids;
}

/* With a device plugin, only the kubelet's checkpoint says which devices a pod got. */
static struct strlist pods_on(const struct step_context *ctx, const struct gpu_health *gpu)
{
    json_t *checkpoint =
        json_loads(str_or(facts_text(ctx->facts, DEVICE_CHECKPOINT), "{}"), 0, NULL);
    struct strlist uuids = uuids_of(ctx->facts, gpu->uuid), names = {0};
    for (size_t i = 0; i < ctx->node.pod_count; i++)
        if (strlist_has(ctx->node.pods[i].claimed_gpus, gpu->uuid))
            strlist_add(&names, pod_name(&ctx->node.pods[i]));
    JSON_EACH(entry, json_at(checkpoint, "Data.PodDeviceEntries")) {
        const char *devices = json_dumps(json_at(entry, "DeviceIDs"), JSON_COMPACT);
        bool holds = false;
        STRLIST_EACH(uuid, uuids)
            holds |= str_contains(devices, uuid);
        for (size_t i = 0; holds && i < ctx->node.pod_count; i++)
            if (str_equal(ctx->node.pods[i].uid, json_text(entry, "PodUID")))
                strlist_add_once(&names, pod_name(&ctx->node.pods[i]));
    }
    return names;
}

const char *fault_text(const struct step_context *ctx, const struct gpu_health *gpu)
{
    struct strlist pods = pods_on(ctx, gpu);
    return str_format("%s%s%s%s", gpu->pci ? gpu_title(gpu) : "", gpu->pci ? ": " : "",
                      gpu->faults[0].message,
                      pods.count ? str_format("; in use by %s", strlist_summary(pods, 3)) : "");
}

const char *advice_for(const struct step_context *ctx, const struct gpu_health *gpu)
{
    const char *name = ctx->host->name;
    switch (gpu->verdict) {
    case VERDICT_RESET:
        return str_format("`gkube repair %s` resets the GPU", name);
    case VERDICT_REBOOT:
        return str_format("`gkube repair %s` reboots the node", name);
    case VERDICT_REPLACE:
        return str_format(
            "%ssend the vendor the report that `gkube repair %s` writes%s",
            gpu->fields || gpu->keeps_failing ? "" : "try a power cycle; ", name,
            gpu->uuid ? str_format(". To work on without it, give the host `gpu: {exclude: [%s]}`",
                                   gpu->uuid)
                      : "");
    case VERDICT_UNKNOWN:
        return "`gkube doctor` says why";
    default:
        return "`gkube health` lists every GPU; the node keeps taking work";
    }
}

const char *watcher_problem(const struct step_context *ctx)
{
    if (!on_gpu_hosts(ctx) || !facts_in_cluster(ctx->facts) || probed(ctx, "nvsentinel"))
        return NULL;
    if (!facts_service(ctx->facts, WATCHER).active)
        return "nothing watches the GPUs between runs, because " WATCHER " is not running";
    if (strtol(str_or(probed(ctx, "watcher-age"), "0"), NULL, 10) > LONGEST_SILENCE)
        return WATCHER " has stopped reading the GPUs";
    /* It tries again every 10 s, and an API that is down is reported as such. */
    const char *problem = ctx->api_answers ? probed(ctx, "watcher-problem") : NULL;
    return problem ? str_format(WATCHER " cannot report: %s", str_lines(problem).items[0]) : NULL;
}

static json_t *reasons_of(const struct gpu_health *gpu, json_t *evidence)
{
    json_t *reasons = json_array();
    for (size_t i = 0; i < gpu->fault_count; i++) {
        json_push(reasons, json_string(gpu->faults[i].message));
        if (gpu->faults[i].evidence)
            json_push(evidence, json_string(gpu->faults[i].evidence));
    }
    return reasons;
}

static json_t *describe_gpu(const struct step_context *ctx, const struct gpu_health *gpu)
{
    json_t *evidence = json_array();
    return json_pack("{s:o?, s:s?, s:s?, s:s?, s:s?, s:s, s:o, s:o, s:o}", "index",
                     gpu->index < 0 ? NULL : json_integer(gpu->index), "uuid", gpu->uuid, "serial",
                     gpu->serial, "pci", gpu->pci, "model", gpu->model, "verdict",
                     verdict_name(gpu->verdict), "reasons", reasons_of(gpu, evidence), "evidence",
                     evidence, "pods", json_from_strlist(pods_on(ctx, gpu)));
}

static void add_reason(struct gpu_health *host, enum verdict verdict, const char *message)
{
    if (message)
        add_fault(host, (struct fault){verdict, .message = message});
}

/* What is wrong with the node, although no GPU says so. Returns what to do about it. */
static const char *add_node_reasons(const struct step_context *ctx, struct gpu_health *host)
{
    const json_t *node = ctx->node.node;
    const char *mark = api_annotation(node, QUARANTINE_MARK), *unwatched = watcher_problem(ctx);
    const char *state = !ctx->api_answers     ? "the API server could not be read"
                        : !node               ? "the host is not in the cluster"
                        : node_is_ready(node) ? NULL
                                              : "the Node is not Ready";
    const json_t *condition = json_find(json_at(node, "status.conditions"), "type", "GPUUnhealthy");
    add_reason(host, VERDICT_UNKNOWN, state);
    add_reason(host, VERDICT_WARNING, unwatched);
    if (str_equal(json_text(condition, "reason"), "QuarantineLimitReached"))
        add_reason(host, VERDICT_WARNING,
                   "the node still takes work, because `health.max_quarantined` is reached");
    if (mark && host->verdict < VERDICT_RESET)
        add_reason(host, VERDICT_WARNING, str_format("quarantined for %s", str_printable(mark)));
    return state  ? "`gkube doctor` says why"
           : mark ? str_format("`gkube repair %s` verifies it, and uncordons it", ctx->host->name)
           : unwatched ? RUN_UP
                       : NULL;
}

static const char *add_rdma_reasons(const struct step_context *ctx, struct gpu_health *host)
{
    struct strlist ports = rdma_port_problems(ctx), gpudirect = gpudirect_problems(ctx);
    STRLIST_EACH(problem, ports)
        add_reason(host, VERDICT_WARNING, problem);
    STRLIST_EACH(problem, gpudirect)
        add_reason(host, VERDICT_WARNING, problem);
    return ports.count + gpudirect.count ? "`gkube doctor` says what to do" : NULL;
}

json_t *health_describe(const struct step_context *ctx, const char *unread)
{
    struct node_health *health = unread ? NEW(struct node_health) : assess_health(ctx);
    struct gpu_health host = health->host;
    const struct gpu_health *worst = unread ? &host : health->worst;
    json_t *gpus = json_array(), *evidence = json_array();
    for (const struct gpu_health *gpu = health->gpus; gpu < health->gpus + health->gpu_count;
         gpu++) {
        json_push(gpus, describe_gpu(ctx, gpu));
        if (gpu->verdict)
            add_reason(&host, gpu->verdict, fault_text(ctx, gpu));
    }
    add_reason(&host, VERDICT_UNKNOWN, unread);
    const char *advice = unread ? NULL : add_node_reasons(ctx, &host);
    advice = unread ? NULL : str_or(advice, add_rdma_reasons(ctx, &host));
    const char *age = unread ? NULL : probed(ctx, "watcher-age");
    if (worst->verdict > VERDICT_WARNING)
        advice = advice_for(ctx, worst);
    return json_pack(
        "{s:s, s:s, s:b, s:o, s:o, s:s?, s:s?, s:s?, s:o, s:o?}", "name", ctx->host->name,
        "verdict", verdict_name(host.verdict), "quarantined",
        api_annotation(ctx->node.node, QUARANTINE_MARK) != NULL, "reasons",
        reasons_of(&host, evidence), "evidence", evidence, "advice", advice, "watched_by",
        !unread && probed(ctx, "nvsentinel") ? "nvsentinel"
        : age                                ? "gkube"
                                             : NULL,
        "watched_at", age ? clock_timestamp(-SECONDS(strtol(age, NULL, 10) % INT32_MAX)) : NULL,
        "gpus", gpus, "rdma", unread ? NULL : rdma_describe(ctx));
}
