/* The steps of upgrade-plugin, on a model of the API that applies their patches. */
#include "tests/unit/components/context.h"

#include "components/gpu/plugin/plugin.h"

#define ALL_NODES "/api/v1/nodes"
#define HELMS "/apis/apps/v1/namespaces/nvdp/daemonsets/helm"
#define GPU_NODE                                                                              \
    "{metadata: {name: %s, labels: {nvidia.com/gpu.present: 'true'}}, status: {allocatable: " \
    "{nvidia.com/gpu: '1'}, conditions: [{type: Ready, status: 'True'}]}}"
#define START "allow the new plugin on the node; wait for the device plugin to start"

static json_t *api; /* objects by path */

static json_t *merged(json_t *object, json_t *patch)
{
    if (!json_is_object(patch))
        return json_deep_copy(patch);
    object = json_is_object(object) ? object : json_object();
    struct strlist keys = json_keys(patch);
    STRLIST_EACH(key, keys) {
        json_t *value = json_object_get(patch, key);
        if (json_is_null(value))
            json_object_del(object, key);
        else
            json_set_member(object, key, merged(json_object_get(object, key), value));
    }
    return object;
}

static json_t *object_at(const char *path)
{
    return json_object_get(api, path);
}

static json_t *listing(const char *part_of_path)
{
    json_t *items = json_array();
    struct strlist paths = json_keys(api);
    STRLIST_EACH(path, paths)
        if (str_contains(path, part_of_path))
            json_push(items, json_deep_copy(object_at(path)));
    return json_pack("{s:o}", "items", items);
}

/* The worker n1, as `step` reads it on the way to `version`. */
static struct step_context *context_for(const struct step *step, const char *version)
{
    struct step_context *ctx = worker_context(
        str_format("plugin: {version: %s}\ngpu: {isolation: false}", version), T4_CARD);
    json_t *all = json_deep_copy(api);
    json_set_member(all, ALL_DAEMONSETS, listing("/daemonsets/"));
    json_set_member(all, ALL_NODES, listing("/nodes/"));
    for (const char *const *path = step->objects; *path; path++)
        context_add_object(ctx, *path, json_object_get(all, *path));
    ctx->node.node = object_at(node_path("n1"));
    return ctx;
}

static struct plan *perform(const struct step *step, const char *version)
{
    struct plan *plan = plan_of(step, context_for(step, version));
    for (const struct action *action = plan->actions; action < plan->actions + plan->count;
         action++) {
        const char *path =
            action->kind == ACTION_APPLY ? api_object_path(action->object) : action->path;
        if (action->kind == ACTION_DELETE)
            json_object_del(api, path);
        else if (action->object)
            json_set_member(api, path, merged(object_at(path), action->object));
    }
    return plan;
}

static json_t *daemonset_of(const char *version)
{
    json_t *daemonset = plugin_daemonset(cluster_of(""), version, "envvar");
    json_set(daemonset, "spec.updateStrategy",
             tree_of("{type: RollingUpdate, rollingUpdate: {maxUnavailable: 1}}"));
    return daemonset;
}

static void start_with(const char *path, json_t *daemonset)
{
    api = json_pack("{s:o, s:o, s:o}", path, daemonset, node_path("n1"),
                    tree_of(str_format(GPU_NODE, "n1")), node_path("n2"),
                    tree_of(str_format(GPU_NODE, "n2")));
}

static void start_with_helm(void)
{
    json_t *daemonset = daemonset_of("0.14.0");
    json_set(
        daemonset, "metadata",
        tree_of("{namespace: nvdp, name: helm, annotations: {meta.helm.sh/release-name: nv}}"));
    json_set(daemonset, "spec.selector", tree_of("matchLabels: {app: helm}"));
    start_with(HELMS, daemonset);
}

static void add_plugin_pod(struct step_context *ctx, const char *name, const char *version)
{
    json_t *pod = json_at(daemonset_of(version), "spec.template");
    json_put(pod, "metadata.namespace", "nvdp");
    json_put(pod, "metadata.name", name);
    node_facts_add_pod(&ctx->node, pod);
}

static const char *gate(const char *node)
{
    return str_or(json_member(json_at(object_at(node_path(node)), "metadata.labels"), PLUGIN_GATE),
                  "open");
}

static const char *strategy(const char *path)
{
    return json_text(object_at(path), "spec.updateStrategy.type");
}

