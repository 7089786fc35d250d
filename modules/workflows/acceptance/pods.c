/* The pods of an acceptance test. They have the lowest priority, and end by themselves. */
#include "base/crypto.h"
#include "cluster/claims.h"
#include "cluster/pod_state.h"
#include "components/gpu/dra/dra.h"
#include "workflows/acceptance/acceptance.h"

#define OWN_PODS "/api/v1/namespaces/kube-system/pods?labelSelector=" TEST_LABEL "%3Dacceptance"
#define SCHEDULING_TIME SECONDS(20)

void pod_set_variable(json_t *pod, const char *name, const char *value)
{
    json_append_under(first_container(json_at(pod, "spec")), "env",
                      json_pack("{s:s, s:s}", "name", name, "value", value));
}

/* Before Kubernetes 1.36 a node with DRA gives GPUs only to claims. */
static void ask_for_gpus(json_t *spec, const struct step_context *ctx, long gpus)
{
    json_t *container = first_container(spec);
    if (!node_uses_dra(ctx->node.node) || dra_serves_limits(ctx)) {
        json_set(container, "resources.limits",
                 json_pack("{s:s}", GPU_RESOURCE, str_format("%ld", gpus)));
        return;
    }
    for (long i = 0; i < gpus; i++) {
        const char *name = str_format("gpu-%ld", i);
        json_append_under(
            spec, "resourceClaims",
            json_pack("{s:s, s:s}", "name", name, "resourceClaimTemplateName", TEST_CLAIM));
        json_append_under(json_object_at(container, "resources"), "claims",
                          json_pack("{s:s}", "name", name));
    }
}

json_t *acceptance_pod(const struct run *run, const struct run_host *run_host, const char *image,
                       const char *script, const json_t *variables, long gpus)
{
    /* The kubelet would expand $(NAME) in a command, and make $ of $$. */
    const char *text = str_replace(template_script(script, variables), "$", "$$");
    json_t *values =
        json_pack("{s:s, s:s, s:s, s:s, s:[s, s, s], s:n, s:n}", "name",
                  str_format("gkube-acceptance-%s", random_text(8)), "test", "acceptance", "node",
                  node_name(run_host->host), "image", mirror_image(run->cluster, image), "command",
                  "sh", "-c", text, "env", "resources");
    json_t *pod = json_array_get(template_objects("manifests/test-pod.yaml", values), 0),
           *spec = json_at(pod, "spec");
    struct step_context ctx = host_context(run, run_host);
    if (gpus)
        ask_for_gpus(spec, &ctx, gpus);
    else
        pod_set_variable(pod, "NVIDIA_VISIBLE_DEVICES", "void");
    /* A pod's own has 64 MiB, too little for NCCL. */
    json_set(spec, "volumes",
             json_pack("[{s:s, s:{s:s}}]", "name", "shm", "emptyDir", "medium", "Memory"));
    json_set(first_container(spec), "volumeMounts",
             json_pack("[{s:s, s:s}]", "name", "shm", "mountPath", "/dev/shm"));
    return pod;
}

static void keep_pod(const json_t *pod, void *pods)
{
    json_set_member(pods, json_text(pod, "metadata.name"), json_deep_copy(pod));
}

/* A pod on a dead node never goes, and holds nothing. */
int acceptance_remove_pods(struct run *run, struct error *err)
{
    if (kube_delete(run->kube, OWN_PODS, err))
        return -1;
    for (millis deadline = clock_now() + SECONDS(30);
         clock_now() < deadline && !interrupt_requested(); clock_sleep(250)) {
        SCRATCH(scratch);
        json_t *pods = json_object();
        if (kube_list(run->kube, OWN_PODS, keep_pod, pods, err))
            return -1;
        if (!json_object_size(pods))
            break;
    }
    return 0;
}

static enum group_end end_of(const json_t *pod, millis age)
{
    const char *phase = json_text(pod, "status.phase"), *reason = json_text(pod, "status.reason"),
               *trouble = json_text(pod_trouble(pod), "reason");
    const json_t *conditions = json_at(pod, "status.conditions");
    if (str_equal(phase, "Succeeded"))
        return GROUP_SUCCEEDED;
    if (str_equal(reason, "DeadlineExceeded"))
        return GROUP_HUNG;
    if (!pod || reason || json_find(conditions, "reason", "PreemptionByScheduler") ||
        (json_find(conditions, "reason", "Unschedulable") && age > SCHEDULING_TIME))
        return GROUP_DISPLACED;
    return str_equal(phase, "Failed") || str_equal(trouble, "ImagePullBackOff") ||
                   str_starts(trouble, "CreateContainer")
               ? GROUP_FAILED
               : GROUP_RUNS;
}

