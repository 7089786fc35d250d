#include "cluster/pod_state.h"

const char *pod_path_of(const char *namespace, const char *name)
{
    return str_format("/api/v1/namespaces/%s/pods/%s", namespace, name);
}

const char *pod_path(const json_t *pod)
{
    return pod_path_of(json_text(pod, "metadata.namespace"), json_text(pod, "metadata.name"));
}

json_t *pod_trouble(const json_t *pod)
{
    static const char *const lists[] = {"status.initContainerStatuses", "status.containerStatuses"};
    for (size_t i = 0; i < LENGTH(lists); i++) {
        JSON_EACH(status, json_at(pod, lists[i])) {
            if (json_text(status, "state.waiting.message"))
                return json_at(status, "state.waiting");
            if (json_long(status, "state.terminated.exitCode"))
                return json_at(status, "state.terminated");
        }
    }
    return NULL;
}

const char *pod_state(const json_t *pod)
{
    const json_t *cause = pod_trouble(pod);
    json_t *scheduled = json_find(json_at(pod, "status.conditions"), "type", "PodScheduled");
    if (!cause)
        cause = json_text(scheduled, "message") ? scheduled : json_at(pod, "status");
    return str_format("pod %s is %s %s %s", json_text(pod, "metadata.name"),
                      str_or(json_text(pod, "status.phase"), "Pending"),
                      str_or(json_text(cause, "reason"), ""),
                      str_or(json_text(cause, "message"), ""));
}

const char *pod_log(struct kube *kube, const json_t *pod)
{
    struct error err = {0};
    const char *log = kube_get_text(kube, str_format("%s/log?tailLines=8", pod_path(pod)), &err);
    /* One that has not started has none. */
    if (log || str_equal(json_text(pod, "status.phase"), "Pending"))
        return str_or(log, "");
    return str_format("cannot read its log: %s\n", err.message);
}
