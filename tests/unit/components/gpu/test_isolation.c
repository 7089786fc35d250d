#include "tests/unit/components/probe.h"

#include "components/gpu/isolation/isolation.h"
#include "components/gpu/plugin/plugin.h"
#include "components/gpu/toolkit/toolkit.h"
#include "format/template.h"
#include "format/toml.h"
#include "format/toml/syntax.h"
#include "tests/unit/components/adopted.h"

#define HOSTS_CONFIG "[nvidia-container-cli]\nno-cgroups = true\n"
#define UID "0a1b2c3d-0000-1111-2222-333344445555"

static struct step_context *node_under(const char *settings, const char *strategy,
                                       const char *facts)
{
    struct step_context *ctx =
        worker_context(settings, with_file(str_format(JOINED WORKING_T4 "%s", facts),
                                           TOOLKIT_CONFIG, HOSTS_CONFIG));
    json_t *plugin = plugin_daemonset(ctx->cluster, "0.20.0", strategy);
    json_object_update_recursive(plugin, annotation_patch(APPLIED_HASH, "x"));
    context_add_object(ctx, PLUGIN_DAEMONSET, plugin);
    context_add_object(ctx, ALL_DAEMONSETS, json_pack("{s:[O]}", "items", plugin));
    return ctx;
}

static void add_pod(struct step_context *ctx, const char *owners)
{
    node_facts_add_pod(&ctx->node, tree_of(str_format("metadata: {namespace: ml, name: p, uid: " UID
                                                      ", ownerReferences: [%s]}",
                                                      owners)));
}

TEST(pods_get_the_hosts_configuration_without_the_variable)
{
    struct step_context *ctx = node_under("", VOLUME_MOUNTS, "");
    context_run(ctx, &step_toolkit);
    context_run(ctx, &step_isolation);
    const struct toml *config =
        toml_parse(facts_text(ctx->facts, ISOLATED_CONFIG), "", &(struct error){0});
    assert_true(json_is_false(toml_get(config, ACCEPTS_VARIABLE)));
    assert_true(json_is_true(toml_get(config, ACCEPTS_MOUNTS)));
    assert_true(json_is_true(toml_get(config, "nvidia-container-cli.no-cgroups")));
    assert_tree(toml_get(config, "nvidia-container-runtime.modes.cdi.annotation-prefixes"), "[]");
    assert_lacks(facts_text(ctx->facts, TOOLKIT_CONFIG), ACCEPTS_VARIABLE);
    assert_plan(&step_toolkit, ctx, "");
    assert_plan(&step_isolation, ctx, "");

    ctx->host = &cluster_of("gpu: {sharing: gpushare}")->hosts[1];
    assert_plan(&step_toolkit, ctx, "remove " ISOLATED_CONFIG "; remove " ISOLATING_HOOK);
    assert_contains(notes_of(plan_of(&step_isolation, ctx)), "gpushare cannot isolate");
}

TEST(running_pods_are_exempt_and_the_plugin_moves_first)
{
    struct step_context *ctx = node_under("", LIST_BY_VARIABLE, "");
    add_pod(ctx, "");
    assert_true(plan_of(&step_isolation, ctx)->actions->is_for_later);
    assert_true(action_with(plan_of(&step_plugin, ctx), "volume mounts")->is_for_later);
    assert_contains(refusal_of(&step_isolation_is_on, ctx)->hint, "`gkube up`");

    ctx = node_under("", VOLUME_MOUNTS, "");
    add_pod(ctx, "");
    struct plan *plan = plan_of(&step_isolation, ctx);
    assert_string_equal(summaries(plan),
                        "create " EXEMPT_PODS "; create " ISOLATING_HOOK "; isolate the GPUs");
    assert_string_equal(text_written(plan, EXEMPT_PODS), UID "\n");
}

TEST(a_controller_whose_pods_use_gpus_without_asking_needs_consent)
{
    for (int is_owned = 0; is_owned < 2; is_owned++) {
        struct step_context *ctx = node_under("", LIST_BY_VARIABLE, "found pod-with-gpu " UID "\n");
        add_pod(ctx, is_owned ? "{kind: ReplicaSet, controller: true}" : "");
        struct plan *plan = plan_of(&step_isolation, ctx);
        assert_contains(notes_of(plan), "ml/p");
        assert_int_equal(plan_effects(plan), is_owned ? EFFECT_HARM_NAMED : 0);
    }
}

