/* NVIDIA's runtime: its file, its predecessor, and what keeps GPUs across a reload of systemd. */
#include "tests/unit/components/probe.h"

#include "components/gpu/isolation/isolation.h"
#include "components/gpu/toolkit/toolkit.h"
#include "engine/internal.h"

#define CONFIG "/etc/nvidia-container-runtime/config.toml"
#define LINKS_UNIT "/etc/systemd/system/gkube-device-links.service"
#define VERSION_1 T4_CARD INSTALLED("nvidia-docker", "1.0.1-1") "program dockerd 20.10.24\n"
#define LISTED "found nvidia-docker-listed yes\n"

TEST(the_toolkits_file_is_checked_where_nothing_is_set)
{
    struct step_context *ctx =
        worker_context("gpu: {isolation: false}", with_file(T4_CARD, CONFIG, "a = 1\nb\n"));
    assert_true(step_toolkit.applies(ctx));
    assert_contains(refusal_of(&step_toolkit, ctx)->message, CONFIG ":2:");
    context_set_file(ctx, CONFIG,
                     "\naccept-nvidia-visible-devices-envvar-when-unprivileged = false");
    assert_plan(&step_toolkit, ctx, "create " ISOLATING_RUNTIME);
    assert_contains(notes_of(plan_of(&step_toolkit, ctx)), CONFIG ":2: with accept-");
}

static struct plan *migration(const char *lines)
{
    return plan_of(&step_nvidia_docker,
                   worker_context(WITH_DOCKER, str_format(VERSION_1 LISTED "%s", lines)));
}

TEST(nvidia_docker_1_goes_after_its_containers_and_volumes)
{
    struct plan *plan = migration("found nvidia-docker-container 0a trainer true\n"
                                  "found nvidia-docker-container 0b old false\n");
    assert_string_equal(summaries(plan), "remove the volumes of nvidia-docker 1 with 2 containers "
                                         "(trainer, old); remove nvidia-docker");
    assert_string_equal(script_variable(plan->actions, "containers"), "0a\n0b");
    assert_int_equal(plan_effects(plan), EFFECT_DISRUPT | EFFECT_DELETE_DATA);
    assert_int_equal(plan_effects(migration("")), 0);
}

TEST(a_stopped_container_needs_consent_on_an_idle_host)
{
    struct plan *plan = migration("found nvidia-docker-container 0b old false\n");
    struct strlist affected;
    struct error err = {0};
    unsigned effects = effects_on_workloads(plan_effects(plan), plan->ctx, &affected);
    assert_int_equal(effects, EFFECT_DELETE_DATA);
    refuse_effects(effects, plan, affected, &err);
    assert_contains(err.message, "1 container (old), which deletes data");
}

TEST(it_is_not_removed_blindly_or_without_need)
{
    assert_contains(refusal_of(&step_nvidia_docker, worker_context(WITH_DOCKER, VERSION_1))->hint,
                    "systemctl start docker");
    assert_plan(&step_nvidia_docker, worker_context("", VERSION_1 LISTED), "");
    struct step_context *ctx =
        worker_context("toolkit: {package: nvidia-docker2}", VERSION_1 LISTED);
    assert_contains(summaries(plan_of(&step_nvidia_docker, ctx)), "remove nvidia-docker");
    assert_false(step_nvidia_docker.applies(
        worker_context(WITH_DOCKER, T4_CARD INSTALLED("nvidia-docker", "2.0.3"))));
}

static const char *links_plan(const char *systemd, const char *runc)
{
    return summaries(
        plan_of(&step_device_links,
                worker_context(
                    "", str_format(T4_CARD "found systemd %s\nfound runc %s\n", systemd, runc))));
}

TEST(device_links_are_made_where_runc_or_systemd_needs_them)
{
    const char *both = "create " LINKS_UNIT "; start gkube-device-links";
    assert_string_equal(links_plan("239", "1.2.5"), both);
    assert_string_equal(links_plan("252", "1.1.5+ds1"), both);
    assert_string_equal(links_plan("240", "1.1.7"), "");
    assert_string_equal(links_plan("252", "1.1.2"), "");

    struct step_context *ctx =
        worker_context("", T4_CARD "found systemd 239\n" RUNNING("gkube-device-links"));
    context_run(ctx, &step_device_links);
    assert_plan(&step_device_links, ctx, "");
    assert_plan(&step_undo_device_links, ctx, "disable gkube-device-links; remove " LINKS_UNIT);

    ctx = worker_context("", T4_CARD "found systemd 219\npath " NVIDIA_RUNTIME "\n");
    assert_contains(notes_of(plan_of(&step_device_links, ctx)), "upgrade the toolkit");
}

static void add_task(const char *root, const char *name, const char *old, const char *new)
{
    const char *spec = str_format(
        "{\"process\":{\"env\":[\"HOSTNAME=%s\",\"NVIDIA_VISIBLE_DEVICES=GPU-aa\"]},"
        "\"hooks\":{\"prestart\":[{\"path\":\"/usr/bin/nvidia-container-runtime-hook\"}]},"
        "\"linux\":{\"cgroupsPath\":\"kubepods-pod1.slice:cri-containerd:0a\",\"devices\":[]}}",
        name);
    write_file(str_format("%s/io.containerd.runtime.v2.task/k8s.io/%s/config.json", root, name),
               replaced(spec, old, new));
}

TEST(pods_that_a_reload_would_cut_off_need_consent_for_one)
{
    const char *root = test_directory();
    add_task(root, "exposed", "GPU-aa", "0,1");
    add_task(root, "with-specs", "[]", "[{\"path\":\"/dev/nvidia0\"}]");
    add_task(root, "with-cdi", "runtime-hook", "other");
    add_task(root, "with-cgroupfs", "kubepods-pod1.slice:cri-containerd:", "/kubepods/pod1/");
    add_task(root, "without-gpus", "GPU-aa", "void");
    const char *probe =
        replaced(probe_script(step_device_links.probes[0]), "/run/containerd", root);
    struct step_context *ctx =
        worker_context("", str_format(T4_CARD "%s", shell_output(probe, NULL)));

    struct strlist affected;
    assert_int_equal(effects_on_workloads(reload_effects(ctx->facts), ctx, &affected),
                     EFFECT_DISRUPT);
    assert_string_equal(strlist_join(affected, ", "), "pod exposed");
    assert_contains(notes_of(plan_of(&step_device_links, ctx)), "from 1 pod (exposed)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_toolkits_file_is_checked_where_nothing_is_set),
        cmocka_unit_test(nvidia_docker_1_goes_after_its_containers_and_volumes),
        cmocka_unit_test(a_stopped_container_needs_consent_on_an_idle_host),
        cmocka_unit_test(it_is_not_removed_blindly_or_without_need),
        cmocka_unit_test(device_links_are_made_where_runc_or_systemd_needs_them),
        cmocka_unit_test(pods_that_a_reload_would_cut_off_need_consent_for_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
