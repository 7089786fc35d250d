/* Pods that a GPU's path depends on, or that use one, and that do not run as they should. */
#include "cluster/pod_state.h"
#include "components/gpu/dra/dra.h"
#include "components/gpu/sharing/allocatable.h"
#include "diagnosis/diagnosis.h"

enum {
    /* A pod may take this long to start before it is reported. */
    STARTING = MINUTES(2),
    MOST_EXPLAINED = 50,
};

struct pod_scan {
    struct run *run;
    json_t *pods;
};

static const char *role_of(const json_t *pod)
{
    const json_t *labels = json_at(pod, "metadata.labels");
    const char *namespace = json_text(pod, "metadata.namespace"),
               *name = json_member(labels, "name");
    if (json_member(labels, TEST_LABEL))
        return NULL;
    if (plugin_container(json_at(pod, "spec")) || str_equal(name, GPUSHARE_PLUGIN) ||
        str_equal(name, DRA_DRIVER))
        return ROLE_PLUGIN;
    if (pod_gpu_limits(json_at(pod, "spec")) || json_at(pod, "spec.resourceClaims"))
        return ROLE_GPU_USER;
    if (!strlist_has(str_words("kube-system kube-flannel calico-system tigera-operator"),
                     namespace))
        return NULL;
    if (str_equal(json_member(labels, "tier"), "control-plane"))
        return ROLE_CONTROL_PLANE;
    return str_equal(name, GPUSHARE_EXTENDER) ? ROLE_EXTENDER : ROLE_SYSTEM;
}

/* A job that fails by itself, or waits for a free GPU, is no fault of the cluster's. */
static bool is_denied_its_gpu(const json_t *pod)
{
    JSON_EACH(status, json_at(pod, "status.containerStatuses")) {
        const char *state =
            str_format("%s %s %s", str_or(json_text(status, "state.waiting.message"), ""),
                       str_or(json_text(status, "state.terminated.message"), ""),
                       json_at(status, "state.waiting")
                           ? str_or(json_text(status, "lastState.terminated.message"), "")
                           : "");
        if (str_contains(state, "nvidia-container") || str_contains(state, "CDI") ||
            str_contains(state, "no-gpu-has"))
            return true;
    }
    return str_contains(pod_state(pod), "with extender");
}

static bool is_unhealthy(const struct run *run, const json_t *pod, const char *role)
{
    const char *phase = json_text(pod, "status.phase"), *state = pod_state(pod);
    json_t *ready = ready_condition(pod);
    if (!role || str_equal(json_text(ready, "status"), "True") || str_equal(phase, "Succeeded") ||
        json_at(pod, "metadata.deletionTimestamp"))
        return false;
    if (str_equal(role, ROLE_GPU_USER))
        return is_denied_its_gpu(pod);
    const char *since = str_or(json_text(ready, "lastTransitionTime"),
                               json_text(pod, "metadata.creationTimestamp"));
    return !str_equal(phase, "Failed") &&
           (str_contains(state, "BackOff") || str_contains(state, "ErrImage") ||
            clock_since(since) > STARTING - SECONDS(run->target.master_clock_offset));
}

static void visit(const json_t *pod, void *context)
{
    struct pod_scan *scan = context;
    SCRATCH(scratch);
    bool is_kept = is_unhealthy(scan->run, pod, role_of(pod));
    arena_use(scratch.outer);
    if (is_kept)
        json_push(scan->pods, json_deep_copy(pod));
}

/* Why a sandbox cannot be made is only in events. Users' own logs are not gkube's to read. */
static const char *evidence_for(struct kube *kube, const json_t *pod, const char *role)
{
    json_t *events = NULL;
    struct error err = {0};
    kube_get(
        kube,
        str_format("/api/v1/namespaces/%s/events?fieldSelector=type=Warning,involvedObject.uid=%s",
                   json_text(pod, "metadata.namespace"), json_text(pod, "metadata.uid")),
        &events, &err);
    json_t *items = json_at(events, "items");
    const char *warning = json_text(json_array_get(items, json_array_size(items) - 1), "message");
    if (err.code)
        warning = str_format("cannot read its events: %s", err.message);
    return str_format("%s%s%s%s", str_equal(role, ROLE_GPU_USER) ? "" : pod_log(kube, pod),
                      str_or(warning, ""), warning ? "\n" : "", pod_state(pod));
}

json_t *list_unhealthy_pods(struct run *run, struct error *err)
{
    struct pod_scan scan = {run, json_array()};
    json_t *by_node = json_object();
    if (kube_list(run->kube, "/api/v1/pods?fieldSelector=status.phase!=Succeeded", visit, &scan,
                  err)) {
        error_prefix(err, "cannot tell whether pods run");
        return NULL;
    }
    JSON_EACH(pod, scan.pods) {
        const char *node = str_or(json_text(pod, "spec.nodeName"), ""), *role = role_of(pod);
        const char *evidence =
            pod_at < MOST_EXPLAINED ? evidence_for(run->kube, pod, role) : pod_state(pod);
        json_append_under(by_node, node,
                          json_pack("{s:s, s:s, s:s}", "name",
                                    str_format("%s/%s", json_text(pod, "metadata.namespace"),
                                               json_text(pod, "metadata.name")),
                                    "role", role, "evidence", str_printable(evidence)));
    }
    return by_node;
}
