/* Commands whose reader stalls or leaves. */
#include "tests/unit/cli/gkube.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"

#define A_FILE (-1)

static void write_inventory(void)
{
    const struct sshd *sshd = sshd_start("");
    write_home_file("~/.ssh/config", "HostName 127.0.0.1\nIdentityFile ~/key\n");
    write_home_file("~/inventory.yml",
                    str_format("ssh: {user: %s, port: %d}\nmasters: m1\nnodes: g[1:3]\n",
                               sshd->host.ssh.user, sshd->host.ssh.port));
}

/* Its reading end stays open until the test program ends. */
static int full_pipe(void)
{
    int ends[2];
    assert_int_equal(pipe2(ends, O_NONBLOCK | O_CLOEXEC), 0);
    while (write(ends[1], (char[PIPE_BUF]){0}, PIPE_BUF) > 0)
        continue;
    fcntl(ends[1], F_SETFL, 0);
    return ends[1];
}

/* Fails the test where it would hang. */
static int finish_in_time(pid_t child)
{
    siginfo_t ended = {0};
    for (millis end = clock_now() + MINUTES(1); !ended.si_pid; clock_sleep(50)) {
        waitid(P_PID, (id_t)child, &ended, WEXITED | WNOHANG | WNOWAIT);
        if (clock_now() > end) {
            kill(child, SIGKILL);
            fail_msg("gkube is still running");
        }
    }
    return finish(child);
}

#define gkube_into(output, progress, command, ...) \
    finish_in_time(start_gkube_into(output, progress, command, LIST_OF(__VA_ARGS__)))

TEST(the_timeout_ends_a_run_that_nobody_reads)
{
    write_inventory();
    int full = full_pipe();
    assert_int_equal(
        gkube_into(full, A_FILE, "exec", "--limit", "m1", "--timeout", "5", "--", "echo a"),
        EXIT_FAILED);
    assert_contains(errors, "--timeout ran out while nothing read it");

    assert_int_equal(
        gkube_into(full, A_FILE, "exec", "--json", "--timeout", "1", "--", "sleep 600"),
        EXIT_FAILED);
    assert_int_equal(gkube_into(full, full, "status", "-v", "--timeout", "1"), EXIT_FAILED);
    assert_int_equal(
        gkube_into(A_FILE, full, "exec", "--json", "--timeout", "1", "--", "sleep 600"),
        EXIT_FAILED);
    assert_contains(str_last_lines(out, 1), "\"code\":\"timeout\"");
}

TEST(the_timeout_ends_a_run_whose_files_nobody_reads)
{
    write_inventory();
    const char *full = str_format("/dev/fd/%d", full_pipe());
    for (const char *const *flag = LIST_OF("--log", "--trace", "--junit"); *flag; flag++) {
        assert_int_equal(gkube_into(A_FILE, A_FILE, "verify", *flag, full, "--timeout", "1"),
                         EXIT_FAILED);
        assert_contains(errors, "error: ");
    }
}

TEST(one_signal_ends_a_run_that_nobody_reads)
{
    write_inventory();
    const char *script = str_format("echo so far; touch %s/begun; sleep 600", path_home());
    for (const char *const *form = LIST_OF("--json", "-v"); *form; form++) {
        int full = full_pipe();
        pid_t child = start_gkube_into(full, full, "exec", LIST_OF(*form, "--", script));
        must_run("for n in $(seq 3000); do [ -e ~/begun ] || sleep 0.02; done; mv ~/begun ~/seen");
        kill(child, SIGTERM);
        assert_int_equal(finish_in_time(child), EXIT_INTERRUPTED);
        must_run("sleep 1; rm -f ~/begun");
    }
    assert_string_equal(must_run("tail -qn1 ~/.local/state/gkube/* | grep -c 'status 130'"), "2\n");
}

TEST(a_late_reader_gets_everything)
{
    write_home_file("~/inventory.yml", "masters: m\nnodes: g[1:1000]\n");
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t child = start_gkube_into(ends[1], A_FILE, "validate", LIST_OF("--json"));
    close(ends[1]);
    clock_sleep(SECONDS(4));
    const json_t *result = json_parse(
        file_read(str_format("/dev/fd/%d", ends[0]), NULL, &test_error), "", &test_error);
    assert_int_equal(json_array_size(json_at(result, "hosts")), 1001);
    assert_int_equal(finish_in_time(child), EXIT_DONE);
}

TEST(a_read_only_command_ends_quietly_with_its_reader)
{
    write_inventory();
    const char *const *lines = LIST_OF("validate --json", "validate -i inventory.yml", "up --help",
                                       "help --man", "status --json");
    for (; *lines; lines++) {
        struct strlist words = str_words(*lines);
        APPEND(words.items, words.count) = NULL;
        pid_t child = start_gkube_into(unread_pipe(), A_FILE, words.items[0], words.items + 1);
        assert_int_equal(finish_in_time(child), EXIT_NO_READER);
        assert_string_equal(errors, "");
    }
    assert_contains(must_run("tail -n1 ~/.local/state/gkube/*"), "exit status 141");
}

TEST(a_command_that_changes_hosts_finishes_without_its_reader)
{
    write_inventory();
    const char *script = str_format("sleep 0.2; echo done >>%s/work", path_home());
    assert_int_equal(
        gkube_into(unread_pipe(), A_FILE, "exec", "--json", "--parallel", "2", "--", script),
        EXIT_NO_READER);
    assert_string_equal(errors, "");
    assert_string_equal(must_run("cat ~/work"), "done\ndone\ndone\ndone\n");

    assert_int_equal(gkube_into(unread_pipe(), A_FILE, "exec", "--", "echo a; exit 3"),
                     EXIT_FAILED);
    assert_contains(errors, "failed on 4 of 4 hosts");
    assert_int_equal(gkube_into(A_FILE, unread_pipe(), "exec", "-v", "--", "echo a"), EXIT_DONE);
    assert_string_equal(out, "g[1-3],m1: a\n");
}

TEST(a_full_disk_is_an_error)
{
    write_home_file("~/inventory.yml", "masters: m\n");
    assert_int_equal(gkube_into(open("/dev/full", O_WRONLY), A_FILE, "validate", "--json"),
                     EXIT_FAILED);
    assert_contains(errors, "cannot write the output: No space left on device");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SSH_TEST(the_timeout_ends_a_run_that_nobody_reads),
        SSH_TEST(the_timeout_ends_a_run_whose_files_nobody_reads),
        SSH_TEST(one_signal_ends_a_run_that_nobody_reads),
        SSH_TEST(a_late_reader_gets_everything),
        SSH_TEST(a_read_only_command_ends_quietly_with_its_reader),
        SSH_TEST(a_command_that_changes_hosts_finishes_without_its_reader),
        SSH_TEST(a_full_disk_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
