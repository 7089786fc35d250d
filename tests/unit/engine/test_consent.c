#include "tests/unit/components/context.h"

#include "engine/internal.h"
#include "workflows/workflows.h"

#define POD_OF(kind) \
    "metadata: {namespace: ml, name: p, ownerReferences: [{kind: " kind ", controller: true}]}\n"
#define NEEDS_REBOOT T4_CARD "module nouveau\n"

static const char *effects_in(const struct step_context *ctx)
{
    struct strlist affected;
    return strlist_join(effect_names(effects_on_workloads(EFFECT_DISRUPT, ctx, &affected)), ",");
}

static const char *effects_on_pod(const char *pod)
{
    struct step_context *ctx = worker_context("", JOINED);
    node_facts_add_pod(&ctx->node, tree_of(pod));
    return effects_in(ctx);
}

TEST(pods_that_nobody_would_miss_are_not_disrupted)
{
    assert_string_equal(effects_on_pod(POD_OF("DaemonSet")), "");
    assert_string_equal(
        effects_on_pod("metadata: {namespace: kube-system, name: d, labels: {k8s-app: kube-dns}}"),
        "");
    assert_string_equal(effects_on_pod(POD_OF("ReplicaSet")), "disrupt");
    assert_string_equal(effects_on_pod(POD_OF("DaemonSet") "spec: {containers: [{resources: "
                                                           "{limits: {nvidia.com/gpu: '1'}}}]}"),
                        "disrupt");
}

TEST(bare_pods_and_local_storage_lose_data)
{
    assert_string_equal(effects_on_pod("metadata: {namespace: ml, name: p}"),
                        "disrupt,delete-data");
    assert_string_equal(effects_on_pod(POD_OF("Job") "spec: {volumes: [{emptyDir: {}}]}"),
                        "disrupt,delete-data");
    assert_string_equal(
        effects_on_pod(POD_OF("Job") "spec: {volumes: [{emptyDir: {medium: Memory}}]}"), "disrupt");
}

TEST(work_that_the_api_does_not_list_counts_too)
{
    assert_string_equal(effects_in(worker_context("", "workload container db\n")), "disrupt");
    assert_string_equal(effects_in(master_context("", JOINED)), "disrupt");
    struct step_context *ctx = worker_context("", JOINED);
    assert_string_equal(effects_in(ctx), "");
    ctx->api_answers = false;
    assert_string_equal(effects_in(ctx), "disrupt");
}

static const char *question;

static bool agree(const char *asked, void *context)
{
    (void)context;
    question = asked;
    return true;
}

static bool decline(const char *asked, void *context)
{
    return !agree(asked, context);
}

/* Why the worker is stopped, or "". */
static const char *consent(const char *worker, unsigned allowed,
                           bool (*confirm)(const char *, void *))
{
    struct run *run = run_of(&workflow_up, "", worker);
    struct run_host *run_host = &run->hosts[1];
    run->options.confirm = confirm;
    run_host->approved = allowed;
    question = NULL;
    run_predict(run);
    run_obtain_consent(run);
    bool master_stopped = run->master->stopped;
    const char *text = run_host->stopped ? error_text(run_host->error) : "";
    run_free(run);
    assert_false(master_stopped);
    return text;
}

TEST(an_idle_host_is_rebooted_without_a_question)
{
    assert_string_equal(consent(NEEDS_REBOOT, 0, decline), "");
    assert_null(question);
}

TEST(unattended_a_disruption_needs_its_flag)
{
    const char *busy = NEEDS_REBOOT "workload container db\n";
    assert_contains(consent(busy, 0, NULL), "would stop container db");
    assert_contains(consent(busy, EFFECT_DELETE_DATA, NULL), "`--allow disrupt,delete-data`");
    assert_string_equal(consent(busy, EFFECT_DISRUPT, NULL), "");
}

TEST(the_operator_is_told_what_would_stop)
{
    const char *busy = NEEDS_REBOOT "workload container db\n";
    assert_string_equal(consent(busy, 0, agree), "");
    assert_contains(question, "needs to reboot");
    assert_contains(question, "stops container db");
    assert_contains(consent(busy, 0, decline), "n1: nouveau: needs to reboot");
}

TEST(a_refusal_by_a_late_step_stops_the_host_before_any_change)
{
    assert_contains(consent(NEEDS_REBOOT "flag secure-boot\n", 0, NULL), "Secure Boot");
}

