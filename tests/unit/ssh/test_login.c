#include <unistd.h>

#include "base/file.h"
#include "ssh/route.h"
#include "tests/unit/ssh/sshd.h"
#include "tests/unit/test.h"

static const char *entry_for(const struct sshd *sshd, const char *key)
{
    return str_format("[127.0.0.1]:%d %s", sshd->host.ssh.port,
                      must_run("cd %s; cat %s.pub", sshd->folder, key));
}

TEST(a_new_key_is_recorded_once_and_openssh_accepts_it)
{
    struct sshd *sshd = sshd_start("");
    write_home_file("~/.ssh/known_hosts", "# no final newline");
    assert_int_equal(log_in(&sshd->host), ERROR_NONE);
    assert_contains(must_run("ssh-keygen -lf %s/ed25519.pub", sshd->folder), test_recorded_key);
    assert_int_equal(log_in(&sshd->host), ERROR_NONE);
    assert_null(test_recorded_key);
    must_run("%s -F none -o BatchMode=yes -o StrictHostKeyChecking=yes "
             "-o UserKnownHostsFile=$HOME/.ssh/known_hosts true",
             remote_login_command(&sshd->host));
}

TEST(strict_takes_only_known_keys_also_hashed_and_of_another_type)
{
    struct sshd *sshd = sshd_start("");
    sshd->host.ssh.host_keys = HOST_KEYS_STRICT;
    assert_int_equal(log_in(&sshd->host), ERROR_HOST_KEY);
    write_home_file("~/.ssh/known_hosts", entry_for(sshd, "ecdsa"));
    must_run("ssh-keygen -H -f ~/.ssh/known_hosts");
    assert_int_equal(log_in(&sshd->host), ERROR_NONE);
}

TEST(changed_and_revoked_keys_are_refused_whatever_ssh_config_says)
{
    struct sshd *sshd = sshd_start("");
    write_home_file("~/.ssh/config", "StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\n");
    write_home_file("~/.ssh/known_hosts", entry_for(sshd, "~/key"));
    assert_int_equal(log_in(&sshd->host), ERROR_HOST_KEY);
    assert_contains(test_error.message, "known_hosts:1");
    assert_contains(test_error.hint, "ssh-keygen -R '[127.0.0.1]:");

    must_run("ssh-keygen -q -N '' -t ecdsa -b 384 -f ~/type_that_sshd_lacks");
    write_home_file("~/.ssh/known_hosts", entry_for(sshd, "~/type_that_sshd_lacks"));
    assert_int_equal(log_in(&sshd->host), ERROR_HOST_KEY);

    const char *entry = entry_for(sshd, "ed25519");
    write_home_file("~/.ssh/known_hosts", str_format("%s@revoked %s", entry, entry));
    assert_int_equal(log_in(&sshd->host), ERROR_HOST_KEY);
    assert_contains(test_error.message, "revoked");
    assert_int_equal(sshd_login_count(sshd), 0);
}

TEST(without_a_writable_home_keys_are_kept_for_the_run)
{
    struct sshd *first = sshd_start(""), *second = sshd_start("");
    write_home_file("~/.ssh/config", "UserKnownHostsFile /dev/null/file\nHostKeyAlias one\n");
    assert_int_equal(log_in(&first->host), ERROR_NONE);
    assert_int_equal(log_in(&second->host), ERROR_HOST_KEY);
}

TEST(a_failed_login_names_its_cause)
{
    static const char *const cases[][2] = {
        {"~/absent", "No such file"}, {"~/key.pub", "not a private key"}, {"~/locked", "ssh-add"},
        {"~/locked.pem", "ssh-add"},  {"~/other", "as root: it refused"},
    };
    struct sshd *sshd = sshd_start("");
    must_run("cd; ssh-keygen -q -N '' -t ed25519 -f other\n"
             "ssh-keygen -q -N phrase -a 1 -t ed25519 -f locked\n"
             "ssh-keygen -q -N phrase -m PEM -t ecdsa -f locked.pem\n"
             "cat locked.pub locked.pem.pub >>%s/authorized",
             sshd->folder);
    for (size_t at = 0; at < LENGTH(cases); at++) {
        sshd->host.ssh.key = path_resolve(cases[at][0], ".");
        assert_int_equal(log_in(&sshd->host), ERROR_AUTHENTICATION);
        assert_contains(error_text(&test_error), cases[at][1]);
    }
    must_run("cp ~/key ~/.ssh/id_ed25519");
    assert_int_equal(log_in(&sshd->host), ERROR_NONE);
}

