#include "tests/unit/components/context.h"

#include "components/kubernetes/kubelet/kubelet.h"
#include "format/template.h"

#define CONFIG "/var/lib/kubelet/config.yaml"
#define DEFAULTS "/api/v1/namespaces/kube-system/configmaps/kubelet-config"
#define SETTINGS \
    "kubernetes: {kubelet: {maxPods: 64}, feature_gates: {CPUManagerPolicyAlphaOptions: true}}"

static struct step_context *node_with(const char *settings, const char *config)
{
    return worker_context(settings, with_file(JOINED RUNNING("kubelet"), CONFIG, config));
}

TEST(dropped_settings_go_and_other_peoples_stay)
{
    struct step_context *ctx = node_with(SETTINGS, "port: 1\nfeatureGates: {Theirs: true}\n");
    struct plan *plan = plan_of(&step_kubelet_settings, ctx);
    assert_tree(tree_of(text_written(plan, CONFIG)),
                "{port: 1, featureGates: {Theirs: true, CPUManagerPolicyAlphaOptions: true},"
                " maxPods: 64, cgroupDriver: systemd}");
    assert_contains(summaries(plan), "restart kubelet");
    context_follow(ctx, plan);
    assert_plan(&step_kubelet_settings, ctx, "");

    ctx->cluster = cluster_of("");
    assert_tree(tree_of(text_written(plan_of(&step_kubelet_settings, ctx), CONFIG)),
                "{port: 1, featureGates: {Theirs: true}, cgroupDriver: systemd}");
}

TEST(a_configuration_that_suffices_restarts_nothing)
{
    assert_plan(&step_kubelet_settings, node_with("", "# theirs\ncgroupDriver:   systemd\n"),
                "create " STATE_DIR "/kubelet.json");
}

TEST(an_invalid_configuration_is_left_alone)
{
    assert_contains(refusal_of(&step_kubelet_settings, node_with("", "a: [\n"))->message, CONFIG);
}

TEST(a_kubelet_is_not_started_before_it_joins)
{
    assert_plan(&step_kubelet, worker_context("", ""),
                "create /etc/systemd/system/kubelet.service; enable kubelet");
}

TEST(nodes_that_join_later_get_the_settings_too)
{
    struct step_context *ctx = master_context(SETTINGS, JOINED);
    context_add_object(ctx, DEFAULTS, tree_of("data: {kubelet: 'port: 1'}"));
    json_t *patch = action_with(plan_of(&step_kubelet_defaults, ctx), "join later")->object;
    assert_contains(json_text(patch, "data.kubelet"), "port: 1\nmaxPods: 64\n");
    context_add_object(ctx, DEFAULTS, patch);
    assert_plan(&step_kubelet_defaults, ctx, "");
}

/* add-node leaves the ConfigMap as the last `up` wrote it. */
TEST(a_new_node_loses_a_dropped_setting_that_it_copied)
{
    struct step_context *master = master_context(SETTINGS, JOINED);
    context_add_object(master, DEFAULTS, tree_of("data: {kubelet: 'port: 1'}"));
    json_t *stored = action_with(plan_of(&step_kubelet_defaults, master), "join later")->object;
    struct step_context *ctx = node_with("", json_text(stored, "data.kubelet"));
    context_add_object(ctx, DEFAULTS, stored);
    assert_tree(tree_of(text_written(plan_of(&step_kubelet_settings, ctx), CONFIG)),
                "{port: 1, cgroupDriver: systemd}");
}

TEST(a_systemd_reload_under_gpu_containers_needs_consent)
{
    struct step_context *ctx = worker_context(
        "", WORKING_T4 "workload container train\nworkload GPU process 7 (python)\n");
    assert_int_equal(plan_effects(plan_of(&step_kubelet, ctx)), EFFECT_RELOAD_SYSTEMD);
}

