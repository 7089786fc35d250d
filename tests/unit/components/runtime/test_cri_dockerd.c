#include "tests/unit/components/context.h"

#include "base/defaults.h"
#include "components/kubernetes/kubelet/kubelet.h"
#include "components/kubernetes/membership/membership.h"
#include "components/preflight/preflight.h"
#include "components/runtime/runtime.h"

#define DOCKER "runtime: docker\nkubernetes: {version: 1.34.3}\n"
#define UNIT "/etc/systemd/system/cri-docker.service"
#define SETTINGS "/etc/default/gkube-cri-docker"
#define PROGRAM "path /usr/local/bin/cri-dockerd\n"

static struct step_context *installed(const char *lines)
{
    struct step_context *bare = worker_context(DOCKER, "");
    struct step_context *ctx = worker_context(DOCKER, lines);
    context_follow(ctx, plan_of(&step_cri_dockerd, bare));
    return ctx;
}

TEST(docker_needs_it_from_1_24)
{
    assert_false(step_cri_dockerd.applies(worker_context(WITH_DOCKER, "")));
    assert_false(step_cri_dockerd.applies(worker_context("", "")));
    assert_true(step_cri_dockerd.applies(worker_context("runtime: docker", "")));
    assert_string_equal(cri_socket("docker", "1.23.17"), "/var/run/dockershim.sock");
    assert_string_equal(cri_socket("docker", "1.24.0"), "unix:///run/cri-dockerd.sock");
}

TEST(only_dockershim_rules_out_docker_29)
{
    assert_plan(&step_preflight, worker_context(DOCKER, "program dockerd 29.0.1\n"), "");
}

TEST(an_old_kubeadm_gets_crictl_for_it)
{
    struct step_context *ctx =
        worker_context("runtime: docker\nkubernetes: {version: 1.30.14}", "");
    assert_contains(summaries(plan_of(&step_binaries, ctx)), "crictl");
    assert_lacks(summaries(plan_of(&step_binaries, worker_context(WITH_DOCKER, ""))), "crictl");
}

TEST(it_is_downloaded_for_the_hosts_processor_and_started_once)
{
    struct plan *plan = plan_of(&step_cri_dockerd, worker_context(DOCKER, "machine aarch64\n"));
    const struct action *download = action_with(plan, "download cri-dockerd");
    assert_true(str_ends(script_variable(download, "url"), ".arm64.tgz"));
    assert_string_equal(script_variable(download, "sha256"), CRI_DOCKERD_ARM64_SHA256);
    assert_contains(text_written(plan, SETTINGS), "=registry.k8s.io/pause:3.10.1\n");
    assert_non_null(action_with(plan, "start cri-docker"));
    assert_plan(&step_cri_dockerd, installed(PROGRAM RUNNING("cri-docker")), "");
}

TEST(a_lost_unit_is_written_again)
{
    struct step_context *ctx = installed(PROGRAM JOINED RUNNING("cri-docker"));
    context_set_file(ctx, UNIT, NULL);
    assert_plan(&step_cri_dockerd, ctx, "create " UNIT "; restart cri-docker");
}

TEST(the_hosts_own_is_kept)
{
    assert_plan(&step_cri_dockerd, worker_context(DOCKER, RUNNING("cri-docker")),
                "restart cri-docker");
    assert_plan(&step_cri_dockerd, worker_context(DOCKER, JOINED RUNNING("cri-dockerd")), "");
    assert_plan(&step_cri_dockerd, worker_context(DOCKER, JOINED "path /run/cri-dockerd.sock\n"),
                "");
    assert_plan(&step_undo_cri_dockerd, worker_context(DOCKER, with_file("", UNIT, "[Unit]\n")),
                "");
}

TEST(leaving_resets_through_it_and_then_removes_it)
{
    struct step_context *ctx =
        installed(with_file("program kubeadm v1.34.3\n", HOST_RECORD, "{\"runtime\": \"docker\"}"));
    assert_string_equal(
        script_variable(action_with(plan_of(&step_reset, ctx), "stop the kubelet"), "socket"),
        "unix:///run/cri-dockerd.sock");
    assert_plan(&step_undo_cri_dockerd, ctx, "stop cri-dockerd; remove " UNIT "; remove " SETTINGS);
}

static const char *gates_for(const char *settings)
{
    return json_compact(json_at(kubelet_settings(worker_context(settings, "")), "featureGates"));
}

TEST(the_gate_that_breaks_its_exec_is_turned_off_where_it_exists)
{
    assert_string_equal(gates_for("runtime: docker\nkubernetes: {version: 1.36.4}"),
                        "{\"ExtendWebSocketsToKubelet\":false}");
    assert_string_equal(gates_for("runtime: docker\nkubernetes: {version: 1.36.4, feature_gates: "
                                  "{ExtendWebSocketsToKubelet: true}}"),
                        "{\"ExtendWebSocketsToKubelet\":true}");
    assert_string_equal(gates_for("kubernetes: {version: 1.36.4}"), "null");
    assert_string_equal(gates_for(DOCKER), "null");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(docker_needs_it_from_1_24),
        cmocka_unit_test(only_dockershim_rules_out_docker_29),
        cmocka_unit_test(an_old_kubeadm_gets_crictl_for_it),
        cmocka_unit_test(it_is_downloaded_for_the_hosts_processor_and_started_once),
        cmocka_unit_test(a_lost_unit_is_written_again),
        cmocka_unit_test(the_hosts_own_is_kept),
        cmocka_unit_test(leaving_resets_through_it_and_then_removes_it),
        cmocka_unit_test(the_gate_that_breaks_its_exec_is_turned_off_where_it_exists),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