TEST(the_agent_comes_after_the_inventorys_key)
{
    struct sshd *roomy = sshd_start(""), *tight = sshd_start("MaxAuthTries 2");
    setenv("SSH_AUTH_SOCK", path_resolve("~/agent", "."), 1);
    assert_int_equal(log_in(&(struct host){.address = "127.0.0.1",
                                           .ssh = {.user = "root", .port = roomy->host.ssh.port}}),
                     ERROR_AUTHENTICATION);
    start_in_background("ssh-agent -D -a ~/agent >/dev/null");
    must_run("cd; for n in 1 2 3; do ssh-keygen -q -N '' -t ed25519 -f $n; done\n"
             "for n in $(seq 200); do [ -S agent ] || sleep 0.05; done; ssh-add 1 2 3 key");
    assert_int_equal(log_in(&tight->host), ERROR_NONE);
    roomy->host.ssh.key = tight->host.ssh.key = NULL;
    assert_int_equal(log_in(&roomy->host), ERROR_NONE);
    assert_int_equal(log_in(&tight->host), ERROR_AUTHENTICATION);
    assert_contains(test_error.hint, "MaxAuthTries");
}

TEST(closed_and_silent_ports_are_unreachable)
{
    struct host host = {.address = "127.0.0.1"};
    int listener = listen_on_loopback(&host.ssh.port);
    assert_null(remote_open(test_pool, &host, clock_now() + 200, &test_error));
    assert_int_equal(test_error.code, ERROR_UNREACHABLE);
    close(listener);
    assert_int_equal(log_in(&host), ERROR_UNREACHABLE);
    assert_contains(test_error.message, "refused");
}

TEST(a_login_that_max_startups_drops_is_tried_again)
{
    struct sshd *sshd = sshd_start("MaxStartups 1");
    start_in_background(str_format("bash -c 'exec 3<>/dev/tcp/127.0.0.1/%d; read -r _ <&3; "
                                   ": >~/held; sleep 0.4'",
                                   sshd->host.ssh.port));
    must_run("for n in $(seq 1000); do [ -e ~/held ] || sleep 0.01; done");
    assert_int_equal(log_in(&sshd->host), ERROR_NONE);
}

TEST(ssh_config_fills_what_the_inventory_leaves_out)
{
    write_home_file("~/.ssh/more/a", "Host gpu? !gpu9\n HostName %h.test\n Port=2200 # note\n");
    write_home_file("~/.ssh/config", "Include more/*\nMatch host *.test\n User \"ops\"\n"
                                     " ProxyJump a,me@[::1]:23\nHost gpu9\n ProxyCommand false\n"
                                     "Host loop\n ProxyJump loop\nHost *\n Port 1\n User other\n");
    const struct route *route = route_for_host(&(struct host){.address = "gpu1"});
    assert_string_equal(route_place(route), "gpu1.test port 2200");
    assert_string_equal(route->user, "ops");
    assert_string_equal(route_place(route->bastion), "::1 port 23");
    assert_string_equal(route->bastion->user, "me");
    assert_string_equal(route_place(route->bastion->bastion), "a port 1");

    struct host host = {.address = "gpu1", .ssh = {.user = "u", .port = 5, .bastion = "b"}};
    assert_string_equal(remote_resolve(&host).user, "u");
    assert_int_equal(remote_resolve(&host).port, 5);
    assert_string_equal(route_for_host(&host)->bastion->hostname, "b");
    assert_string_equal(route_for_host(&(struct host){.address = "gpu9"})->proxy_command, "false");
    assert_contains(route_for_host(&(struct host){.address = "loop"})->config_error, "loop");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SSH_TEST(a_new_key_is_recorded_once_and_openssh_accepts_it),
        SSH_TEST(strict_takes_only_known_keys_also_hashed_and_of_another_type),
        SSH_TEST(changed_and_revoked_keys_are_refused_whatever_ssh_config_says),
        SSH_TEST(without_a_writable_home_keys_are_kept_for_the_run),
        SSH_TEST(a_failed_login_names_its_cause),
        SSH_TEST(the_agent_comes_after_the_inventorys_key),
        SSH_TEST(closed_and_silent_ports_are_unreachable),
        SSH_TEST(a_login_that_max_startups_drops_is_tried_again),
        SSH_TEST(ssh_config_fills_what_the_inventory_leaves_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