static void check_spec_is(const char *path, const json_t *spec)
{
    assert_true(json_equal(json_at(object_at(path), "spec"), spec));
    assert_null(api_annotation(object_at(path), ROLLBACK_NOTE));
}

TEST(begin_replaces_the_whole_template_but_no_pod)
{
    start_with(PLUGIN_DAEMONSET, daemonset_of("0.7.0"));
    json_put(object_at(PLUGIN_DAEMONSET), "spec.template.spec.nodeSelector.theirs", "x");
    assert_int_equal(perform(&step_plugin_begin, "0.20.0")->count, 1);
    assert_true(json_equal(json_at(object_at(PLUGIN_DAEMONSET), "spec.template"),
                           json_at(daemonset_of("0.20.0"), "spec.template")));
    assert_tree(json_at(object_at(PLUGIN_DAEMONSET), "spec.updateStrategy"), "type: OnDelete");
}

TEST(up_puts_off_an_unfinished_upgrade_and_accepts_a_finished_one)
{
    start_with(PLUGIN_DAEMONSET, daemonset_of("0.7.0"));
    perform(&step_plugin_begin, "0.20.0");
    assert_string_equal(summaries(plan_of(&step_plugin, context_for(&step_plugin, "0.20.0"))),
                        "finish the upgrade of the device plugin");
    perform(&step_plugin_finish, "0.20.0");
    assert_string_equal(strategy(PLUGIN_DAEMONSET), "RollingUpdate");
    struct plan *up = perform(&step_plugin, "0.20.0");
    assert_int_equal(up->count + up->notes.count, 0);
}

TEST(a_resumed_upgrade_rolls_back_to_the_last_state_that_worked)
{
    start_with(PLUGIN_DAEMONSET, daemonset_of("0.7.0"));
    perform(&step_plugin_begin, "0.99.0");
    perform(&step_plugin_begin, "0.20.0");
    perform(&step_plugin_restore_own, "0.20.0");
    check_spec_is(PLUGIN_DAEMONSET, json_at(daemonset_of("0.7.0"), "spec"));
    assert_int_equal(perform(&step_plugin_restore_own, "0.20.0")->count, 0);
}

TEST(a_takeover_labels_the_nodes_before_it_confines_the_old_plugin)
{
    start_with_helm();
    assert_string_equal(
        summaries(perform(&step_plugin_begin, "0.20.0")),
        "leave n1 to the old plugin for now; leave n2 to the old plugin for now; "
        "restrict nvdp/helm to those nodes; apply DaemonSet nvidia-device-plugin-daemonset");
    assert_string_equal(
        json_member(json_at(object_at(HELMS), "spec.template.spec.nodeSelector"), PLUGIN_GATE),
        gate("n1"));
    assert_string_equal(strategy(HELMS), "OnDelete");
    assert_string_equal(strategy(PLUGIN_DAEMONSET), "OnDelete");
}

TEST(a_resumed_takeover_keeps_the_nodes_that_have_moved)
{
    start_with_helm();
    perform(&step_plugin_begin, "0.20.0");
    perform(&step_plugin_switch, "0.20.0");
    perform(&step_plugin_begin, "0.20.0");
    assert_string_equal(gate("n1"), "open");
    assert_string_equal(gate("n2"), "other");
}

TEST(finish_deletes_the_old_plugin_and_names_its_release)
{
    start_with_helm();
    perform(&step_plugin_begin, "0.20.0");
    assert_contains(notes_of(perform(&step_plugin_finish, "0.20.0")), "Helm release nv ");
    assert_null(object_at(HELMS));
    assert_string_equal(gate("n2"), "open");
}

TEST(a_takeover_is_rolled_back_without_a_trace)
{
    start_with_helm();
    json_t *spec = json_deep_copy(json_at(object_at(HELMS), "spec"));
    perform(&step_plugin_begin, "0.99.0");
    perform(&step_plugin_begin, "0.20.0");
    perform(&step_plugin_restore_own, "0.20.0");
    perform(&step_plugin_restore_others, "0.20.0");
    assert_null(object_at(PLUGIN_DAEMONSET));
    check_spec_is(HELMS, spec);
    assert_string_equal(gate("n1"), "open");
}