#define RESOLVEDS "/run/systemd/resolve/resolv.conf"
#define WITH_RESOLVEDS "cgroupDriver: systemd\nresolvConf: " RESOLVEDS "\n"
#define WITHOUT "cgroupDriver: systemd\n"
#define STOPPED_RESOLVED \
    "unit \nunit Id=systemd-resolved.service\nunit LoadState=loaded\nunit UnitFileState=enabled\n"

TEST(each_host_gets_its_own_resolv_conf)
{
    const char *runs = RUNNING("systemd-resolved"), *left_over = with_file("", RESOLVEDS, "#");
    const struct {
        const char *settings, *lines, *before, *after;
    } cases[] = {
        {"", "", WITH_RESOLVEDS, WITHOUT},
        {"", left_over, WITH_RESOLVEDS, WITHOUT},
        {"", "", WITHOUT, WITHOUT},
        {"", runs, WITHOUT, WITH_RESOLVEDS},
        {"", runs, WITH_RESOLVEDS, WITH_RESOLVEDS},
        {"", with_file(STOPPED_RESOLVED, RESOLVEDS, "#"), WITH_RESOLVEDS, WITH_RESOLVEDS},
        {"", STOPPED_RESOLVED, WITH_RESOLVEDS, WITHOUT},
        {"", runs, WITHOUT "resolvConf: /theirs\n", WITHOUT "resolvConf: /theirs\n"},
        {"kubernetes: {kubelet: {resolvConf: /a}}", RUNNING("systemd-resolved") "path /a\n",
         WITH_RESOLVEDS, WITHOUT "resolvConf: /a\n"},
        {"kubernetes: {kubelet: {resolvConf: " RESOLVEDS "}}", left_over, WITHOUT, WITH_RESOLVEDS},
    };
    const struct step *const steps[] = {&step_kubelet, &step_kubelet_settings};
    for (size_t i = 0; i < LENGTH(cases) * LENGTH(steps); i++) {
        size_t row = i / LENGTH(steps);
        const struct step *step = steps[i % LENGTH(steps)];
        struct step_context *ctx = worker_context(
            cases[row].settings, str_format(JOINED RUNNING("kubelet") "%s", cases[row].lines));
        context_set_file(ctx, KUBELET_UNIT, template_text("files/kubelet.service"));
        context_set_file(ctx, CONFIG, cases[row].before);
        struct plan *plan = plan_of(step, ctx);
        assert_int_equal(str_contains(summaries(plan), "restart kubelet"),
                         !str_equal(cases[row].before, cases[row].after));
        context_follow(ctx, plan);
        assert_tree(tree_of(facts_text(ctx->facts, CONFIG)), cases[row].after);
        assert_plan(step, ctx, "");
    }
}

TEST(a_resolv_conf_dropped_from_the_inventory_gives_way_to_the_hosts)
{
    struct step_context *ctx =
        worker_context("kubernetes: {kubelet: {resolvConf: /a}}",
                       with_file(JOINED RUNNING("systemd-resolved") "path /a\n", CONFIG, WITHOUT));
    context_run(ctx, &step_kubelet_settings);
    ctx->cluster = cluster_of("");
    assert_tree(tree_of(text_written(plan_of(&step_kubelet_settings, ctx), CONFIG)),
                WITH_RESOLVEDS);
}

static const char *resolv_conf_passed_on(const char *settings)
{
    struct step_context *ctx = master_context(settings, JOINED RUNNING("systemd-resolved"));
    context_add_object(ctx, DEFAULTS, json_pack("{s:{s:s}}", "data", "kubelet", WITH_RESOLVEDS));
    json_t *patch = action_with(plan_of(&step_kubelet_defaults, ctx), "join later")->object;
    context_add_object(ctx, DEFAULTS, patch);
    assert_plan(&step_kubelet_defaults, ctx, "");
    return str_or(json_text(tree_of(json_text(patch, "data.kubelet")), "resolvConf"), "none");
}

