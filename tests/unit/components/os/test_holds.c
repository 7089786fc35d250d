/* Holds on the runtime, the toolkit and the driver, and whose they are. */
#include "tests/unit/components/probe.h"

#include "components/os/packages/packages.h"
#include "components/runtime/runtime.h"
#include "workflows/workflows.h"

#define HELD(name, version) "package " name " hold installed " version "\n"
#define ROCKY "os rocky\nos-version 9.5\n"
#define NODE JOINED WORKING_T4 "program containerd 2.1.4\npath " NVIDIA_RUNTIME "\n"
#define LOOSE \
    INSTALLED("containerd.io", "2.1.4-1") INSTALLED("nvidia-container-toolkit", "1.19.1-1")
#define BOTH_HELD HELD("containerd.io", "2.1.4-1") HELD("nvidia-container-toolkit", "1.19.1-1")

TEST(a_running_node_gets_its_holds_without_consent)
{
    const char *busy = NODE LOOSE INSTALLED("docker-ce", "28.0.1-1") "found " HOOKED_PODS " p\n";
    const struct plan *plan = plan_of(&step_runtime_packages, worker_context("", busy));
    assert_string_equal(summaries(plan), "hold containerd.io, nvidia-container-toolkit");
    assert_int_equal(plan_effects(plan), 0);
    assert_plan(&step_runtime_packages,
                worker_context("runtime: docker", str_format("%sprogram dockerd 28.0.1\n", busy)),
                "hold docker-ce, containerd.io, nvidia-container-toolkit");
    assert_plan(&step_runtime_packages, worker_context("", NODE BOTH_HELD), "");
    assert_plan(&step_runtime_packages, worker_context("", NODE LOOSE "path " ADOPTED_MARK "\n"),
                "hold nvidia-container-toolkit");
}

TEST(dnf_holds_once_it_has_its_plugin)
{
    const char *master = ROCKY "program containerd 2.1.4\n" INSTALLED("containerd.io", "2.1.4-1");
    struct step_context *ctx = master_context("", master);
    assert_contains(summaries(plan_of(&step_tools, ctx)), VERSIONLOCK);
    assert_plan(&step_runtime_packages, ctx, "");
    assert_contains(notes_of(plan_of(&step_runtime_packages, ctx)), "is not held");
    assert_plan(&step_runtime_packages,
                master_context("", str_format("%s" INSTALLED(VERSIONLOCK, "4"), master)),
                "hold containerd.io");

    /* A bundle of 0.1.0 for a system without GPUs. */
    ((struct step_options *)ctx->options)->bundle = &(struct pack){.manifest = json_object()};
    assert_lacks(summaries(plan_of(&step_tools, ctx)), VERSIONLOCK);
}

TEST(an_upgrade_moves_past_gkubes_holds_and_no_others)
{
    const char *settings = "runtime: {name: containerd, version: '2.3'}";
    assert_plan(&step_upgrade_packages,
                worker_context(settings, with_file(NODE BOTH_HELD, HELD_RECORD, "containerd.io\n")),
                "record that containerd must restart; unhold containerd.io; "
                "install containerd.io=2.3.*; hold containerd.io");
    assert_plan(&step_upgrade_packages, worker_context(settings, NODE BOTH_HELD),
                "record that containerd must restart; install containerd.io=2.3.*");
}

TEST(a_host_that_leaves_keeps_only_its_administrators_holds)
{
    const char *facts = NODE BOTH_HELD HELD("libcuda1", "580.95.05-1");
    assert_plan(&step_release_holds, worker_context("", facts), "");
    assert_plan(&step_release_holds,
                worker_context("", with_file(facts, HELD_RECORD, "libcuda1\n")), "unhold libcuda1");

    /* gkube 0.1.0 held the driver that it had installed, and never the runtime. */
    facts = with_file(with_file(facts, HOST_RECORD, "{}"), INSTALLED_RECORD,
                      "containerd.io\nlibcuda1\nnvidia-container-toolkit\n");
    assert_plan(&step_release_holds, worker_context("", facts), "unhold libcuda1");

    for (int down = 0; down < 2; down++) {
        const struct workflow *workflow = down ? &workflow_down : &workflow_remove_node;
        size_t at = 0;
        while (at < workflow->step_count && workflow->steps[at] != &step_release_holds)
            at++;
        assert_true(at < workflow->step_count);
    }
}

static const char *folder;

static const char *run(const struct action *action)
{
    const char *script = replaced(replaced(action->script, STATE_DIR, "."), "/run/gkube", ".");
    return shell_output(str_format("set -eu; cd %s; PATH=$PWD:$PATH; logged() { \"$@\"; }\n%s",
                                   folder, replaced(script, "/etc/dnf/plugins", ".")),
                        NULL);
}

static const char *recorded(void)
{
    return shell_output(str_format("cat %s/held 2>/dev/null || echo none", folder), NULL);
}

TEST(the_record_follows_the_holds)
{
    const char *const cases[][3] = {
        {"", "apt-mark hold b a\n", "apt-mark unhold a\n"},
        {ROCKY, "dnf -y --disablerepo=* versionlock add b a\n",
         "dnf -y --disablerepo=* versionlock delete a\n"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        folder = test_directory();
        for (const char *const *name =
                 LIST_OF("apt-mark", "dnf", "dpkg", "dpkg-query", "rpm", "cloud-init");
             *name; name++)
            write_file(str_format("%s/%s", folder, *name),
                       "#!/bin/sh\ncase $1 in showhold) printf 'a\\naa\\ntheirs\\n' ;; "
                       "*) echo \"${0##*/} $*\" ;; esac\n");
        write_file(str_format("%s/versionlock.list", folder), "a-0:1-1.*\naa-0:1-1.*\n");

        struct plan plan = {
            .ctx = worker_context("", str_format("%s" INSTALLED("b", "1"), cases[i][0]))};
        assert_string_equal(run(plan_hold(&plan, str_words("b a"))), cases[i][1]);
        assert_string_equal(recorded(), "a\nb\n");
        assert_string_equal(run(plan_release(&plan, str_words("a gone"))), cases[i][2]);
        assert_string_equal(recorded(), "b\n");
        run(plan_remove(&plan, str_words("b")));
        assert_string_equal(recorded(), "none\n");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_running_node_gets_its_holds_without_consent),
        cmocka_unit_test(dnf_holds_once_it_has_its_plugin),
        cmocka_unit_test(an_upgrade_moves_past_gkubes_holds_and_no_others),
        cmocka_unit_test(a_host_that_leaves_keeps_only_its_administrators_holds),
        cmocka_unit_test(the_record_follows_the_holds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
