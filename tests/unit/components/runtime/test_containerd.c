#include "tests/unit/components/probe.h"

#include "components/gpu/isolation/isolation.h"
#include "components/runtime/runtime.h"
#include "format/toml.h"
#include "format/toml/syntax.h"

#define CONFIG "/etc/containerd/config.toml"
#define V2 "plugins.\"io.containerd.grpc.v1.cri\""
#define V3 "plugins.\"io.containerd.cri.v1.runtime\""
#define V3_PAUSE "plugins.\"io.containerd.cri.v1.images\".pinned_images.sandbox"
#define PAUSE "\"registry.k8s.io/pause:3.10\""

static struct step_context *host_with(const char *lines, const char *version, const char *config)
{
    lines = str_format(RUNNING("containerd") "%sprogram containerd v%s\n", lines, version);
    return worker_context("kubernetes: {version: 1.33.4}", with_file(lines, CONFIG, config));
}

/* The new file of a GPU host. A second pass over it must change nothing. */
static const char *merged(const char *version, const char *config)
{
    struct step_context *ctx = host_with(T4_CARD, version, config);
    struct plan *plan = plan_of(&step_containerd, ctx);
    assert_string_equal(summaries(plan), "change " CONFIG "; restart containerd");
    context_follow(ctx, plan);
    assert_plan(&step_containerd, ctx, "");
    return text_written(plan, CONFIG);
}

/* As JSON. */
static const char *setting(const char *config, const char *key)
{
    struct error err = {0};
    struct toml *document = toml_parse(config, CONFIG, &err);
    assert_non_null(document);
    json_t *value = toml_get(document, key);
    return value ? json_compact(value) : "unset";
}

TEST(each_version_of_the_file_has_its_own_tables)
{
    static const struct {
        const char *program, *config, *cri, *pause;
    } rows[] = {
        {"1.7.27", "[plugins.cri]\nx = 1\n", "plugins.cri", "plugins.cri.sandbox_image"},
        {"1.7.27", "version = 1\n", "plugins.cri", "plugins.cri.sandbox_image"},
        {"1.7.27", "", V2, V2 ".sandbox_image"},
        {"2.1.4", "version = 2\n", V2, V2 ".sandbox_image"},
        {"2.0.0", "", V3, V3_PAUSE},
        {"2.1.4", "version = 3\n", V3, V3_PAUSE},
        {"2.3.4", "version = 4\n", V3, V3_PAUSE},
    };
    for (size_t i = 0; i < LENGTH(rows); i++) {
        const char *config = merged(rows[i].program, rows[i].config);
        assert_string_equal(setting(config, rows[i].pause), PAUSE);
        assert_true(json_equal(
            tree_of(setting(config, str_format("%s.containerd", rows[i].cri))),
            tree_of(
                "default_runtime_name: nvidia\nruntimes:\n"
                "  runc: {runtime_type: io.containerd.runc.v2, options: {SystemdCgroup: true}}\n"
                "  nvidia:\n    runtime_type: io.containerd.runc.v2\n"
                "    options: {SystemdCgroup: true, BinaryName: " ISOLATING_RUNTIME "}\n")));
    }
}

TEST(only_the_cri_is_taken_off_the_disabled_plugins)
{
    const char *config = merged("2.1.4", "# Docker's\ndisabled_plugins = [\"cri\"]\n");
    assert_string_equal(setting(config, "disabled_plugins"), "[]");
    assert_string_equal(setting(config, "version"), "3");
    assert_contains(config, "# Docker's\n");

    config = merged("1.7.27", "version = 2\ndisabled_plugins = ['io.containerd.grpc.v1.cri', "
                              "'io.containerd.snapshotter.v1.aufs']\n");
    assert_string_equal(setting(config, "disabled_plugins"),
                        "[\"io.containerd.snapshotter.v1.aufs\"]");
}

TEST(the_cni_folder_is_set_in_one_form_only)
{
    const char *config = merged("1.6.20", "version = 2\n[" V2 ".cni]\nbin_dir = '/usr/lib/cni'\n");
    assert_string_equal(setting(config, V2 ".cni"), "{\"bin_dir\":\"/opt/cni/bin\"}");
    config = merged("2.0.5", "version = 3\n");
    assert_string_equal(setting(config, V3 ".cni"), "{\"bin_dir\":\"/opt/cni/bin\"}");
    config = merged("2.1.4", "version = 3\n[" V3 ".cni]\nbin_dir = '/usr/lib/cni'\n");
    assert_string_equal(setting(config, V3 ".cni"), "{\"bin_dir\":\"/opt/cni/bin\"}");
    config = merged("2.1.4", "version = 3\n[" V3 ".cni]\nbin_dirs = ['/own']\n");
    assert_string_equal(setting(config, V3 ".cni"), "{\"bin_dirs\":[\"/own\",\"/opt/cni/bin\"]}");
}