TEST(the_masters_resolv_conf_is_not_passed_on)
{
    assert_string_equal(resolv_conf_passed_on(""), "none");
    assert_string_equal(resolv_conf_passed_on("kubernetes: {kubelet: {resolvConf: " RESOLVEDS "}}"),
                        RESOLVEDS);
}

TEST(a_node_is_not_given_a_resolv_conf_that_it_lacks)
{
    struct step_context *ctx = node_with("kubernetes: {kubelet: {resolvConf: /a}}", WITHOUT);
    assert_contains(refusal_of(&step_kubelet, ctx)->message, "/a does not exist");
    context_set_file(ctx, "/a", "");
    assert_contains(text_written(plan_of(&step_kubelet, ctx), CONFIG), "resolvConf: /a");
}

TEST(a_node_that_joined_without_its_name_gets_it_without_a_restart)
{
    const char *path = "/var/lib/kubelet/kubeadm-flags.env";
    struct step_context *ctx = worker_context("", JOINED RUNNING("kubelet"));
    context_set_file(ctx, "/var/lib/kubelet/config.yaml", "kind: KubeletConfiguration\n");
    context_run(ctx, &step_kubelet);
    context_set_file(ctx, path, "KUBELET_KUBEADM_ARGS=\"--node-ip=192.0.2.21\"\n");
    struct plan *plan = plan_of(&step_kubelet, ctx);
    assert_int_equal(plan->count, 1);
    assert_contains(text_written(plan, path), "=\"--hostname-override=n1 --node-ip=192.0.2.21\"");
}

TEST(a_changed_setting_is_the_whole_diff)
{
    struct step_context *ctx =
        node_with("kubernetes: {kubelet: {maxPods: 64}}",
                  "authorization:\n  webhook:\n    cacheAuthorizedTTL: 0s\nmaxPods: 110\n"
                  "cgroupDriver: systemd\nclusterDNS:\n- 10.96.0.10\nsyncFrequency: 1m0s\n"
                  "same: 0\nsize: \"0\"\n");
    assert_string_equal(
        action_diff(action_with(plan_of(&step_kubelet_settings, ctx), CONFIG)),
        "@@ -1,7 +1,7 @@\n authorization:\n   webhook:\n     cacheAuthorizedTTL: 0s\n"
        "-maxPods: 110\n+maxPods: 64\n cgroupDriver: systemd\n clusterDNS:\n - 10.96.0.10\n");
}

TEST(a_number_that_becomes_a_string_gets_its_quotes)
{
    struct step_context *ctx =
        node_with("kubernetes: {kubelet: {providerID: '7'}}", "providerID: 7\n");
    assert_contains(text_written(plan_of(&step_kubelet_settings, ctx), CONFIG),
                    "providerID: \"7\"\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dropped_settings_go_and_other_peoples_stay),
        cmocka_unit_test(a_configuration_that_suffices_restarts_nothing),
        cmocka_unit_test(an_invalid_configuration_is_left_alone),
        cmocka_unit_test(a_kubelet_is_not_started_before_it_joins),
        cmocka_unit_test(nodes_that_join_later_get_the_settings_too),
        cmocka_unit_test(a_new_node_loses_a_dropped_setting_that_it_copied),
        cmocka_unit_test(a_systemd_reload_under_gpu_containers_needs_consent),
        cmocka_unit_test(each_host_gets_its_own_resolv_conf),
        cmocka_unit_test(a_resolv_conf_dropped_from_the_inventory_gives_way_to_the_hosts),
        cmocka_unit_test(the_masters_resolv_conf_is_not_passed_on),
        cmocka_unit_test(a_node_is_not_given_a_resolv_conf_that_it_lacks),
        cmocka_unit_test(a_node_that_joined_without_its_name_gets_it_without_a_restart),
        cmocka_unit_test(a_changed_setting_is_the_whole_diff),
        cmocka_unit_test(a_number_that_becomes_a_string_gets_its_quotes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
