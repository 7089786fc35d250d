#include "base/file.h"
#include "tests/unit/ssh/sshd.h"
#include "tests/unit/test.h"

static void authorize(const struct sshd *sshd, const char *key)
{
    must_run("cat %s.pub >%s/authorized", key, sshd->folder);
}

static void start_agent(const char *keys)
{
    setenv("SSH_AUTH_SOCK", path_resolve("~/agent", "."), 1);
    start_in_background("ssh-agent -D -a ~/agent >/dev/null");
    must_run("cd; for n in $(seq 600); do [ -S agent ] || sleep 0.05; done; ssh-add %s", keys);
}

static struct sshd *sshd_with_locked_key(const char *settings, const char *options)
{
    struct sshd *sshd = sshd_start(settings);
    must_run("ssh-keygen -q -N 'open sesame' -a 1 %s -f ~/locked", options);
    authorize(sshd, "~/locked");
    sshd->host.ssh.key = path_resolve("~/locked", ".");
    return sshd;
}

TEST(an_encrypted_key_is_asked_for_once_for_all_hosts_and_their_bastion)
{
    struct sshd *sshd = sshd_with_locked_key("", "-t ed25519"), *bastion = sshd_start("");
    authorize(bastion, "~/locked");
    struct host *hosts = copies_of(&sshd->host, 6);
    hosts[0].ssh.bastion = hosts[1].ssh.bastion =
        str_format("ops@127.0.0.1:%d", bastion->host.ssh.port);
    answer_with("a slip\nopen sesame");
    assert_int_equal(log_in_together(hosts, 6), 6);
    assert_int_equal(test_questions.count, 2);
    assert_contains(test_questions.items[0], "locked");

    answer_with("\n");
    assert_int_equal(log_in_together(hosts, 6), 0);
    assert_int_equal(test_questions.count, 1);
    assert_contains(test_error.message, "is encrypted");
}

TEST(a_slow_answer_outlasts_the_deadline_and_the_grace_time)
{
    struct sshd *sshd = sshd_with_locked_key("LoginGraceTime 2\nLogLevel VERBOSE", "-t ecdsa");
    answer_with("open sesame");
    test_answer_delay = SECONDS(4);
    struct remote *remote =
        remote_open(test_pool, &sshd->host, clock_now() + SECONDS(3), &test_error);
    assert_non_null(remote);
    remote_close(remote);
    assert_int_equal(test_questions.count, 1);
    assert_int_equal(sshd_log_count(sshd, "Connection from"), 2);
}

TEST(nobody_is_asked_for_a_key_that_is_refused_or_in_the_agent)
{
    struct sshd *sshd = sshd_with_locked_key("", "-t ed25519"), *stranger = sshd_start("");
    must_run("cd; rm locked.pub; cp locked open; ssh-keygen -q -p -P 'open sesame' -N '' -f open");
    answer_with("");
    stranger->host.ssh.key = sshd->host.ssh.key;
    assert_int_equal(log_in(&stranger->host), ERROR_AUTHENTICATION);
    assert_contains(test_error.message, "it refused");
    start_agent("open");
    must_log_in(&sshd->host);
    assert_int_equal(test_questions.count, 0);
}

TEST(a_key_and_its_passphrase_may_come_from_variables_files_and_pipes)
{
    struct sshd *sshd = sshd_with_locked_key("", "-t rsa -b 2048 -m PEM");
    struct ssh_settings *ssh = &sshd->host.ssh;
    ssh->passphrase = secret_in_variable("ssh.passphrase_env", "PHRASE", "not this one");
    assert_int_equal(log_in(&sshd->host), ERROR_AUTHENTICATION);
    assert_contains(test_error.message, "ssh.passphrase_env does not decrypt");

    must_run("mkfifo ~/pipe");
    start_in_background("echo open sesame >~/pipe");
    ssh->passphrase =
        (struct named_secret){.key = "ssh.passphrase_file", .file = path_resolve("~/pipe", ".")};
    ssh->key = NULL;
    ssh->key_text = secret_in_variable("ssh.key_env", "KEY", must_run("cat ~/locked"));
    assert_int_equal(log_in_together(copies_of(&sshd->host, 3), 3), 3);

    authorize(sshd, "~/key");
    ssh->key_text = secret_in_variable("ssh.key_env", "CRLF", must_run("sed 's/$/\\r/' ~/key"));
    must_log_in(&sshd->host);
    ssh->key_text = secret_in_variable("ssh.key_env", "JUNK", "half-of-a-key");
    assert_int_equal(log_in(&sshd->host), ERROR_AUTHENTICATION);
    assert_contains(test_error.message, "$JUNK is not a private key");
    assert_lacks(test_error.message, "half-of");
}

