/* Test pods, and waiting for other pods. */
#include "base/retry.h"
#include "cluster/pod_state.h"
#include "engine/internal.h"

/* A scheduler extender that has just started may reject a few pods. */
enum {
    EXTENDER_ATTEMPTS = 4
};

#define SCHEDULING_TIMEOUT SECONDS(20)

static void keep_pod(const json_t *pod, void *pods)
{
    json_push(pods, json_deep_copy(pod));
}

static int list_pods(struct job *job, const struct action *action, json_t *pods, struct error *err)
{
    const char *place = action->anywhere ? ""
                                         : str_format("fieldSelector=spec.nodeName=%s&",
                                                      node_name(job->run_host->host));
    return kube_list(job->run->kube,
                     str_format("/api/v1/pods?%slabelSelector=%s", place, action->pod_selector),
                     keep_pod, pods, err);
}

const char *pods_explain(struct job *job, const struct action *action)
{
    struct strbuf text = {0};
    struct error err = {0};
    json_t *pods = json_array();
    if (list_pods(job, action, pods, &err))
        return str_format("cannot list the pods with %s: %s", action->pod_selector, err.message);
    JSON_EACH(pod, pods)
        strbuf_addf(&text, "%s%s\n", pod_log(job->run->kube, pod), pod_state(pod));
    return text.data ? text.data
                     : str_format("no pod with %s runs%s", action->pod_selector,
                                  action->anywhere ? "" : " on the node");
}

/* An extender that fails is the scheduler's error. */
static bool is_unschedulable(const json_t *pod)
{
    json_t *conditions = json_at(pod, "status.conditions");
    return json_find(conditions, "reason", "Unschedulable") ||
           json_find(conditions, "reason", "SchedulerError");
}

int pod_wait_until_ready(struct job *job, const struct action *action, millis deadline,
                         struct error *err)
{
    for (millis began = clock_now();; clock_sleep(250)) {
        SCRATCH(scratch);
        json_t *pods = json_array();
        if (list_pods(job, action, pods, err))
            return -1;
        int result = deadline_check(deadline, action->awaited, err);
        JSON_EACH(pod, pods) {
            json_t *ready = ready_condition(pod);
            if (json_at(pod, "metadata.deletionTimestamp"))
                continue;
            if (str_equal(json_text(ready, "status"), "True"))
                return 0;
            if (str_ends(json_text(pod_trouble(pod), "reason"), "BackOff"))
                result = fail(err, ERROR_CHECK, "pod %s does not start",
                              json_text(pod, "metadata.name"));
            if (action->anywhere && is_unschedulable(pod) &&
                clock_now() > began + SCHEDULING_TIMEOUT)
                result = fail(err, ERROR_BUSY, "%s", pod_state(pod));
        }
        if (result) {
            error_set_detail(err, pods_explain(job, action));
            return -1;
        }
    }
}

int pods_wait_until_gone(struct job *job, const struct action *action, millis deadline,
                         struct error *err)
{
    for (struct retry retry = {deadline, .pause = 250};;) {
        SCRATCH(scratch);
        json_t *pods = json_array();
        if (list_pods(job, action, pods, err))
            return -1;
        if (!json_array_size(pods))
            return 0;
        if (retry_wait(&retry, action->awaited, err)) {
            error_set_detail(err, pod_state(json_array_get(pods, 0)));
            return -1;
        }
    }
}

static bool has_finished_or_is_stuck(const json_t *pod, const void *unused)
{
    (void)unused;
    const char *phase = json_text(pod, "status.phase"),
               *reason = json_text(pod_trouble(pod), "reason");
    return !pod || str_equal(phase, "Succeeded") || str_equal(phase, "Failed") ||
           is_unschedulable(pod) || str_equal(reason, "ImagePullBackOff") ||
           str_starts(reason, "CreateContainer");
}

static int check_test_pod(struct job *job, const struct action *action, const json_t *pod,
                          struct error *err)
{
    /* Another pod took the last device, or the node has just restarted: a retry tells which. */
    if (!pod || is_unschedulable(pod) || json_text(pod, "status.reason")) {
        bool is_broken = job->attempts > EXTENDER_ATTEMPTS &&
                         json_find(json_at(pod, "status.conditions"), "reason", "SchedulerError");
        error_set(err, is_broken ? ERROR_CHECK : ERROR_CONFLICT,
                  "the test pod could not be scheduled on the node");
        error_set_detail(err, pod ? pod_state(pod) : "it was deleted");
        return fail_hint(err,
                         "fix what keeps pods off the node, which `kubectl describe node %s` shows",
                         node_name(job->run_host->host));
    }

    bool succeeded = str_equal(json_text(pod, "status.phase"), "Succeeded");
    const char *log = succeeded
                          ? kube_get_text(job->run->kube, str_format("%s/log", pod_path(pod)), err)
                          : pod_log(job->run->kube, pod);
    if (!log) {
        error_prefix(err, "cannot read the test pod's log");
        return fail_hint(err, "the control-plane node must reach this node's port 10250");
    }
    run_emit(job->run, (struct event){EVENT_OUTPUT, job->run_host->host, job->task->step->name,
                                      .detail = log});
    if (succeeded && str_contains(log, action->expected))
        return 0;
    error_set(err, ERROR_CHECK, "could not %s", action->summary);
    error_set_detail(err, str_format("%s%s", log, pod_state(pod)));
    return -1;
}

/* A test pod of a run that was killed may still hold a device. */
static int remove_leftovers(struct job *job, const json_t *pod, struct error *err)
{
    const char *test = json_member(json_at(pod, "metadata.labels"), TEST_LABEL);
    json_t *leftovers = json_array();
    if (list_pods(job, &(struct action){.pod_selector = str_format(TEST_LABEL "=%s", test)},
                  leftovers, err))
        return -1;
    const char *abandoned_before =
        clock_timestamp(SECONDS(job->run->target.master_clock_offset) - MINUTES(15));
    JSON_EACH(leftover, leftovers)
        if (str_equal(json_text(leftover, "metadata.namespace"),
                      json_text(pod, "metadata.namespace")) &&
            strcmp(str_or(json_text(leftover, "metadata.creationTimestamp"), ""),
                   abandoned_before) < 0 &&
            kube_delete(job->run->kube, pod_path(leftover), err))
            return -1;
    return 0;
}

int test_pod_run(struct job *job, const struct action *action, struct error *err)
{
    struct kube *kube = job->run->kube;
    if (remove_leftovers(job, action->object, err) || kube_apply(kube, action->object, err))
        return -1;

    json_t *pod = NULL;
    struct kube_wait wait = {pod_path(action->object), "the test pod to finish",
                             has_finished_or_is_stuck, NULL,
                             run_deadline(job->run, action->timeout)};
    int result = kube_wait(kube, &wait, &pod, err);
    if (result == 0)
        result = check_test_pod(job, action, pod, err);
    else if (pod)
        error_set_detail(err, pod_state(pod));

    struct error later = {0};
    if (kube_delete(kube, wait.path, result ? &later : err))
        return -1;
    return result;
}