TEST(a_pause_image_from_a_mirror_stays)
{
    const char *config = merged("1.7.27", "version = 2\n[" V2 "]\nsandbox_image = 'own/pause:3'\n");
    assert_string_equal(setting(config, V2 ".sandbox_image"), "\"own/pause:3\"");
    config = merged("1.7.27", "version = 2\n[" V2 "]\nsandbox_image = 'k8s.gcr.io/pause:3.2'\n");
    assert_string_equal(setting(config, V2 ".sandbox_image"), PAUSE);
}

TEST(a_host_without_gpus_gets_no_nvidia_runtime)
{
    struct plan *plan = plan_of(&step_containerd, host_with("", "1.7.27", ""));
    assert_lacks(text_written(plan, CONFIG), "nvidia");
}

TEST(invalid_toml_is_left_alone)
{
    const struct error *err =
        refusal_of(&step_containerd, host_with("", "1.7.27", "version = 2\n[plugins\n"));
    assert_contains(err->message, CONFIG ":2");
    assert_contains(err->hint, "leaves the file alone");
}

TEST(a_restart_disrupts_only_if_it_takes_containers_down)
{
    struct step_context *ctx = host_with("unit KillMode=process\n", "1.7.27", "");
    assert_int_equal(plan_effects(plan_of(&step_containerd, ctx)), 0);
    ctx = host_with("unit KillMode=process\nunit RequiredBy=docker.service\n", "1.7.27", "");
    assert_int_equal(plan_effects(plan_of(&step_containerd, ctx)), EFFECT_DISRUPT);
}

TEST(a_restart_that_an_earlier_run_owes_is_made)
{
    struct step_context *ctx = host_with("path " PENDING_DIR "/containerd\n", "1.7.27", "");
    context_follow(ctx, plan_of(&step_containerd, ctx));
    assert_plan(&step_containerd, ctx, "restart containerd");
}

TEST(an_unversioned_file_with_long_plugin_names_gets_no_second_cri_table)
{
    const char *config = "[plugins.\"io.containerd.grpc.v1.cri\".registry]\nconfig_path = '/a'\n";
    struct step_context *ctx =
        worker_context("", with_file("program containerd 2.1.4\n", CONFIG, config));
    assert_lacks(text_written(plan_of(&step_containerd, ctx), CONFIG), "[plugins.cri");
}

TEST(a_drop_in_that_overrides_containerds_settings_gets_them_too)
{
    const char *drop_in = "/etc/containerd/conf.d/99-nvidia.toml";
    const char *lines = with_file(T4_CARD "program containerd 1.7.27\n", CONFIG,
                                  "version = 2\nimports = ['/etc/containerd/conf.d/*.toml']\n");
    lines = with_file(lines, drop_in,
                      "version = 2\n[plugins.\"io.containerd.grpc.v1.cri\".containerd]\n"
                      "default_runtime_name = 'runc'\n");
    struct step_context *ctx = worker_context("", str_format(RUNNING("containerd") "%s", lines));
    struct plan *plan = plan_of(&step_containerd, ctx);
    assert_string_equal(setting(text_written(plan, drop_in), V2 ".containerd.default_runtime_name"),
                        "\"nvidia\"");
    context_follow(ctx, plan);
    assert_plan(&step_containerd, ctx, "");
}

#define DROP_IN "/etc/containerd/conf.d/99-nvidia.toml"
#define CRI "plugins.\"io.containerd.grpc.v1.cri\""
#define CONTAINERD T4_CARD "program containerd 1.7.27\n"

TEST(a_drop_in_does_not_override_a_mirrors_pause_image)
{
    struct step_context *ctx = worker_context("", CONTAINERD);
    context_set_file(ctx, CONFIG,
                     "version = 2\nimports = ['conf.d/*']\n[" CRI
                     "]\nsandbox_image = 'own/pause:3'\n");
    context_set_file(ctx, DROP_IN, "version = 2\n[" CRI ".containerd]\nsnapshotter = 'native'\n");
    context_run(ctx, &step_containerd);
    assert_string_equal(setting(facts_text(ctx->facts, DROP_IN), CRI ".sandbox_image"),
                        "\"own/pause:3\"");
}

TEST(containerd_2_1_takes_a_file_of_version_1_for_one_of_version_3)
{
    struct plan *plan = plan_of(&step_containerd, host_with("", "2.1.4", "[plugins.cri]\nx = 1\n"));
    assert_string_equal(setting(text_written(plan, CONFIG), V3_PAUSE), PAUSE);
    assert_contains(notes_of(plan), "ignores [plugins.cri]");
}

TEST(every_runtime_like_runc_gets_systemds_cgroups)
{
    const char *config = merged("1.7.27", "version = 2\n[" V2 "]\nsystemd_cgroup = true\n"
                                          "[" V2 ".containerd.runtimes]\n"
                                          "'c.run'.runtime_type = 'io.containerd.runc.v2'\n"
                                          "kata.runtime_type = 'io.containerd.kata.v2'\n");
    assert_string_equal(setting(config, V2 ".containerd.runtimes.'c.run'.options"),
                        "{\"SystemdCgroup\":true}");
    assert_string_equal(setting(config, V2 ".containerd.runtimes.kata.options"), "unset");
    assert_string_equal(setting(config, V2 ".systemd_cgroup"), "false");
}