TEST(identity_file_picks_one_key_of_a_full_agent)
{
    struct sshd *sshd = sshd_start("MaxAuthTries 2");
    sshd->host.ssh.key = NULL;
    must_run("cd; for n in 1 2 3; do ssh-keygen -q -N '' -t ed25519 -f $n; done");
    start_agent("1 2 3 key");
    must_run("rm ~/key");
    write_home_file("~/.ssh/config", "IdentityFile ~/key.pub\n");
    must_log_in(&sshd->host);

    authorize(sshd, "~/1");
    must_log_in(&sshd->host);
    write_home_file("~/.ssh/config", "IdentityFile ~/key.pub\nIdentitiesOnly yes\n");
    assert_int_equal(log_in(&sshd->host), ERROR_AUTHENTICATION);
    write_home_file("~/.ssh/config", "IdentityAgent none\n");
    assert_int_equal(log_in(&sshd->host), ERROR_AUTHENTICATION);
}

TEST(certificates_are_found_beside_the_key_in_the_config_and_in_the_agent)
{
    must_run("ssh-keygen -q -N '' -t ed25519 -f ~/authority");
    struct sshd *sshd = sshd_start("TrustedUserCAKeys $HOME/authority.pub");
    static const char *const types[] = {"ed25519", "ecdsa", "rsa -b 2048"};
    start_agent("key");
    must_run("ssh-add -D");
    for (size_t at = 0; at < LENGTH(types); at++) {
        must_run("cd; rm -f own* moved; ssh-add -D; ssh-keygen -q -N '' -t %s -f own\n"
                 "ssh-keygen -q -s authority -I me -n root -V -1h:+1h own.pub",
                 types[at]);
        write_home_file("~/.ssh/config", "");
        sshd->host.ssh.key = path_resolve("~/own", ".");
        must_log_in(&sshd->host);

        must_run("cd; ssh-add own; mv own-cert.pub moved");
        sshd->host.ssh.key = NULL;
        must_log_in(&sshd->host);

        must_run("cd; ssh-add -D; ssh-add own");
        assert_int_equal(log_in(&sshd->host), ERROR_AUTHENTICATION);
        write_home_file("~/.ssh/config", "CertificateFile ~/moved\n");
        must_log_in(&sshd->host);
    }
    must_run(
        "cd; ssh-keygen -q -s authority -I me -n root -V -2h:-1h own.pub; mv own-cert.pub moved");
    assert_int_equal(log_in(&sshd->host), ERROR_AUTHENTICATION);
    assert_contains(test_error.message, "expired certificate");
}

TEST(sshd_may_want_two_keys)
{
    struct sshd *sshd = sshd_start("AuthenticationMethods publickey,publickey");
    assert_int_equal(log_in(&sshd->host), ERROR_AUTHENTICATION);
    assert_contains(test_error.message, "AuthenticationMethods");
    must_run("ssh-keygen -q -N '' -t ecdsa -f ~/.ssh/id_ecdsa\n"
             "cat ~/.ssh/id_ecdsa.pub >>%s/authorized",
             sshd->folder);
    must_log_in(&sshd->host);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SSH_TEST(an_encrypted_key_is_asked_for_once_for_all_hosts_and_their_bastion),
        SSH_TEST(a_slow_answer_outlasts_the_deadline_and_the_grace_time),
        SSH_TEST(nobody_is_asked_for_a_key_that_is_refused_or_in_the_agent),
        SSH_TEST(a_key_and_its_passphrase_may_come_from_variables_files_and_pipes),
        SSH_TEST(identity_file_picks_one_key_of_a_full_agent),
        SSH_TEST(certificates_are_found_beside_the_key_in_the_config_and_in_the_agent),
        SSH_TEST(sshd_may_want_two_keys),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
