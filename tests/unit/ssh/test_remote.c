#include <unistd.h>

#include "base/file.h"
#include "ssh/exec/script.h"
#include "ssh/route.h"
#include "tests/unit/ssh/sshd.h"
#include "tests/unit/test.h"

static struct error err;

static struct remote_output run(struct remote *remote, const char *script)
{
    struct remote_output output;
    if (remote_run(remote, script, soon(), &output, &err))
        fail_msg("%s", error_text(&err));
    return output;
}

static enum error_code failure_of(struct remote *remote, const char *script, millis deadline)
{
    struct remote_output output;
    assert_int_equal(remote_run(remote, script, deadline, &output, &err), -1);
    return err.code;
}

TEST(a_script_runs_in_a_fixed_environment_without_the_logins_noise)
{
    struct sshd *sshd = sshd_start("ForceCommand printf hi; echo oh >&2; umask 077; "
                                   "\\$SSH_ORIGINAL_COMMAND; echo bye");
    struct remote *remote = must_open(&sshd->host);
    struct remote_output output =
        run(remote, "cat\nprintf '%s ' \"$LC_ALL\" $PWD $(umask) \"it's\"\necho bad >&2\nexit 7");
    assert_string_equal(output.out, "C / 0022 it's ");
    assert_string_equal(output.errors, "bad\n");
    assert_int_equal(output.status, 7);
    assert_int_equal(run(remote, "} if").status, 2);
    assert_string_equal(run(remote, "set -e; trap 'echo t' EXIT; false; echo no").out, "t\n");
    assert_string_equal(remote_peer_address(remote), "127.0.0.1");
    remote_close(remote);
}

TEST(large_scripts_and_outputs_pass_up_to_the_limit)
{
    struct remote *remote = must_open(&sshd_start("RekeyLimit 1M")->host);
    assert_string_equal(run(remote, str_format("wc -c <<E\n%5000000s\nE", "")).out, "5000001\n");
    struct remote_output output = run(remote, "yes | head -c 3000000 >&2; yes | head -c 4000000");
    assert_int_equal(strlen(output.errors), 3000000);
    assert_int_equal(strlen(output.out), 4000000);
    assert_int_equal(failure_of(remote, "yes", soon()), ERROR_COMMAND);
    assert_contains(err.message, "32 MB");
    remote_close(remote);
}

TEST(a_connection_outlasts_a_timeout_and_background_children)
{
    struct remote *remote = must_open(&sshd_start("MaxSessions 2")->host);
    assert_int_equal(failure_of(remote, "sleep 2", clock_now() + 300), ERROR_TIMEOUT);
    for (int count = 0; count < 30; count++)
        assert_string_equal(run(remote, "echo ok").out, "ok\n");
    struct remote_output output;
    assert_int_equal(remote_run(remote, "sleep 3 &", clock_now() + SECONDS(2), &output, &err), 0);
    remote_close(remote);
}

TEST(a_lost_connection_is_unreachable)
{
    struct sshd *sshd = sshd_start("");
    struct remote *asked = must_open(&sshd->host), *used = must_open(&sshd->host);
    assert_int_equal(failure_of(used, "kill -9 $$", soon()), ERROR_UNREACHABLE);
    assert_true(remote_is_alive(asked));
    sshd_drop_connections(sshd);
    assert_int_equal(failure_of(used, "true", soon()), ERROR_UNREACHABLE);
    for (millis deadline = soon(); remote_is_alive(asked); clock_sleep(5))
        assert_true(clock_now() < deadline);
    assert_int_equal(failure_of(asked, "true", soon()), ERROR_UNREACHABLE);
    remote_close(asked);
    remote_close(used);
}