static const json_t *live_pod(const json_t *live, const struct pod_group *group, size_t index)
{
    return json_object_get(live, json_text(json_array_get(group->pods, index), "metadata.name"));
}

/* The others fail when one gives way to a job, so that counts first. */
static void observe_group(struct pod_group *group, const json_t *live, millis age)
{
    size_t count = group->has_started ? json_array_size(group->pods) : 1, succeeded = 0;
    for (size_t i = 0; i < count; i++) {
        enum group_end end = end_of(live_pod(live, group, i), age);
        succeeded += end == GROUP_SUCCEEDED;
        if (end > MAX(group->end, GROUP_SUCCEEDED)) {
            group->end = end;
            group->cause = i;
        }
    }
    if (succeeded == json_array_size(group->pods))
        group->end = GROUP_SUCCEEDED;
}

static int start_others(struct kube *kube, struct pod_group *group, const char *address,
                        struct error *err)
{
    group->has_started = true;
    for (size_t i = 1; i < json_array_size(group->pods); i++) {
        json_t *pod = json_deep_copy(json_array_get(group->pods, i));
        pod_set_variable(pod, "MASTER_ADDR", address);
        if (kube_apply(kube, pod, err))
            return -1;
    }
    return 0;
}

static int poll_groups(struct run *run, struct pod_group *groups, size_t count, millis age,
                       bool is_late, size_t *running, struct error *err)
{
    SCRATCH(scratch);
    json_t *live = json_object();
    if (kube_list(run->kube, OWN_PODS, keep_pod, live, err))
        return -1;
    *running = 0;
    for (struct pod_group *group = groups; group < groups + count; group++) {
        if (group->end)
            continue;
        observe_group(group, live, age);
        const char *address = json_text(live_pod(live, group, 0), "status.podIP");
        if (!group->end && !group->has_started && address &&
            start_others(run->kube, group, address, err))
            return -1;
        group->end = !group->end && is_late ? GROUP_HUNG : group->end;
        *running += !group->end;
        if (!group->end)
            continue;
        const json_t *pod = live_pod(live, group, group->cause);
        const char *log =
            pod ? kube_get_text(run->kube, str_format("%s/log?tailLines=5000", pod_path(pod)),
                                &(struct error){0})
                : NULL;
        struct arena *own = arena_use(scratch.outer);
        group->log = str_copy(str_printable(str_or(log, "")));
        group->state = pod ? pod_state(pod) : "its pod was deleted";
        arena_use(own);
    }
    return 0;
}

static int run_groups(struct run *run, struct pod_group *groups, size_t count, millis limit,
                      struct error *err)
{
    for (struct pod_group *group = groups; group < groups + count; group++) {
        JSON_EACH(pod, group->pods)
            json_set(pod, "spec.activeDeadlineSeconds", json_integer(limit / 1000));
        if (kube_apply(run->kube, json_array_get(group->pods, 0), err))
            return -1;
    }
    millis began = clock_now();
    for (size_t running = count; running;) {
        clock_sleep(SECONDS(1));
        millis age = clock_now() - began;
        if (deadline_check(run->options.deadline, "the test pods", err) ||
            poll_groups(run, groups, count, age, age > limit, &running, err))
            return -1;
    }
    return 0;
}

int pod_groups_run(struct run *run, struct pod_group *groups, size_t count, millis limit,
                   struct error *err)
{
    if (!count)
        return 0;
    int result = run_groups(run, groups, count, limit, err);
    return acceptance_remove_pods(run, result ? &(struct error){0} : err) ? -1 : result;
}

const char *group_trouble(const struct pod_group *group)
{
    if (group->end == GROUP_DISPLACED)
        return str_format("the test gave way to a job, or found no room: %s", group->state);
    const char *lines = str_trim(str_last_lines(group->log, 3));
    return str_format("%s: %s", group->end == GROUP_HUNG ? "it did not end in time" : "it failed",
                      str_or(lines, group->state));
}
