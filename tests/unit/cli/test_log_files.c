#include "tests/unit/cli/gkube.h"

#include <unistd.h>

#include "cli/cli.h"

#define FOLDER "~/.local/state/gkube"
#define FIRST_LINE "2020-01-01T00:00:00Z gkube 0.1.0 up inventory.yml\n"
#define WHOLE FIRST_LINE "    1.00 exit status 0\n"
#define NO_PROCESS 99999999

static const char *named(const char *cluster, long process)
{
    return str_format(FOLDER "/%s-2020-01-01T000000Z-add-node-%ld.log", cluster, process);
}

static const char *aged(const char *path)
{
    must_run("touch -h -d '31 days ago' %s", path);
    return path;
}

static const char *old_file(const char *path, const char *text)
{
    write_home_file(path, text);
    return aged(path);
}

static bool stays(const char *path)
{
    return *must_run("[ ! -e %s ] && [ ! -L %s ] || echo yes", path, path);
}

/* Newer than those of named(), but old too. */
static void write_logs(int count)
{
    for (int i = 0; i < count; i++)
        write_home_file(str_format(FOLDER "/a-2021-01-01T0000%02dZ-up-1.log", i), WHOLE);
    aged(FOLDER "/a-2021*");
}

static void run(const char *flags)
{
    write_home_file("~/inventory.yml", "masters: '127.0.0.1:1'\n");
    assert_int_equal(gkube("verify %s", flags), EXIT_FAILED);
}

TEST(old_logs_go_and_the_newest_stay)
{
    const char *ended = old_file(named("ended", getpid()), WHOLE);
    const char *killed = old_file(named("killed", NO_PROCESS), FIRST_LINE);
    run("");
    assert_true(stays(ended) && stays(killed));

    write_logs(60);
    run("--log elsewhere");
    assert_true(stays(ended));
    run("");
    assert_false(stays(ended) || stays(killed));
    assert_string_equal(must_run("ls " FOLDER " | wc -l"), "50\n");
    assert_contains(must_run("ls " FOLDER " | head -1"), "T000012Z");
}

TEST(a_log_in_use_stays)
{
    write_logs(50);
    const char *written = named("written", NO_PROCESS);
    write_home_file(written, WHOLE);
    const char *unlocked = old_file(named("unlocked", getpid()), FIRST_LINE);

    /* As from another container, whose processes cannot be seen. */
    unsetenv("XDG_STATE_HOME");
    const char *path, *locked = named("locked", NO_PROCESS);
    struct options options = {.command = find_command("open", &test_error), .inventory = "i"};
    FILE *log = log_open(&options, "c", &path, &test_error);
    fflush(log);
    must_run("mv %s %s", path, locked);
    aged(locked);
    run("");
    assert_true(stays(written) && stays(unlocked) && stays(locked));
    fclose(log);
    run("");
    assert_false(stays(locked));
}

TEST(what_gkube_did_not_name_stays)
{
    const char *fresh = named("fresh", 1), *appended = old_file(named("appended", 1), WHOLE);
    const char *trace = named("trace", 1), *link = named("link", 1), *queue = named("queue", 1);
    run(str_format("--log %s --trace %s", fresh + strlen("~/"), trace + strlen("~/")));
    run(str_format("--log %s", appended + strlen("~/")));
    must_run("ln -s %s %s; mkfifo %s", old_file("~/target", WHOLE), link, queue);
    const char *const *kept =
        LIST_OF(aged(fresh), aged(appended), aged(trace), aged(link), aged(queue), "~/target",
                old_file(named("notes", NO_PROCESS), "my notes\n"),
                old_file(FOLDER "/up.log", WHOLE), old_file(str_format("%s.keep", fresh), WHOLE),
                old_file(FOLDER "/backups/a-2020-01-01T000000Z-up-1.log", WHOLE));
    const char *own = old_file(named("own", 1), WHOLE);
    write_logs(50);
    run("");
    assert_false(stays(own));
    for (; *kept; kept++)
        if (!stays(*kept))
            fail_msg("%s is gone", *kept);
}

TEST(a_linked_folder_is_not_pruned)
{
    write_logs(50);
    const char *old = old_file(named("old", 1), WHOLE);
    must_run("mv " FOLDER " ~/logs; ln -s ~/logs " FOLDER);
    run("");
    assert_true(stays(old));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SSH_TEST(old_logs_go_and_the_newest_stay),
        SSH_TEST(a_log_in_use_stays),
        SSH_TEST(what_gkube_did_not_name_stays),
        SSH_TEST(a_linked_folder_is_not_pruned),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