TEST(the_nvidia_runtime_takes_over_the_former_defaults_settings)
{
    const char *config = merged("1.7.27", "version = 2\n[" V2 ".containerd.runtimes.runc]\n"
                                          "base_runtime_spec = '/memlock.json'\ncni_conf_dir = ''\n"
                                          "options = {BinaryName = 'runc', Root = '/r'}\n");
    assert_true(json_equal(
        tree_of(setting(config, V2 ".containerd.runtimes.nvidia")),
        tree_of("runtime_type: io.containerd.runc.v2\nbase_runtime_spec: /memlock.json\n"
                "options: {SystemdCgroup: true, Root: /r, BinaryName: " ISOLATING_RUNTIME "}")));
}

TEST(a_unit_that_reads_another_file_is_named)
{
    const char *unit = "unit ExecStart={ argv[]=containerd -c %s ; }\n";
    assert_contains(
        refusal_of(&step_containerd, host_with(replaced(unit, "%s", "/a"), "1.7.27", ""))->message,
        CONFIG " is not read, because of the flag -c in containerd.service");
    plan_of(&step_containerd, host_with(replaced(unit, "%s", CONFIG), "1.7.27", ""));
}

TEST(containerd_2_4_gets_a_list_of_cni_folders)
{
    const char *config = merged("2.4.2", "version = 3\n[" V3 ".cni]\nbin_dir = '/theirs'\n");
    assert_string_equal(setting(config, V3 ".cni"),
                        "{\"bin_dir\":\"/theirs\",\"bin_dirs\":[\"/opt/cni/bin\"]}");
    config = merged("2.4.2", "version = 2\n[" V2 ".cni]\nbin_dir = '/usr/lib/cni'\n");
    assert_string_equal(setting(config, V2 ".cni"), "{\"bin_dir\":\"/opt/cni/bin\"}");
}

static struct step_context *upgraded_to_2_4(const char *original)
{
    struct step_context *ctx = host_with("", "2.0.5", original);
    context_run(ctx, &step_containerd);
    json_put(ctx->facts->programs, "containerd", "2.4.2");
    context_run(ctx, &step_containerd);
    assert_string_equal(setting(facts_text(ctx->facts, CONFIG), V3 ".cni"),
                        "{\"bin_dirs\":[\"/opt/cni/bin\"]}");
    assert_plan(&step_containerd, ctx, "");
    return ctx;
}

TEST(gkubes_own_bin_dir_goes_with_2_4_and_down_restores_the_file)
{
    const char *debians = "version = 3\n[" V3 ".cni]\nbin_dir = '/usr/lib/cni'\n";
    for (const char *const *original = LIST_OF("# empty\n", debians); *original; original++)
        assert_string_equal(
            text_written(plan_of(&step_undo_containerd, upgraded_to_2_4(*original)), CONFIG),
            *original);

    struct step_context *ctx = upgraded_to_2_4(debians);
    context_set_file(ctx, CONFIG, str_format("# later\n%s", facts_text(ctx->facts, CONFIG)));
    const char *undone = text_written(plan_of(&step_undo_containerd, ctx), CONFIG);
    assert_string_equal(setting(undone, V3 ".cni"), "{\"bin_dir\":\"/usr/lib/cni\"}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_version_of_the_file_has_its_own_tables),
        cmocka_unit_test(only_the_cri_is_taken_off_the_disabled_plugins),
        cmocka_unit_test(the_cni_folder_is_set_in_one_form_only),
        cmocka_unit_test(a_pause_image_from_a_mirror_stays),
        cmocka_unit_test(a_host_without_gpus_gets_no_nvidia_runtime),
        cmocka_unit_test(invalid_toml_is_left_alone),
        cmocka_unit_test(a_restart_disrupts_only_if_it_takes_containers_down),
        cmocka_unit_test(a_restart_that_an_earlier_run_owes_is_made),
        cmocka_unit_test(an_unversioned_file_with_long_plugin_names_gets_no_second_cri_table),
        cmocka_unit_test(a_drop_in_that_overrides_containerds_settings_gets_them_too),
        cmocka_unit_test(a_drop_in_does_not_override_a_mirrors_pause_image),
        cmocka_unit_test(containerd_2_1_takes_a_file_of_version_1_for_one_of_version_3),
        cmocka_unit_test(every_runtime_like_runc_gets_systemds_cgroups),
        cmocka_unit_test(the_nvidia_runtime_takes_over_the_former_defaults_settings),
        cmocka_unit_test(a_unit_that_reads_another_file_is_named),
        cmocka_unit_test(containerd_2_4_gets_a_list_of_cni_folders),
        cmocka_unit_test(gkubes_own_bin_dir_goes_with_2_4_and_down_restores_the_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