/* Whom `declared` would hit on a master that has a pod and a container outside Kubernetes. */
static const char *victims_of(unsigned declared, enum purpose purpose)
{
    struct step_context *ctx = master_context("", JOINED "workload container db\n");
    node_facts_add_pod(&ctx->node, tree_of(POD_OF("Job")));
    ctx->purpose = purpose;
    struct strlist affected;
    unsigned effects = effects_on_workloads(declared, ctx, &affected);
    assert_int_equal(effects, affected.count ? EFFECT_DISRUPT : 0);
    return strlist_join(affected, ", ");
}

TEST(the_purpose_decides_who_counts_as_disrupted)
{
    const enum purpose usual[] = {TO_OPERATE, TO_BUILD, TO_GROW, TO_REPORT};
    for (size_t i = 0; i < LENGTH(usual); i++)
        assert_string_equal(victims_of(EFFECT_DISRUPT, usual[i]),
                            "pod ml/p, container db, the control plane");
    assert_string_equal(victims_of(EFFECT_DISRUPT, TO_SHRINK), "pod ml/p, the control plane");
    assert_string_equal(victims_of(EFFECT_DISRUPT, TO_DESTROY), "container db");
}

TEST(an_eviction_hits_only_pods_and_a_reload_only_outsiders)
{
    assert_string_equal(victims_of(EFFECT_EVICT, TO_BUILD), "pod ml/p");
    assert_string_equal(victims_of(EFFECT_RELOAD_SYSTEMD, TO_BUILD), "container db");
    assert_string_equal(victims_of(EFFECT_EVICT, TO_DESTROY), "");
    assert_string_equal(victims_of(0, TO_BUILD), "");
}

TEST(one_refusal_holds_back_every_host)
{
    struct run *run = run_of(&workflow_up, "", NEEDS_REBOOT "workload container db\n");
    run_predict(run);
    run_obtain_consent(run);
    assert_true(run->was_refused);
    EACH_TASK(task, run->master, run)
        assert_int_equal(task->outcome, OUTCOME_SKIPPED);
    run_free(run);
}

TEST(a_pod_that_holds_its_gpu_by_a_claim_is_a_job)
{
    struct step_context *ctx = worker_context("", JOINED);
    node_facts_add_pod(&ctx->node, tree_of(POD_OF("Job") "spec: {resourceClaims: [{name: gpu}]}"));
    struct strlist affected;
    assert_int_equal(effects_on_workloads(EFFECT_STOP_DEVICE_PODS, ctx, &affected), EFFECT_DISRUPT);
    ((struct step_options *)ctx->options)->waits_for_jobs = true;
    assert_int_equal(effects_on_workloads(EFFECT_DISRUPT, ctx, &affected), 0);
}

TEST(waiting_spares_only_pods_that_end_and_only_in_a_drain)
{
    struct step_context *ctx = worker_context("", JOINED);
    ((struct step_options *)ctx->options)->waits_for_jobs = true;
    node_facts_add_pod(&ctx->node, tree_of(POD_OF("Job") "spec: {restartPolicy: Never}"));
    struct strlist affected;
    assert_int_equal(effects_on_workloads(EFFECT_DISRUPT, ctx, &affected), 0);
    assert_int_equal(effects_on_workloads(EFFECT_EVICT, ctx, &affected), EFFECT_DISRUPT);
    node_facts_add_pod(&ctx->node,
                       tree_of(POD_OF("ReplicaSet") "spec: {resourceClaims: [{name: gpu}]}"));
    assert_int_equal(effects_on_workloads(EFFECT_DISRUPT, ctx, &affected), EFFECT_DISRUPT);
    assert_int_equal(affected.count, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pods_that_nobody_would_miss_are_not_disrupted),
        cmocka_unit_test(bare_pods_and_local_storage_lose_data),
        cmocka_unit_test(work_that_the_api_does_not_list_counts_too),
        cmocka_unit_test(an_idle_host_is_rebooted_without_a_question),
        cmocka_unit_test(unattended_a_disruption_needs_its_flag),
        cmocka_unit_test(the_operator_is_told_what_would_stop),
        cmocka_unit_test(a_refusal_by_a_late_step_stops_the_host_before_any_change),
        cmocka_unit_test(the_purpose_decides_who_counts_as_disrupted),
        cmocka_unit_test(an_eviction_hits_only_pods_and_a_reload_only_outsiders),
        cmocka_unit_test(one_refusal_holds_back_every_host),
        cmocka_unit_test(a_pod_that_holds_its_gpu_by_a_claim_is_a_job),
        cmocka_unit_test(waiting_spares_only_pods_that_end_and_only_in_a_drain),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