TEST(a_rollback_stops_only_the_pods_of_the_failed_version)
{
    start_with(PLUGIN_DAEMONSET, daemonset_of("0.7.0"));
    struct step_context *ctx = context_for(&step_plugin_clear, "0.99.0");
    add_plugin_pod(ctx, "old", "0.7.0");
    add_plugin_pod(ctx, "new", "0.99.0");
    node_facts_add_pod(&ctx->node, tree_of("metadata: {namespace: ml, name: train}"));
    assert_plan(&step_plugin_clear, ctx, "stop new; wait for new to stop");
    /* Without a kubelet to confirm it, the pod would never go. */
    json_object_del(ctx->node.node, "status");
    assert_plan(&step_plugin_clear, ctx, "stop new");

    start_with_helm();
    perform(&step_plugin_begin, "0.99.0");
    ctx = context_for(&step_plugin_clear, "0.99.0");
    add_plugin_pod(ctx, "old", "0.14.0");
    assert_plan(&step_plugin_clear, ctx, "");
}

static const char *begin_refusal(void)
{
    return refusal_of(&step_plugin_begin, context_for(&step_plugin_begin, "0.20.0"))->message;
}

TEST(a_takeover_that_cannot_work_is_refused)
{
    start_with_helm();
    json_set(object_at(HELMS), "metadata.ownerReferences", tree_of("[{kind: ClusterPolicy}]"));
    assert_contains(begin_refusal(), "nvdp/helm belongs to an operator");

    start_with(PLUGIN_DAEMONSET, daemonset_of("0.7.0"));
    json_put(object_at(PLUGIN_DAEMONSET), "spec.selector.matchLabels.name", "theirs");
    assert_contains(begin_refusal(), "another selector");

    start_with_helm();
    json_set(object_at(node_path("n2")), "metadata.labels", json_object());
    assert_contains(begin_refusal(), "node n2 would lose its GPUs");
}

TEST(the_old_pod_is_gone_before_the_new_one_may_start)
{
    start_with(PLUGIN_DAEMONSET, daemonset_of("0.20.0"));
    struct step_context *ctx = context_for(&step_plugin_switch, "0.20.0");
    add_plugin_pod(ctx, "old", "0.7.0");
    assert_plan(
        &step_plugin_switch, ctx,
        "cordon the node; keep every plugin off the node; stop old; wait for old to stop; " START);
    node_facts_add_pod(
        &ctx->node, tree_of("spec: {containers: [{resources: {limits: {nvidia.com/gpu: '1'}}}]}"));
    assert_plan(&step_plugin_switch, ctx,
                "cordon the node; keep every plugin off the node; stop old; wait for old to stop; "
                "wait for the node to stop advertising GPUs; " START);
}

TEST(a_node_is_left_alone_only_if_the_new_plugin_is_its_only_one)
{
    start_with(PLUGIN_DAEMONSET, daemonset_of("0.20.0"));
    struct step_context *ctx = context_for(&step_plugin_switch, "0.20.0");
    add_plugin_pod(ctx, "new", "0.20.0");
    assert_plan(&step_plugin_switch, ctx, "wait for the device plugin to start");
    add_plugin_pod(ctx, "old", "0.7.0");
    assert_contains(summaries(plan_of(&step_plugin_switch, ctx)), "stop old");
}

TEST(an_untested_plugin_comes_with_a_warning)
{
    start_with(PLUGIN_DAEMONSET, daemonset_of("0.7.0"));
    assert_contains(notes_of(perform(&step_plugin_begin, "0.99.0")), "0.99.0 is untested");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(begin_replaces_the_whole_template_but_no_pod),
        cmocka_unit_test(up_puts_off_an_unfinished_upgrade_and_accepts_a_finished_one),
        cmocka_unit_test(a_resumed_upgrade_rolls_back_to_the_last_state_that_worked),
        cmocka_unit_test(a_takeover_labels_the_nodes_before_it_confines_the_old_plugin),
        cmocka_unit_test(a_resumed_takeover_keeps_the_nodes_that_have_moved),
        cmocka_unit_test(finish_deletes_the_old_plugin_and_names_its_release),
        cmocka_unit_test(a_takeover_is_rolled_back_without_a_trace),
        cmocka_unit_test(a_rollback_stops_only_the_pods_of_the_failed_version),
        cmocka_unit_test(a_takeover_that_cannot_work_is_refused),
        cmocka_unit_test(the_old_pod_is_gone_before_the_new_one_may_start),
        cmocka_unit_test(a_node_is_left_alone_only_if_the_new_plugin_is_its_only_one),
        cmocka_unit_test(an_untested_plugin_comes_with_a_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
