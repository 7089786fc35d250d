#include "tests/unit/components/context.h"

#include "base/defaults.h"
#include "components/gpu/plugin/plugin.h"
#include "components/kubernetes/kubelet/kubelet.h"
#include "components/os/packages/packages.h"
#include "components/runtime/runtime.h"

#define LISTS "/etc/apt/sources.list.d/"

TEST(arm64_has_its_own_name_at_each_upstream)
{
    struct step_context *ctx = worker_context("", UBUNTU T4_CARD "machine aarch64\n");
    struct plan *plan = plan_of(&step_repositories, ctx);
    assert_contains(text_written(plan, LISTS "gkube-docker.list"), "/linux/ubuntu noble stable\n");
    assert_contains(text_written(plan, LISTS "gkube-nvidia-toolkit.list"), "/deb/arm64 /\n");
    assert_contains(script_variable(action_with(plan, "repository package"), "url"),
                    "/ubuntu2404/sbsa/");
    assert_contains(script_variable(action_with(plan_of(&step_binaries, ctx), "kubelet"), "url"),
                    "/linux/arm64/kubelet");
}

TEST(nvidia_docker2_comes_with_a_safe_toolkit)
{
    const char *wish = "toolkit: {package: nvidia-docker2}";
    const char *kept = WORKING_T4 "program containerd 1.7.27\npath " NVIDIA_RUNTIME "\n";
    assert_plan(&step_runtime_packages,
                worker_context(
                    wish, str_format("%s" INSTALLED("nvidia-container-toolkit", "1.19.1-1"), kept)),
                "install nvidia-docker2; hold nvidia-container-toolkit, nvidia-docker2");
    assert_contains(
        summaries(plan_of(
            &step_runtime_packages,
            worker_context(
                wish, str_format("%s" INSTALLED("nvidia-container-toolkit", "1.5.1-1"), kept)))),
        "install nvidia-container-toolkit=" TOOLKIT_PACKAGE_VERSION ", ");
}

TEST(an_unsafe_toolkit_is_installed_only_with_a_warning)
{
    struct plan *plan =
        plan_of(&step_runtime_packages, worker_context("toolkit: {version: 1.17.8}", T4_CARD));
    assert_contains(summaries(plan), "libnvidia-container1=1.17.8-1");
    assert_contains(notes_of(plan), "container escapes");
}

TEST(a_runtime_and_toolkit_that_are_there_are_kept)
{
    struct step_context *ctx =
        worker_context("", WORKING_T4 "program containerd 1.7.27\npath " NVIDIA_RUNTIME
                                      "\n" INSTALLED("nvidia-container-toolkit", "1.16.1-1"));
    assert_plan(&step_repositories, ctx, "");
    assert_plan(&step_runtime_packages, ctx, "hold nvidia-container-toolkit");
    assert_contains(notes_of(plan_of(&step_runtime_packages, ctx)), "container escapes");
}

TEST(every_kubernetes_download_has_a_checksum)
{
    struct plan *plan =
        plan_of(&step_binaries, master_context("kubernetes: {version: 1.30.2}", ""));
    assert_contains(summaries(plan), "crictl");
    for (size_t i = 0; i < plan->count; i++)
        assert_string_equal(script_variable(&plan->actions[i], "checksum_url"),
                            str_format("%s.sha256", script_variable(&plan->actions[i], "url")));
}

TEST(a_joined_nodes_kubelet_is_not_replaced)
{
    struct plan *plan =
        plan_of(&step_binaries, worker_context("", JOINED "program kubelet 1.30.1\n"));
    assert_lacks(summaries(plan), "kubelet");
    assert_contains(notes_of(plan), "kubelet 1.30.1 is kept");
}

TEST(containerd_is_of_the_clusters_series_unless_the_inventory_names_one)
{
    struct step_context *ctx = worker_context("", "");
    assert_plan(&step_runtime_packages, ctx,
                "install containerd.io=2.3.*|newest; hold containerd.io");
    ((struct target *)ctx->target)->containerd_series = "2.4";
    assert_plan(&step_runtime_packages, ctx,
                "install containerd.io=2.4.*|newest; hold containerd.io");
    assert_plan(&step_runtime_packages,
                worker_context("runtime: {name: containerd, version: '2.2'}", ""),
                "install containerd.io=2.2.*; hold containerd.io");
}

