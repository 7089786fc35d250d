/* The real shell of the lease, with its folder moved into the test's. */
#include "tests/unit/test.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "format/template.h"

#define PREFIX "/run/gkube"

enum {
    HELD_BY_ANOTHER = 75
};

static const char *moved(const char *script, const char *folder)
{
    struct strbuf text = {0};
    for (const char *at; (at = strstr(script, PREFIX)); script = at + strlen(PREFIX))
        strbuf_addf(&text, "%.*s%s/run", (int)(at - script), script, folder);
    strbuf_add(&text, script);
    return text.data;
}

/* What it prints goes to the file `id` in the folder. */
static pid_t start_after_looking(const char *folder, const char *id, int seconds, bool renewing,
                                 const char *looked_at, const char *boot_id)
{
    json_t *variables = json_pack(
        "{s:s?, s:s?, s:s, s:s, s:i, s:b}", "looked_at", looked_at, "boot_id", boot_id, "id", id,
        "holder", str_format("%s's \"up\" \\n $x *", id), "seconds", seconds, "renewing", renewing);
    char *arguments[] = {str_copy("sh"), str_copy("-c"),
                         str_copy(moved(template_script("host/lease.sh", variables), folder)),
                         NULL};
    pid_t child;
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, str_format("%s/%s", folder, id),
                                     O_WRONLY | O_CREAT | O_TRUNC, 0600);
    assert_int_equal(posix_spawn(&child, "/bin/sh", &files, NULL, arguments, environ), 0);
    posix_spawn_file_actions_destroy(&files);
    return child;
}

static pid_t start(const char *folder, const char *id, int seconds, bool renewing)
{
    return start_after_looking(folder, id, seconds, renewing, NULL, NULL);
}

static bool got_lease(pid_t child)
{
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(status == 0 || WEXITSTATUS(status) == HELD_BY_ANOTHER);
    return status == 0;
}

TEST(a_second_run_is_told_who_holds_the_lease)
{
    struct error err = {0};
    const char *folder = test_directory();
    assert_true(got_lease(start(folder, "a", 60, false)));
    assert_false(got_lease(start(folder, "b", 60, false)));
    assert_string_equal(file_read(str_format("%s/b", folder), NULL, &err), "a's \"up\" \\n $x *\n");
    assert_true(got_lease(start(folder, "a", 60, true)));
}

TEST(only_the_holder_can_give_the_lease_up)
{
    const char *folder = test_directory();
    assert_true(got_lease(start(folder, "a", 60, false)));
    assert_false(got_lease(start(folder, "b", 0, true)));
    assert_true(got_lease(start(folder, "a", 0, true)));
    assert_true(got_lease(start(folder, "b", 60, false)));
}

TEST(a_lease_that_ran_out_is_lost_once_another_run_has_had_it)
{
    const char *folder = test_directory();
    assert_true(got_lease(start(folder, "a", -1, false)));
    assert_true(got_lease(start(folder, "a", -1, true)));
    assert_true(got_lease(start(folder, "b", 60, false)));
    assert_true(got_lease(start(folder, "b", 0, true)));
    assert_false(got_lease(start(folder, "a", 60, true)));
}

TEST(a_lease_is_renewed_after_a_reboot_has_emptied_the_folder)
{
    const char *folder = test_directory();
    assert_true(got_lease(start(folder, "a", 60, true)));
    assert_false(got_lease(start(folder, "b", 60, false)));
}

TEST(one_of_many_runs_that_start_together_wins)
{
    const char *folder = test_directory();
    pid_t children[12];
    size_t winners = 0;
    for (size_t i = 0; i < LENGTH(children); i++)
        children[i] = start(folder, str_format("id%zu", i), 60, false);
    for (size_t i = 0; i < LENGTH(children); i++)
        winners += got_lease(children[i]);
    assert_int_equal(winners, 1);
}

TEST(a_run_that_looked_first_is_refused_if_another_has_been_there_since)
{
    struct error err = {0};
    const char *folder = test_directory();
    const char *boot = str_trim(file_read("/proc/sys/kernel/random/boot_id", NULL, &err));
    const char *now = str_split(file_read("/proc/uptime", NULL, &err), '.').items[0];
    assert_true(got_lease(start(folder, "a", 0, false)));
    assert_false(got_lease(start_after_looking(folder, "b", 60, false, now, boot)));

    assert_true(got_lease(start(folder, "a", -30, false)));
    assert_false(got_lease(start_after_looking(folder, "b", 60, false, now, "an earlier boot")));
    assert_true(got_lease(start_after_looking(folder, "b", 60, false, now, boot)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_that_looked_first_is_refused_if_another_has_been_there_since),
        cmocka_unit_test(a_second_run_is_told_who_holds_the_lease),
        cmocka_unit_test(only_the_holder_can_give_the_lease_up),
        cmocka_unit_test(a_lease_that_ran_out_is_lost_once_another_run_has_had_it),
        cmocka_unit_test(a_lease_is_renewed_after_a_reboot_has_emptied_the_folder),
        cmocka_unit_test(one_of_many_runs_that_start_together_wins),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
