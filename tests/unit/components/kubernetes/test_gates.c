/* Feature gates, and kubelets that someone else installed. */
#include "tests/unit/components/adopted.h"

#include "base/file.h"
#include "components/kubernetes/kubelet/kubelet.h"

#define GATE "kubernetes: {feature_gates: {MemoryQoS: true}}"
#define THEIRS "/etc/kubernetes/kubelet-config.yaml"
#define THEIR_TEXT "# theirs\nmaxPods: 200\nfeatureGates: {MemoryQoS: false}\n"
#define COMMAND "/usr/bin/kubelet $KUBELET_KUBECONFIG_ARGS $KUBELET_EXTRA_ARGS"

static const char *kubelet(const char *version, const char *arguments)
{
    struct strbuf lines = {0};
    strbuf_addf(&lines,
                WORKER_BY_HAND "found kubelet-command " COMMAND
                               "\nfound kubelet-version Kubernetes v%s\n",
                version);
    struct strlist words = str_words(str_format("/usr/bin/kubelet %s", arguments));
    STRLIST_EACH(word, words)
        strbuf_addf(&lines, "found kubelet-argument %s\n", word);
    return lines.data;
}

static struct step_context *node_with(const char *settings, const char *lines)
{
    return in_adopted(worker_context(settings, lines), kubeadm_objects("1.30.2"));
}

static struct step_context *gpu_node(const char *version, const char *arguments)
{
    return node_with("", str_format(T4_CARD "%s", kubelet(version, arguments)));
}

static const char *flags_for(const char *version, const char *arguments)
{
    return strlist_join(kubelet_flags(gpu_node(version, arguments), str_words(arguments)), " ");
}

TEST(old_kubelets_get_exactly_what_their_version_needs)
{
    const char *accelerators = "--allow-privileged=true --feature-gates=Accelerators=true";
    assert_string_equal(flags_for("1.6.0", ""), accelerators);
    assert_string_equal(flags_for("1.8.15", ""), accelerators);
    assert_string_equal(flags_for("1.9.8", ""),
                        "--allow-privileged=true --feature-gates=DevicePlugins=true");
    assert_string_equal(flags_for("1.10.13", ""), "--allow-privileged=true");
    for (const char *const *version = LIST_OF("1.11.0", "1.15.4", "1.28.0", "1.34.3"); *version;
         version++)
        assert_string_equal(flags_for(*version, ""), "");
    assert_plan(&step_kubelet, node_with("", kubelet("1.9.8", "")), "");
}

TEST(their_own_flags_count_and_their_gates_are_repeated)
{
    assert_string_equal(flags_for("1.9.8", "--allow-privileged --feature-gates DevicePlugins=True"),
                        "");
    assert_string_equal(
        flags_for("1.9.8", "--allow-privileged=false --feature-gates=A=false,DevicePlugins=false"),
        "--allow-privileged=true --feature-gates=A=false,DevicePlugins=true");
}

TEST(the_drop_in_adds_to_their_command_and_then_is_stable)
{
    struct plan *plan = plan_of(&step_kubelet, gpu_node("1.9.8", "--v=2"));
    const char *text = text_written(plan, KUBELET_DROP_IN);
    assert_contains(text, "\nExecStart=\nExecStart=" COMMAND " $GKUBE_ARGS\n");
    assert_true(plan->actions->file.is_drop_in);
    assert_contains(summaries(plan), "restart kubelet");

    struct step_context *ctx =
        gpu_node("1.9.8", "--v=2 --allow-privileged=true --feature-gates=DevicePlugins=true");
    context_set_file(ctx, KUBELET_DROP_IN, text);
    assert_plan(&step_kubelet, ctx, "");
    ctx->purpose = TO_DESTROY;
    assert_contains(summaries(plan_of(&step_undo_kubelet, ctx)),
                    "remove " KUBELET_DROP_IN "; restart kubelet");

    ctx = gpu_node("1.15.4", "--v=2");
    context_set_file(ctx, KUBELET_DROP_IN, text);
    assert_contains(summaries(plan_of(&step_kubelet, ctx)),
                    "remove " KUBELET_DROP_IN "; restart kubelet");
}