TEST(the_faulty_toolkit_is_named_where_it_is_installed_or_recorded)
{
    const char *warning = "read-only /etc/nvidia does not start; set `toolkit.version` to 1.20.2";
    struct step_context *ctx = worker_context("", T4_CARD);
    assert_string_equal(notes_of(plan_of(&step_runtime_packages, ctx)), "");
    ((struct target *)ctx->target)->toolkit_version = "1.20.0-1";
    assert_contains(notes_of(plan_of(&step_runtime_packages, ctx)), warning);
    ctx = worker_context("", WORKING_T4 "path " NVIDIA_RUNTIME
                                        "\n" INSTALLED("nvidia-container-toolkit", "1.20.0-1"));
    assert_contains(notes_of(plan_of(&step_runtime_packages, ctx)), warning);
}

TEST(versions_that_are_newer_than_the_defaults_come_with_a_warning)
{
    const struct {
        const struct step *step;
        const char *settings, *warning;
    } cases[] = {
        {&step_binaries, "kubernetes: {version: 1.37.99}", "Kubernetes 1.37.99 is untested"},
        {&step_binaries, "kubernetes: {version: 1.99.0}", "Kubernetes 1.99.0 is untested"},
        {&step_binaries, "kubernetes: {version: '1.36'}", NULL},
        {&step_binaries, "", NULL},
        {&step_plugin, "plugin: {version: 0.99.0}", "device plugin 0.99.0 is untested"},
        {&step_plugin, "", NULL},
        {&step_runtime_packages, "toolkit: {version: 1.99.0}", "Toolkit 1.99.0 is untested"},
        {&step_runtime_packages, "runtime: {name: containerd, version: '2.99'}",
         "containerd 2.99 is untested"},
        {&step_runtime_packages, "runtime: {name: containerd, version: 2.3.99}", NULL},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        const char *notes =
            notes_of(plan_of(cases[i].step, master_context(cases[i].settings, T4_CARD)));
        if (cases[i].warning)
            assert_contains(notes, cases[i].warning);
        else
            assert_string_equal(notes, "");
    }

    struct step_context *ctx = worker_context("", "");
    ((struct target *)ctx->target)->containerd_series = "2.99";
    assert_contains(notes_of(plan_of(&step_runtime_packages, ctx)), "containerd 2.99 is untested");
}

TEST(a_version_that_up_keeps_is_a_difference_with_its_command)
{
    struct step_context *ctx = worker_context(
        "driver: {branch: 595}\ntoolkit: {version: 1.20.2}\nruntime: {version: '2.3'}",
        WORKING_T4 "program containerd 1.7.27\npath " NVIDIA_RUNTIME
                   "\n" INSTALLED("nvidia-container-toolkit", "1.19.1-1"));
    assert_int_equal(json_array_size(plan_of(&step_runtime_packages, ctx)->differences), 2);
    assert_tree(plan_of(&step_driver_packages, ctx)->differences,
                "[{message: 'driver 580.95.05 is kept, and the inventory says 595', command: gkube "
                "upgrade}]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arm64_has_its_own_name_at_each_upstream),
        cmocka_unit_test(nvidia_docker2_comes_with_a_safe_toolkit),
        cmocka_unit_test(an_unsafe_toolkit_is_installed_only_with_a_warning),
        cmocka_unit_test(a_runtime_and_toolkit_that_are_there_are_kept),
        cmocka_unit_test(every_kubernetes_download_has_a_checksum),
        cmocka_unit_test(a_joined_nodes_kubelet_is_not_replaced),
        cmocka_unit_test(containerd_is_of_the_clusters_series_unless_the_inventory_names_one),
        cmocka_unit_test(the_faulty_toolkit_is_named_where_it_is_installed_or_recorded),
        cmocka_unit_test(versions_that_are_newer_than_the_defaults_come_with_a_warning),
        cmocka_unit_test(a_version_that_up_keeps_is_a_difference_with_its_command),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
