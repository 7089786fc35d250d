#include "tests/unit/components/probe.h"

#include "components/runtime/runtime.h"
#include "components/runtime/unit_flags.h"

#define OURS LIMITS_DROP_IN("containerd")
#define THEIRS "/etc/systemd/system/containerd.service.d/override.conf"
#define PACKAGED "/usr/lib/systemd/system/containerd.service"
#define DEFAULTS(soft, hard)                                \
    "found default-limit DefaultLimitNOFILE=" hard "\n"     \
    "found default-limit DefaultLimitNOFILESoft=" soft "\n" \
    "found default-limit DefaultLimitMEMLOCK=8388608\n"     \
    "found default-limit DefaultLimitMEMLOCKSoft=8388608\n"
#define UNIT                                                  \
    "found containerd-unit FragmentPath=" PACKAGED "\n"       \
    "found containerd-unit DropInPaths=" OURS " " THEIRS "\n" \
    "program containerd 2.1.4\nprogram dockerd 28.1.1\n"
#define CONTAINERD RUNNING("containerd") "unit KillMode=process\n"
#define FILES "LimitNOFILE=1048576\n"
#define MEMORY "LimitMEMLOCK=infinity\n"

static struct step_context *host_with(const char *settings, const char *lines)
{
    return worker_context(settings, str_format(UNIT DEFAULTS("1024", "524288") "%s", lines));
}

/* What gkube's drop-in sets. A second pass must change nothing. */
static const char *limits_of(struct step_context *ctx)
{
    const struct step *step = uses_docker(ctx) ? &step_docker_limits : &step_containerd;
    context_run(ctx, step);
    assert_plan(step, ctx, "");
    const char *text = facts_text(ctx->facts, OURS);
    return text ? strstr(text, "[Service]\n") + strlen("[Service]\n") : "none";
}

TEST(pods_get_open_files_and_with_gpus_locked_memory)
{
    assert_string_equal(limits_of(host_with("", CONTAINERD)), FILES);
    assert_string_equal(limits_of(host_with("", CONTAINERD T4_CARD)), FILES MEMORY);
    assert_string_equal(limits_of(host_with(WITH_DOCKER, CONTAINERD T4_CARD)), FILES MEMORY);
    assert_plan(&step_containerd, host_with("", CONTAINERD),
                "create /etc/containerd/config.toml; create " OURS "; restart containerd");
}

TEST(an_administrators_limit_and_a_higher_one_stay)
{
    const struct {
        const char *lines, *expected;
    } cases[] = {
        {with_file("", THEIRS, "[Service]\n LimitNOFILE = 4096\n"), MEMORY},
        {with_file("", THEIRS, "[Service]\n#LimitNOFILE=4096\nLimitMEMLOCK=64M\n"), FILES},
        {with_file("", PACKAGED, "LimitNOFILE=infinity\n" MEMORY), "none"},
        {with_file("", PACKAGED, "LimitNOFILE=65536\nLimitMEMLOCK=64M\n"), FILES MEMORY},
        {DEFAULTS("2097152", "2097152"), MEMORY},
        {DEFAULTS("1024", "1073741816"), "LimitNOFILE=1048576:1073741816\n" MEMORY},
        {"path " KUBELET_CONF "\npath " ADOPTED_MARK "\n", "none"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_string_equal(
            limits_of(host_with("", str_format(CONTAINERD T4_CARD "%s", cases[i].lines))),
            cases[i].expected);
}

TEST(giving_way_and_leaving_restart_nothing)
{
    struct step_context *ctx = host_with("", CONTAINERD);
    limits_of(ctx);
    assert_plan(&step_undo_limits, ctx, "remove " OURS);
    context_set_file(ctx, THEIRS, "[Service]\nLimitNOFILE=4096\n");
    assert_plan(&step_containerd, ctx, "remove " OURS);
}

static unsigned effects_on_a_running_node(const char *settings, const char *lines)
{
    struct step_context *ctx =
        host_with(settings, str_format(JOINED CONTAINERD "%s" WORKING_T4, lines));
    limits_of(ctx);
    context_set_file(ctx, OURS, NULL);
    struct plan *plan = plan_of(uses_docker(ctx) ? &step_docker_limits : &step_containerd, ctx);
    assert_string_equal(summaries(plan), "create " OURS "; restart containerd");
    return plan_effects(plan);
}

TEST(a_running_node_takes_its_turn_and_harms_no_job_without_consent)
{
    for (const char *const *settings = LIST_OF("", WITH_DOCKER); *settings; settings++) {
        assert_int_equal(effects_on_a_running_node(*settings, ""), EFFECT_TAKE_TURNS);
        assert_true(effects_on_a_running_node(*settings, "found " HOOKED_PODS " train\n") &
                    EFFECT_RELOAD_SYSTEMD);
        assert_true(effects_on_a_running_node(*settings, "unit RequiredBy=docker.service\n") &
                    EFFECT_DISRUPT);
    }
}

TEST(a_docker_that_starts_its_own_containerd_gets_them_itself)
{
    struct plan *plan =
        plan_of(&step_docker_limits, host_with(WITH_DOCKER, JOINED RUNNING("docker")));
    assert_string_equal(summaries(plan), "create " LIMITS_DROP_IN("docker") "; restart docker");
    assert_true(plan_effects(plan) & EFFECT_DISRUPT);

    const char *crashed =
        RUNNING("docker") "unit ExecStart={ argv[]=dockerd --containerd=/c ; }\n"
                          "unit \nunit Id=containerd.service\nunit LoadState=loaded\n";
    assert_plan(&step_docker_limits, host_with(WITH_DOCKER, crashed),
                "create " OURS "; start containerd");
}

TEST(a_restart_that_an_earlier_run_owes_is_made)
{
    struct step_context *ctx =
        host_with(WITH_DOCKER, CONTAINERD "path " PENDING_DIR "/containerd-unit\n");
    context_run(ctx, &step_docker_limits);
    assert_plan(&step_docker_limits, ctx, "restart containerd");
}

TEST(the_probe_asks_for_systemds_defaults)
{
    const char *systemctl = "systemctl() { for word; do case $word in *Soft) echo $word=1024 ;;\n"
                            "Default*) echo $word=524288 ;; esac; done; }\n";
    const char *found =
        shell_output(str_format("%s%s", systemctl, probe_script(RUNTIME_UNITS)), NULL);
    assert_string_equal(
        limits_of(worker_context("", str_format(UNIT CONTAINERD T4_CARD "%s", found))),
        FILES MEMORY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pods_get_open_files_and_with_gpus_locked_memory),
        cmocka_unit_test(an_administrators_limit_and_a_higher_one_stay),
        cmocka_unit_test(giving_way_and_leaving_restart_nothing),
        cmocka_unit_test(a_running_node_takes_its_turn_and_harms_no_job_without_consent),
        cmocka_unit_test(a_docker_that_starts_its_own_containerd_gets_them_itself),
        cmocka_unit_test(a_restart_that_an_earlier_run_owes_is_made),
        cmocka_unit_test(the_probe_asks_for_systemds_defaults),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