TEST(a_kubelet_that_flags_cannot_reach_is_refused)
{
    const char *wrapped =
        WORKER_BY_HAND "found kubelet-command /bin/sh -c start\nfound kubelet-argument kubelet\n";
    assert_contains(refusal_of(&step_kubelet, node_with(GATE, wrapped))->message,
                    "starts it in a way that gkube cannot");
    assert_contains(refusal_of(&step_kubelet, node_with(GATE, WORKER_BY_HAND))->message,
                    "is not running");
    assert_contains(refusal_of(&step_kubelet, node_with("kubernetes: {kubelet: {maxPods: 1}}",
                                                        kubelet("1.9.8", "")))
                        ->message,
                    "no --config");
}

static struct step_context *configured(const char *settings, const char *arguments)
{
    return node_with(settings,
                     with_file(kubelet("1.30.2", str_format("--config=" THEIRS " %s", arguments)),
                               THEIRS, THEIR_TEXT));
}

TEST(an_adopted_kubelet_is_not_touched_unless_the_inventory_asks)
{
    assert_plan(&step_kubelet, configured("", ""), "");
    assert_plan(&step_undo_kubelet, configured("", ""), "");
}

TEST(a_gate_goes_into_their_file_and_their_value_comes_back)
{
    struct step_context *ctx = configured(GATE, "");
    assert_tree(tree_of(text_written(plan_of(&step_kubelet, ctx), THEIRS)),
                "{maxPods: 200, featureGates: {MemoryQoS: true}}");
    context_run(ctx, &step_kubelet);
    assert_plan(&step_kubelet, ctx, "");
    assert_string_equal(text_written(plan_of(&step_undo_kubelet, ctx), THEIRS), THEIR_TEXT);

    context_set_file(ctx, THEIRS, "maxPods: 250\nfeatureGates: {MemoryQoS: true}\n");
    ctx->cluster = cluster_of("");
    assert_tree(tree_of(text_written(plan_of(&step_kubelet, ctx), THEIRS)),
                "{maxPods: 250, featureGates: {MemoryQoS: false}}");
}

TEST(a_value_that_they_already_had_stays_theirs)
{
    struct step_context *ctx = configured("kubernetes: {kubelet: {maxPods: 200}}", "");
    assert_plan(&step_kubelet, ctx, "create " MERGED_RECORD);
    context_run(ctx, &step_kubelet);
    assert_plan(&step_undo_kubelet, ctx, "");
}

TEST(a_leaving_nodes_kubelet_is_not_restarted)
{
    struct step_context *ctx = configured(GATE, "");
    context_run(ctx, &step_kubelet);
    ctx->purpose = TO_SHRINK;
    assert_plan(&step_undo_kubelet, ctx, "change " THEIRS);
}

TEST(a_gate_that_a_flag_would_override_is_refused)
{
    assert_contains(
        refusal_of(&step_kubelet, configured(GATE, "--feature-gates=MemoryQoS=false"))->message,
        "has MemoryQoS=false, which would override");
    assert_contains(
        summaries(plan_of(&step_kubelet, configured(GATE, "--feature-gates=Other=false"))),
        "change " THEIRS);
}

TEST(what_the_kubelet_itself_would_refuse_is_refused)
{
    const char *typo = "kubernetes: {feature_gates: {MemoryQos: true}}";
    const char *unknown = "found kubelet-complaint unrecognized feature gate: MemoryQos\nfound "
                          "kubelet-gate MemoryQoS\n";
    const struct error *err = refusal_of(
        &step_kubelet, node_with(typo, str_format("%s%s", kubelet("1.30.2", ""), unknown)));
    assert_contains(err->message, "kubelet 1.30.2 would not start");
    assert_string_equal(err->hint, "did you mean MemoryQoS?");

    const char *locked = JOINED "found kubelet-version v1.34.3\nfound kubelet-complaint cannot set "
                                "feature gate MemoryQoS to true, feature is locked to false\n";
    assert_contains(refusal_of(&step_kubelet, worker_context(GATE, locked))->message,
                    "is locked to false");

    const char *old = str_format("%sfound kubelet-gate DevicePlugins\n", kubelet("1.9.8", ""));
    assert_contains(refusal_of(&step_kubelet, node_with(GATE, old))->message,
                    "unrecognized feature gate: MemoryQoS");
}

