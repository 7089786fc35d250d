#include "tests/unit/components/probe.h"

#include "base/file.h"
#include "components/os/system/system.h"

#define UNIT "/etc/systemd/system/gkube-inotify.service"
#define FOLDER "/proc/sys/fs/inotify"
#define WRITABLE \
    "found writable-inotify max_user_instances\nfound writable-inotify max_user_watches\n"
#define VALUES(instances, watches)                         \
    "sysctl fs.inotify.max_user_instances " instances "\n" \
    "sysctl fs.inotify.max_user_watches " watches "\n"

TEST(the_unit_is_installed_once_and_runs_again_when_a_limit_fell)
{
    struct plan *plan =
        plan_of(&step_inotify,
                worker_context("", WRITABLE VALUES("128", "8192") "found " HOOKED_PODS " train\n"));
    assert_string_equal(summaries(plan), "create " UNIT "; start gkube-inotify");
    assert_int_equal(plan_effects(plan), 0);

    const char *installed =
        with_file(WRITABLE RUNNING("gkube-inotify"), UNIT, text_written(plan, UNIT));
    assert_plan(&step_inotify,
                worker_context("", str_format("%s" VALUES("8192", "1048576"), installed)), "");
    assert_plan(&step_inotify,
                worker_context("", str_format("%s" VALUES("8192", "524287"), installed)),
                "restart gkube-inotify");
    assert_plan(&step_undo_inotify, worker_context("", installed),
                "disable gkube-inotify; remove " UNIT);
}

TEST(read_only_limits_are_reported_and_left)
{
    struct plan *plan = plan_of(&step_inotify, worker_context("", VALUES("128", "524288")));
    assert_string_equal(summaries(plan), "");
    assert_contains(notes_of(plan), "`sysctl -w fs.inotify.max_user_instances=8192`");
    assert_lacks(notes_of(plan), "max_user_watches");
}

TEST(a_boot_raises_a_low_limit_and_keeps_a_high_one)
{
    const char *folder = test_directory(), *instances = str_format("%s/max_user_instances", folder),
               *watches = str_format("%s/max_user_watches", folder);
    write_file(instances, "128\n");
    write_file(watches, "1048576\n");
    const char *found =
        shell_output(replaced(probe_script("probes/inotify.sh"), FOLDER, folder), NULL);
    assert_string_equal(found, WRITABLE);

    struct strlist lines =
        str_lines(text_written(plan_of(&step_inotify, worker_context("", found)), UNIT));
    STRLIST_EACH(line, lines)
        if (str_starts(line, "ExecStart="))
            shell_output(replaced(replaced(line + strlen("ExecStart="), "$$", "$"), FOLDER, folder),
                         NULL);
    assert_string_equal(file_read(instances, NULL, &(struct error){0}), "8192\n");
    assert_string_equal(file_read(watches, NULL, &(struct error){0}), "1048576\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_unit_is_installed_once_and_runs_again_when_a_limit_fell),
        cmocka_unit_test(read_only_limits_are_reported_and_left),
        cmocka_unit_test(a_boot_raises_a_low_limit_and_keeps_a_high_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
