/* Which pods a kubelet would reject when it starts again. */
#include "tests/unit/components/context.h"

#include "cluster/admission.h"

#define NODE                                                                          \
    "{metadata: {name: n1, labels: {team: nlp, racks: '7'}}, status: {"               \
    "capacity: {cpu: '8', memory: 24Gi, ephemeral-storage: 100Gi, pods: '110'},"      \
    "allocatable: {cpu: '8', memory: 24476Mi, ephemeral-storage: 90Gi, pods: '110', " \
    "nvidia.com/gpu: '2'}}}"
#define ASKS(requests) "containers: [{name: c, resources: {requests: {" requests "}}}]"
#define GPUS(count) "containers: [{name: c, resources: {limits: {nvidia.com/gpu: '" count "'}}}]"
#define REQUIRES(terms)                                                          \
    "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: " \
    "{nodeSelectorTerms: [" terms "]}}}"
#define LABEL(key, operator, values) \
    "{matchExpressions: [{key: " key ", operator: " operator", values: [" values "]}]}"

static struct step_context *node_with(const char *facts)
{
    struct step_context *ctx =
        worker_context("", with_file(str_format(JOINED RUNNING("kubelet") "%s", facts),
                                     KUBELET_CONFIG, "port: 10250"));
    ctx->node.node = tree_of(NODE);
    return ctx;
}

static void add_pod(struct step_context *ctx, const char *name, int day, const char *spec,
                    const char *state)
{
    node_facts_add_pod(
        &ctx->node,
        tree_of(str_format("{metadata: {namespace: ml, name: %s, creationTimestamp: "
                           "'2027-01-0%dT00:00:00Z'}, spec: {%s},"
                           " status: {containerStatuses: [{name: c, state: {%s: {}}}]}}",
                           name, day, spec, state)));
}

static const char *harmed_in(const struct step_context *ctx, const char *config)
{
    struct plan plan = {.ctx = ctx};
    if (config)
        plan_file(&plan, (struct file_change){KUBELET_CONFIG, config, .pending = "kubelet"});
    const struct action *restart =
        plan_service(&plan, (struct service_state){"kubelet", .restart = true});
    assert_int_equal(restart->effects, restart->harmed.count ? EFFECT_HARM_NAMED : 0);
    return strlist_join(restart->harmed, ", ");
}

static const char *harmed(const char *spec, const char *config)
{
    struct step_context *ctx = node_with("");
    add_pod(ctx, "job", 1, spec, "running");
    return harmed_in(ctx, config);
}

TEST(a_pod_that_no_longer_fits_the_allocatable_resources_is_rejected)
{
    assert_string_equal(harmed(ASKS("memory: 16Gi"), "systemReserved: {memory: 10Gi}"),
                        "pod ml/job (too little memory is allocatable)");
    assert_string_equal(harmed(ASKS("memory: 16Gi"), "systemReserved: {memory: 7Gi}"), "");
    assert_contains(harmed(ASKS("memory: 16Gi"),
                           "{kubeReserved: {memory: 4Gi}, evictionHard: {memory.available: 20%}}"),
                    "memory");
    assert_contains(harmed(ASKS("cpu: 6500m"), "reservedSystemCPUs: 0-1"), "cpu");
    assert_string_equal(harmed(ASKS("cpu: '6'"), "kubeReserved: {cpu: 2}"), "");
    assert_contains(
        harmed(ASKS("ephemeral-storage: 85Gi"), "systemReserved: {ephemeral-storage: 6e9}"),
        "ephemeral-storage");
    assert_contains(harmed("initContainers: [{resources: {requests: {memory: 20Gi}}}]",
                           "systemReserved: {memory: 5Gi}"),
                    "memory");
}

TEST(the_oldest_and_the_critical_pods_are_admitted_first)
{
    struct step_context *ctx = node_with("");
    add_pod(ctx, "young", 2, "", "running");
    add_pod(ctx, "old", 1, "", "running");
    add_pod(ctx, "critical", 3, "priority: 2000001000", "running");
    assert_string_equal(harmed_in(ctx, "maxPods: 2"), "pod ml/young (the node allows fewer pods)");
    assert_string_equal(harmed_in(ctx, "maxPods: 3"), "");
}