TEST(a_new_host_is_judged_by_the_kubelet_that_it_will_run)
{
    const char *settings = "kubernetes: {version: 1.30.2, feature_gates: {MemoryQoS: true}}";
    const char *complaint = "found kubelet-complaint unrecognized feature gate: MemoryQoS\n";
    refusal_of(
        &step_kubelet,
        worker_context(settings, str_format("found kubelet-version v1.30.2\n%s", complaint)));
    assert_contains(
        summaries(plan_of(
            &step_kubelet,
            worker_context(settings, str_format("found kubelet-version v1.20.0\n%s", complaint)))),
        "enable kubelet");
}

TEST(a_restart_takes_turns_and_waits_for_a_new_report_with_gpus)
{
    const char *gpus = "status: {allocatable: {nvidia.com/gpu: '2'}}";
    struct step_context *ctx = configured(GATE, "");
    ctx->node.node = node_of("n1", "n1", "192.0.2.21", gpus);
    struct plan *plan = plan_of(&step_kubelet, ctx);
    assert_int_equal(plan_effects(plan), EFFECT_TAKE_TURNS);

    const struct action *wait = action_with(plan, "report again");
    json_t *node = json_deep_copy(ctx->node.node);
    assert_false(wait->done(node, wait->context));
    json_put(json_array_get(json_at(node, "status.conditions"), 0), "lastHeartbeatTime", "after");
    assert_true(wait->done(node, wait->context));
    json_object_clear(json_at(node, "status.allocatable"));
    assert_false(wait->done(node, wait->context));
}

TEST(gkubes_own_kubelets_take_turns_too_but_not_as_they_join)
{
    struct step_context *ctx =
        worker_context(GATE, with_file(JOINED RUNNING("kubelet"), KUBELET_CONFIG, "port: 1"));
    assert_int_equal(plan_effects(plan_of(&step_kubelet, ctx)), EFFECT_TAKE_TURNS);
    assert_int_equal(plan_effects(plan_of(&step_kubelet_settings, ctx)), 0);
}

/* This gate guards a group of options, and so is never locked or removed as others are. */
TEST(the_example_gate_is_one_that_lasts)
{
    const char *example = "CPUManagerPolicyAlphaOptions: true";
    assert_contains(inventory_refusal("kubernetes: {feature_gates: {no-gate: true}}"), example);
    assert_contains(file_read("inventory.example", NULL, &(struct error){0}), example);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(old_kubelets_get_exactly_what_their_version_needs),
        cmocka_unit_test(their_own_flags_count_and_their_gates_are_repeated),
        cmocka_unit_test(the_drop_in_adds_to_their_command_and_then_is_stable),
        cmocka_unit_test(a_kubelet_that_flags_cannot_reach_is_refused),
        cmocka_unit_test(an_adopted_kubelet_is_not_touched_unless_the_inventory_asks),
        cmocka_unit_test(a_gate_goes_into_their_file_and_their_value_comes_back),
        cmocka_unit_test(a_value_that_they_already_had_stays_theirs),
        cmocka_unit_test(a_leaving_nodes_kubelet_is_not_restarted),
        cmocka_unit_test(a_gate_that_a_flag_would_override_is_refused),
        cmocka_unit_test(what_the_kubelet_itself_would_refuse_is_refused),
        cmocka_unit_test(a_new_host_is_judged_by_the_kubelet_that_it_will_run),
        cmocka_unit_test(a_restart_takes_turns_and_waits_for_a_new_report_with_gpus),
        cmocka_unit_test(gkubes_own_kubelets_take_turns_too_but_not_as_they_join),
        cmocka_unit_test(the_example_gate_is_one_that_lasts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