TEST(the_end_of_gpushare_needs_no_consent_for_its_plugin)
{
    struct step_context *ctx = node_under("", VOLUME_MOUNTS, "found pod-with-gpu " UID "\n");
    add_pod(ctx, "{kind: DaemonSet, controller: true}");
    ctx->node.pods->namespace = "kube-system";
    ctx->node.pods->name = "gkube-gpushare-plugin-x7k2p";
    assert_int_equal(plan_effects(plan_of(&step_isolation, ctx)), 0);
}

TEST(someone_elses_plugin_does_not_end_the_isolation)
{
    struct step_context *ctx =
        node_under("", LIST_BY_VARIABLE, with_file("", ISOLATED_CONFIG, "a = 1"));
    json_object_del(json_at(plugin_daemonsets(ctx->objects).own, "metadata"), "annotations");
    assert_contains(refusal_of(&step_isolation, ctx)->hint, "`gkube upgrade-plugin`");

    ctx = node_under("", VOLUME_MOUNTS, with_file("", ISOLATED_CONFIG, "a = 1"));
    json_t *elsewhere = plugin_daemonset(ctx->cluster, "0.20.0", LIST_BY_VARIABLE);
    json_put(elsewhere, "metadata.namespace", "other");
    json_push(json_at(json_object_get(ctx->objects, ALL_DAEMONSETS), "items"), elsewhere);
    assert_plan(&step_isolation, ctx, "");
}

TEST(an_adopted_cluster_is_isolated_only_if_the_inventory_says_so)
{
    struct step_context *ctx =
        in_adopted(worker_context("", BY_HAND T4_CARD), kubeadm_objects("1.30.2"));
    assert_string_equal(nvidia_runtime(ctx), NVIDIA_RUNTIME);
    assert_contains(notes_of(plan_of(&step_isolation, ctx)), "`gpu: {isolation: true}`");
    ctx = in_adopted(worker_context("gpu: {isolation: true}", BY_HAND T4_CARD),
                     kubeadm_objects("1.30.2"));
    assert_string_equal(nvidia_runtime(ctx), ISOLATING_RUNTIME);
    assert_contains(inventory_refusal("gpu: {isolation: true}\nplugin: {list_strategy: envvar}"),
                    "needs the list strategy");
}

/* Whose configuration NVIDIA's runtime gets for a container with this specification. */
static const char *configuration_for(const char *spec, const char *exempt)
{
    const char *root = test_directory(), *folder = str_format("%s/runtime", root);
    write_file(str_format("%s/config.toml", folder), "");
    write_file(str_format("%s/exempt-pods", folder), exempt);
    write_file(str_format("%s/bundle/config.json", root), json_compact(tree_of(spec)));
    const char *script =
        replaced(template_text("files/nvidia-container-runtime.sh"), ISOLATION_DIR, folder);
    script = replaced(script, "exec " NVIDIA_RUNTIME " \"$@\"",
                      "[ -n \"${XDG_CONFIG_HOME-}\" ] && printf cluster || printf host");
    return shell_output(
        str_format("unset XDG_CONFIG_HOME; set -- --root /r create --bundle %s/bundle id\n%s", root,
                   script),
        NULL);
}

TEST(only_pods_that_are_not_exempt_get_the_clusters_configuration)
{
    const char *pod =
        "linux: {cgroupsPath: 'kubepods-pod0a1b2c3d_0000_1111_2222_333344445555.slice:docker:1'}";
    assert_string_equal(configuration_for(pod, ""), "cluster");
    assert_string_equal(configuration_for(pod, "other\n" UID "\n"), "host");
    assert_string_equal(configuration_for("linux: {cgroupsPath: 'system.slice:docker:1'}", ""),
                        "host");
    assert_string_equal(configuration_for("annotations: {io.kubernetes.cri.sandbox-id: a}", ""),
                        "cluster");
    assert_string_equal(configuration_for("{process: {env: ['A=,\"cgroupsPath\":\"" UID
                                          "\"']}, linux: {cgroupsPath: /kubepods/pod1}}",
                                          UID "\n"),
                        "cluster");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pods_get_the_hosts_configuration_without_the_variable),
        cmocka_unit_test(running_pods_are_exempt_and_the_plugin_moves_first),
        cmocka_unit_test(a_controller_whose_pods_use_gpus_without_asking_needs_consent),
        cmocka_unit_test(the_end_of_gpushare_needs_no_consent_for_its_plugin),
        cmocka_unit_test(someone_elses_plugin_does_not_end_the_isolation),
        cmocka_unit_test(an_adopted_cluster_is_isolated_only_if_the_inventory_says_so),
        cmocka_unit_test(only_pods_that_are_not_exempt_get_the_clusters_configuration),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