TEST(an_edit_that_the_kubelet_has_not_read_yet_counts)
{
    struct step_context *ctx = node_with("");
    add_pod(ctx, "job", 1, ASKS("memory: 16Gi"), "running");
    context_set_file(ctx, KUBELET_CONFIG, "systemReserved: {memory: 10Gi}");
    assert_contains(harmed_in(ctx, NULL), "memory");
}

TEST(a_pod_that_the_labels_no_longer_match_is_rejected_by_any_restart)
{
    assert_contains(harmed("nodeSelector: {team: vision}", NULL), "labels no longer match");
    assert_string_equal(harmed("nodeSelector: {team: nlp}", NULL), "");
    assert_contains(harmed(REQUIRES(LABEL("team", "NotIn", "nlp")), NULL), "labels");
    assert_contains(
        harmed(REQUIRES(LABEL("zone", "Exists", "") "," LABEL("racks", "Gt", "'7'")), NULL),
        "labels");
    assert_string_equal(
        harmed(REQUIRES(LABEL("team", "In", "a") "," LABEL("racks", "Lt", "'8'")), NULL), "");
    assert_string_equal(
        harmed(REQUIRES("{matchFields: [{key: metadata.name, operator: In, values: [n1]}]}"), NULL),
        "");
}

TEST(a_change_of_policy_may_stop_any_pod)
{
    assert_string_equal(harmed("", "topologyManagerPolicy: single-numa-node"),
                        "pod ml/job (topologyManagerPolicy changes)");
    assert_contains(harmed("", "cpuManagerPolicy: static"), "cpuManagerPolicy");
    assert_string_equal(harmed("", "{cpuManagerPolicy: none, containerLogMaxFiles: 9}"), "");
    assert_contains(harmed("", "evictionHard: {nodefs.available: 30%}"),
                    "evictionHard gets stricter");
    assert_string_equal(harmed("", "evictionHard: {nodefs.available: 5%, memory.available: 1Gi}"),
                        "");
    assert_contains(harmed("securityContext: {sysctls: [{name: net.core.somaxconn}]}",
                           "allowedUnsafeSysctls: [kernel.msg*]"),
                    "Sysctls");
}

TEST(memory_that_is_in_use_counts_although_no_pod_asked_for_it)
{
    struct step_context *ctx = node_with("found memory-used 20971520\n");
    add_pod(ctx, "job", 1, "", "running");
    assert_contains(harmed_in(ctx, "systemReserved: {memory: 10Gi}"), "than is in use");
    assert_string_equal(harmed_in(ctx, "systemReserved: {memory: 1Gi}"), "");
}

TEST(a_gpu_pod_is_safe_only_while_it_runs_and_its_gpus_are_there)
{
    assert_string_equal(harmed(GPUS("2"), NULL), "");
    assert_contains(harmed(GPUS("3"), NULL), "lost a GPU");
    struct step_context *ctx = node_with("");
    add_pod(ctx, "job", 1, GPUS("1"), "waiting");
    assert_contains(harmed_in(ctx, NULL), "is not running");
}

TEST(pods_that_cannot_be_listed_are_not_taken_to_be_safe_from_new_settings)
{
    struct step_context *ctx = node_with("");
    ctx->node.node = NULL;
    ctx->api_answers = false;
    assert_contains(harmed_in(ctx, "maxPods: 3"), "cannot be listed");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pod_that_no_longer_fits_the_allocatable_resources_is_rejected),
        cmocka_unit_test(the_oldest_and_the_critical_pods_are_admitted_first),
        cmocka_unit_test(an_edit_that_the_kubelet_has_not_read_yet_counts),
        cmocka_unit_test(a_pod_that_the_labels_no_longer_match_is_rejected_by_any_restart),
        cmocka_unit_test(a_change_of_policy_may_stop_any_pod),
        cmocka_unit_test(memory_that_is_in_use_counts_although_no_pod_asked_for_it),
        cmocka_unit_test(a_gpu_pod_is_safe_only_while_it_runs_and_its_gpus_are_there),
        cmocka_unit_test(pods_that_cannot_be_listed_are_not_taken_to_be_safe_from_new_settings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
