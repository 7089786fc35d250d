#include "tests/unit/components/context.h"

#include "cluster/gpu_resources.h"
#include "components/kubernetes/node/node.h"

static struct step_context *with_node(struct step_context *ctx, const char *yaml)
{
    ctx->node.node = tree_of(yaml);
    return ctx;
}

static json_t *patch_for(const struct step_context *ctx)
{
    struct plan *plan = plan_of(&step_node, ctx);
    assert_int_equal(plan->count, 1);
    return plan->actions[0].object;
}

TEST(mixed_cards_are_labelled_as_the_smallest)
{
    struct step_context *ctx =
        worker_context("", T4_CARD T4_CARD "smi GPU-a, 23028, NVIDIA A10\n"
                                           "smi GPU-b, 15360, Tesla T4 (PCIe)\n");
    assert_tree(json_at(patch_for(with_node(ctx, "kind: Node")), "metadata.labels"),
                "{type: gpu, nvidia.com/gpu.present: 'true', nvidia.com/gpu.count: '2',"
                " nvidia.com/gpu.product: Tesla-T4-PCIe, nvidia.com/gpu.memory: '15360'}");
}

TEST(dropped_labels_and_taints_go_and_other_peoples_stay)
{
    struct step_context *ctx = worker_context("labels: {a: b}\ntaints: ['a=b:NoSchedule']", "");
    json_t *node = patch_for(with_node(ctx, "metadata: {resourceVersion: '7'}"));
    json_put(node, "metadata.labels.theirs", "x");
    json_push(json_at(node, "spec.taints"), tree_of("{key: a, effect: NoExecute}"));
    ctx->node.node = node;
    assert_plan(&step_node, ctx, "");

    ctx->host = &cluster_of("")->hosts[1];
    json_t *patch = patch_for(ctx);
    assert_tree(json_at(patch, "metadata.labels"), "{a: null}");
    assert_tree(json_at(patch, "spec.taints"), "[{key: a, effect: NoExecute}]");
    assert_string_equal(json_text(patch, "metadata.resourceVersion"), "7");
}

TEST(a_taint_with_a_new_value_replaces_the_old)
{
    struct step_context *ctx =
        with_node(worker_context("taints: ['a=new:NoSchedule']", ""),
                  "spec: {taints: [{key: a, value: old, effect: NoSchedule}]}");
    json_t *taints = json_at(patch_for(ctx), "spec.taints");
    assert_int_equal(json_array_size(taints), 1);
    assert_string_equal(json_text(json_array_get(taints, 0), "value"), "new");
}

TEST(only_a_no_execute_taint_evicts)
{
    struct step_context *ctx =
        with_node(worker_context("taints: ['a:NoExecute']", ""), "kind: Node");
    assert_int_equal(plan_effects(plan_of(&step_node, ctx)), EFFECT_EVICT);
    ctx = with_node(worker_context("taints: ['a:NoSchedule']", ""), "kind: Node");
    assert_int_equal(plan_effects(plan_of(&step_node, ctx)), 0);
}

TEST(a_new_gpu_node_trades_its_taint_for_a_cordon_in_one_patch)
{
    const char *tainted = "taints: [{key: " UNVERIFIED_TAINT ", effect: NoSchedule}]";
    json_t *patch =
        patch_for(with_node(worker_context("", WORKING_T4), str_format("spec: {%s}", tainted)));
    assert_tree(json_at(patch, "spec"), "{taints: [], unschedulable: true}");
    assert_string_equal(node_cordon_reason(patch), CORDONED_UNTIL_VERIFIED);

    patch = patch_for(with_node(worker_context("", WORKING_T4),
                                str_format("spec: {unschedulable: true, %s}", tainted)));
    assert_null(node_cordon_reason(patch));
}

static struct plan *plan_under_pod(const char *settings, const char *owner, const char *spec)
{
    struct step_context *ctx =
        with_node(worker_context(settings, ""), "metadata: {labels: {team: nlp}}");
    node_facts_add_pod(
        &ctx->node,
        tree_of(str_format(
            "{metadata: {namespace: ml, name: p, ownerReferences: [{kind: %s, controller: true}]},"
            " spec: {containers: [{resources: {limits: {nvidia.com/gpu: '1'}}}], %s}}",
            owner, spec)));
    return plan_of(&step_node, ctx);
}

TEST(pods_that_a_new_label_no_longer_suits_are_named)
{
    const char *selector = "nodeSelector: {team: nlp}";
    struct plan *plan = plan_under_pod("labels: {team: vision}", "Job", selector);
    assert_contains(notes_of(plan), "when its kubelet restarts or it reboots: ml/p");
    assert_int_equal(plan_effects(plan), 0);
    assert_string_equal(notes_of(plan_under_pod("labels: {rack: b}", "Job", selector)), "");
    plan = plan_under_pod("labels: {team: vision}", "DaemonSet", selector);
    assert_int_equal(plan_effects(plan), EFFECT_HARM_NAMED);
}

TEST(a_taint_reports_the_pods_that_it_evicts)
{
    const char *taint = "taints: ['a:NoExecute']";
    assert_tree(plan_under_pod(taint, "Job", "")->actions->ended_pods,
                "[{namespace: ml, name: p}]");
    assert_null(plan_under_pod(taint, "Job", "tolerations: [{key: a}]")->actions->ended_pods);
}

TEST(shared_cards_are_labelled_as_by_nvidia)
{
    const char *card = T4_CARD "smi GPU-a, 81920, NVIDIA A100\n";
    json_t *node = patch_for(
        with_node(worker_context("gpu: {sharing: time-slicing, replicas: 4}", card), "kind: Node"));
    assert_string_equal(node_label(node, "nvidia.com/gpu.product"), "NVIDIA-A100-SHARED");
    assert_string_equal(node_gpu_model(node), "NVIDIA A100");

    node = patch_for(with_node(
        worker_context("gpu: {sharing: mig, profiles: {3g.40gb: 2}, strategy: single}", card),
        "kind: Node"));
    assert_string_equal(node_label(node, "nvidia.com/gpu.product"), "NVIDIA-A100-MIG-3g.40gb");
    assert_string_equal(node_label(node, "nvidia.com/gpu.count"), "2");
    assert_string_equal(node_gpu_model(node), "NVIDIA A100");
    assert_int_equal(node_gpu_count(node), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mixed_cards_are_labelled_as_the_smallest),
        cmocka_unit_test(dropped_labels_and_taints_go_and_other_peoples_stay),
        cmocka_unit_test(a_taint_with_a_new_value_replaces_the_old),
        cmocka_unit_test(only_a_no_execute_taint_evicts),
        cmocka_unit_test(a_new_gpu_node_trades_its_taint_for_a_cordon_in_one_patch),
        cmocka_unit_test(pods_that_a_new_label_no_longer_suits_are_named),
        cmocka_unit_test(a_taint_reports_the_pods_that_it_evicts),
        cmocka_unit_test(shared_cards_are_labelled_as_by_nvidia),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