TEST(a_silent_command_lives_on_and_a_dead_host_is_noticed)
{
    struct sshd *direct = sshd_start(""), *hidden = sshd_start(""), *bastion = sshd_start("");
    hidden->host.ssh.bastion = str_format("ops@127.0.0.1:%d", bastion->host.ssh.port);
    write_home_file("~/.ssh/config", "ServerAliveInterval 1\nServerAliveCountMax 1\n");
    assert_int_equal(route_for_host(&direct->host)->alive_timeout, SECONDS(2));

    /* The bastion's connection is as silent as the host's. */
    struct remote *remote = must_open(&hidden->host);
    assert_string_equal(run(remote, "sleep 3.5; echo built").out, "built\n");
    remote_close(remote);

    remote = must_open(&direct->host);
    run(remote, "true");
    sshd_freeze_connections(direct);
    assert_int_equal(failure_of(remote, "true", soon()), ERROR_UNREACHABLE);
    assert_contains(err.message, "stopped answering");
    remote_close(remote);
}

TEST(this_machine_needs_no_sshd_and_keeps_the_operators_variables_out)
{
    setenv("KUBECONFIG", "/the/operators", 1);
    struct host host = {.address = "localhost", .ssh = {.is_local = true}};
    struct remote *remote = must_open(&host);
    struct remote_command command = {
        .script = str_format("echo \"$PWD${KUBECONFIG-}\"; wc -c >&2 <<E\n%300000s\nE\nexit 3", ""),
        .output_limit = 1 << 20,
        .as_login_user = true};
    struct remote_output output;
    assert_int_equal(remote_run_command(remote, &command, soon(), &output, &err), 0);
    assert_string_equal(output.out, str_format("%s\n", path_home()));
    assert_string_equal(output.errors, "300001\n");
    assert_int_equal(output.status, 3);
    remote_close(remote);

    struct tunnel *tunnel = tunnel_new(test_pool, &host);
    int port, listener = listen_on_loopback(&port);
    int near = tunnel_connect_tcp(tunnel, "127.0.0.1", port, soon(), &err);
    assert_int_equal(write(near, "x", 1), 1);
    close(near);
    close(listener);
    assert_int_equal(tunnel_connect(tunnel, "127.0.0.1", port, soon(), &err), -1);
    assert_int_equal(err.code, ERROR_UNREACHABLE);
    tunnel_free(tunnel);
}

TEST(a_host_needs_no_sftp_and_a_single_session)
{
    struct sshd *sshd = sshd_start("MaxSessions 1");
    must_run("! echo ls | sftp -b - -F none -i ~/key -P %d -o StrictHostKeyChecking=no "
             "-o UserKnownHostsFile=/dev/null root@127.0.0.1 || exit 1",
             sshd->host.ssh.port);
    struct remote *remote = must_open(&sshd->host);
    for (int count = 0; count < 10; count++)
        assert_string_equal(run(remote, "echo ok").out, "ok\n");
    remote_close(remote);
}

TEST(a_script_that_was_cut_short_does_not_start)
{
    const char *text =
                   script_wrap("echo r''an\n}\necho r''an", (struct wrapping){.marker = "MARK"}),
               *folder = test_directory();
    file_write(str_format("%s/whole", folder), text, 0600, &err);
    assert_contains(must_run("sh -s <%s/whole", folder), "ran\n");
    const char *output = must_run("for n in $(seq %zu); do head -c $n %s/whole | sh -s || :; done",
                                  strlen(text) - 2, folder);
    assert_lacks(output, "ran\n");
    assert_lacks(output, "MARK");
}

TEST(markers_may_arrive_in_pieces)
{
    struct capture capture = {0};
    for (const char *at = "noise MAMARKout MARMARK042after"; *at; at++)
        capture_add(&capture, "MARK", at, 1);
    assert_string_equal(capture_text(&capture), "out MAR");
    assert_int_equal(capture.status, 42);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SSH_TEST(a_script_runs_in_a_fixed_environment_without_the_logins_noise),
        SSH_TEST(large_scripts_and_outputs_pass_up_to_the_limit),
        SSH_TEST(a_connection_outlasts_a_timeout_and_background_children),
        SSH_TEST(a_lost_connection_is_unreachable),
        SSH_TEST(a_silent_command_lives_on_and_a_dead_host_is_noticed),
        SSH_TEST(this_machine_needs_no_sshd_and_keeps_the_operators_variables_out),
        SSH_TEST(a_host_needs_no_sftp_and_a_single_session),
        cmocka_unit_test(a_script_that_was_cut_short_does_not_start),
        cmocka_unit_test(markers_may_arrive_in_pieces),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
