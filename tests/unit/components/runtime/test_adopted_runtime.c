/* A runtime in a cluster that gkube did not build gets NVIDIA's runtime, and nothing else. */
#include "tests/unit/components/adopted.h"

#include "components/runtime/runtime.h"
#include "format/toml.h"

#define CONFIG "/etc/containerd/config.toml"
#define DAEMON_JSON "/etc/docker/daemon.json"
#define CRI "plugins.\"io.containerd.grpc.v1.cri\""
#define HEAD "version = 2\n[" CRI "]\nsandbox_image = \"k8s.gcr.io/pause:3.2\"\n"
#define RUNTIME(name, options)                                                           \
    "[" CRI ".containerd.runtimes." name "]\nruntime_type = \"io.containerd.runc.v2\"\n" \
    "[" CRI ".containerd.runtimes." name ".options]\n" options "\n"

static struct step_context *containerd_host(const char *lines, const char *config)
{
    lines = str_format("%s" T4_CARD RUNNING("containerd") "program containerd v1.7.2\n", lines);
    return in_adopted(worker_context("", with_file(lines, CONFIG, config)),
                      kubeadm_objects("1.30.2"));
}

/* The CRI's table afterwards. A second pass must change nothing. */
static json_t *merged(const char *lines, const char *config)
{
    struct error err = {0};
    struct step_context *ctx = containerd_host(lines, config);
    context_run(ctx, &step_containerd);
    assert_plan(&step_containerd, ctx, "");
    return toml_get(toml_parse(facts_text(ctx->facts, CONFIG), CONFIG, &err), CRI);
}

TEST(containerd_keeps_its_pause_image_folders_and_cgroups)
{
    json_t *cri = merged(BY_HAND, HEAD);
    assert_string_equal(json_text(cri, "containerd.default_runtime_name"), "nvidia");
    assert_string_equal(json_text(cri, "sandbox_image"), "k8s.gcr.io/pause:3.2");
    assert_non_null(json_at(cri, "containerd.runtimes.runc"));
    assert_null(json_at(cri, "cni"));
    assert_lacks(json_compact(cri), "SystemdCgroup");
}

TEST(the_new_default_gets_the_old_ones_cgroup_driver_and_other_runtimes_keep_theirs)
{
    json_t *cri = merged(BY_HAND, HEAD RUNTIME("runc", "SystemdCgroup = true")
                                      RUNTIME("nvidia", "SystemdCgroup = false")
                                          RUNTIME("other", "SystemdCgroup = false"));
    assert_true(json_is_true(json_at(cri, "containerd.runtimes.nvidia.options.SystemdCgroup")));
    assert_true(json_is_false(json_at(cri, "containerd.runtimes.other.options.SystemdCgroup")));
}

TEST(a_default_runtime_that_serves_gpus_is_left_alone)
{
    const char *config = HEAD "[" CRI ".containerd]\ndefault_runtime_name = \"gpu\"\n" RUNTIME(
        "gpu", "BinaryName = \"/opt/toolkit/nvidia-container-runtime\"");
    assert_plan(&step_containerd, containerd_host(BY_HAND, config), "");
}

TEST(a_new_node_gets_the_clusters_cgroup_driver)
{
    assert_lacks(json_compact(merged("", HEAD RUNTIME("runc", "SystemdCgroup = true"))),
                 "\"SystemdCgroup\":true");
    struct step_context *ctx =
        in_adopted(worker_context("", RUNNING("docker") "docker runc systemd false\n"),
                   kubeadm_objects("1.30.2"));
    assert_contains(summaries(plan_of(&step_docker, ctx)), "restart docker");
    context_run(ctx, &step_docker);
    assert_contains(facts_text(ctx->facts, DAEMON_JSON), "native.cgroupdriver=cgroupfs");
    assert_null(text_written(plan_of(&step_undo_docker, ctx), DAEMON_JSON));
}

TEST(docker_keeps_its_cgroup_driver_also_when_gkube_leaves)
{
    const char *lines = BY_HAND T4_CARD RUNNING("docker") "docker runc systemd true\n";
    struct step_context *ctx = in_adopted(worker_context("", with_file(lines, DAEMON_JSON, "{}")),
                                          kubeadm_objects("1.30.2"));
    assert_int_equal(plan_effects(plan_of(&step_docker, ctx)), 0);
    context_run(ctx, &step_docker);
    assert_lacks(facts_text(ctx->facts, DAEMON_JSON), "cgroupdriver");

    context_set_file(
        ctx, DAEMON_JSON,
        "{\"default-runtime\": \"nvidia\", \"exec-opts\": [\"native.cgroupdriver=cgroupfs\"]}");
    assert_tree(tree_of(text_written(plan_of(&step_undo_docker, ctx), DAEMON_JSON)),
                "exec-opts: [native.cgroupdriver=cgroupfs]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(containerd_keeps_its_pause_image_folders_and_cgroups),
        cmocka_unit_test(
            the_new_default_gets_the_old_ones_cgroup_driver_and_other_runtimes_keep_theirs),
        cmocka_unit_test(a_default_runtime_that_serves_gpus_is_left_alone),
        cmocka_unit_test(a_new_node_gets_the_clusters_cgroup_driver),
        cmocka_unit_test(docker_keeps_its_cgroup_driver_also_when_gkube_leaves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
