#include <fcntl.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/crypto.h"
#include "tests/unit/ssh/sshd.h"
#include "tests/unit/test.h"

#define NO_PASSWORD "echo 'ops ALL=(ALL) NOPASSWD: ALL' >>/etc/sudoers\n"
#define REQUIRETTY "echo 'Defaults requiretty' >>/etc/sudoers\n"
#define USE_PTY "echo 'Defaults use_pty' >>/etc/sudoers\n"

/* Bytes that a terminal would act on, a line longer than its buffer, and a child that lingers. */
#define AWKWARD "\r\n\003\004\021\023\032\034\177\t\303\251\\"
static const char *awkward_script(void)
{
    return str_format(
        "printf %%s '" AWKWARD "'; id -u; wc -c <<E\n%100000s\nE\n"
        "[ -t 0 ] || [ -t 1 ] || [ -t 2 ] || (: </dev/tty) 2>/dev/null || echo pipes\n"
        "cat; sleep 3 & printf 'bad\\n\\n' >&2; echo $LC_ALL; exit 7",
        "");
}
#define AWKWARD_OUTPUT AWKWARD "0\n100001\npipes\nC\n"

static void assert_becomes_root(const struct host *host)
{
    struct remote *remote = must_open(host);
    for (int count = 0; count < 2; count++) {
        struct remote_output output;
        if (remote_run(remote, awkward_script(), soon(), &output, &test_error))
            fail_msg("%s", error_text(&test_error));
        assert_string_equal(output.out, AWKWARD_OUTPUT);
        assert_string_equal(output.errors, "bad\n\n");
        assert_int_equal(output.status, 7);
    }
    remote_close(remote);
}

static const char *refusal(const struct host *host)
{
    struct remote *remote = must_open(host);
    struct remote_output output;
    assert_int_equal(remote_run(remote, "true", soon(), &output, &test_error), -1);
    remote_close(remote);
    assert_int_equal(test_error.code, ERROR_SUDO);
    return error_text(&test_error);
}

static void give_password(struct sshd *sshd, const char *variable, const char *password)
{
    sshd->host.ssh.sudo_password = secret_in_variable("ssh.sudo_password_env", variable, password);
}

TEST(sudo_works_with_and_without_a_password_and_a_terminal)
{
    static const char *const policies[] = {"", REQUIRETTY, REQUIRETTY USE_PTY};
    for (size_t at = 0; at < LENGTH(policies); at++) {
        struct sshd *sshd = sshd_start_machine("", policies[at]);
        assert_contains(refusal(&sshd->host), "type it with -K");
        give_password(sshd, "RIGHT", OPS_PASSWORD);
        assert_becomes_root(&sshd->host);
        assert_lacks(sshd_run(sshd, "cat /var/log/sudo"), "$(s)");

        /* A password that sudo does not ask for must not reach the shell. */
        sshd_run(sshd, NO_PASSWORD);
        give_password(sshd, "UNWANTED", "touch /run/reached");
        assert_becomes_root(&sshd->host);
        sshd_run(sshd, "test ! -e /run/reached");
        sshd->host.ssh.sudo_password = (struct named_secret){0};
        assert_becomes_root(&sshd->host);
    }
}

TEST(a_wrong_password_is_tried_once)
{
    static const char *const policies[] = {"", REQUIRETTY,
                                           "echo 'Defaults passwd_tries=1' >>/etc/sudoers"};
    for (size_t at = 0; at < LENGTH(policies); at++) {
        struct sshd *sshd = sshd_start_machine("", policies[at]);
        give_password(sshd, "WRONG", "a guess");
        for (int count = 0; count < 3; count++) {
            const char *text = refusal(&sshd->host);
            assert_contains(text, "sudo refused the password of ops");
            assert_lacks(text, "gkube_");
        }
        assert_string_equal(
            sshd_run(sshd,
                     "for n in $(seq 500); do grep -qs incorrect /var/log/sudo || sleep 0.02; "
                     "done; grep -o '[0-9]* incorrect' /var/log/sudo"),
            "1 incorrect\n");
    }
}

TEST(refusals_are_explained_in_any_locale)
{
    struct sshd *sshd = sshd_start_machine("SetEnv LANG=de_DE.UTF-8 LC_ALL=de_DE.UTF-8", "");
    struct remote *remote = must_open(&sshd->host);
    struct remote_command command = {"sudo -n true", 1 << 20, .as_login_user = true};
    struct remote_output output;
    assert_int_equal(remote_run_command(remote, &command, soon(), &output, &test_error), 0);
    assert_contains(output.errors, "Passwort");
    remote_close(remote);
    assert_contains(refusal(&sshd->host), "sudo requires a password");

    sshd_run(sshd, REQUIRETTY);
    give_password(sshd, "RIGHT", OPS_PASSWORD);
    assert_becomes_root(&sshd->host);
    sshd_run(sshd, "sed -i '/^ops/d' /etc/sudoers");
    assert_contains(refusal(&sshd->host), "ops cannot become root");
    sshd_run(sshd, "mount --bind /dev/null /usr/bin/sudo");
    assert_contains(refusal(&sshd->host), "ops cannot become root");

    struct sshd *bare = sshd_start("SetEnv PATH=$PWD/bin");
    must_run("ln -s /bin/sh %s/bin/", bare->folder);
    bare->host.ssh.user = "ops";
    assert_contains(refusal(&bare->host), "install sudo");
    assert_contains(refusal(&sshd_start_machine("PermitTTY no", REQUIRETTY)->host), "PermitTTY");
}

TEST(login_shells_their_chatter_and_a_noexec_tmp_do_not_matter)
{
    static const char *const shells[][2] = {
        {"fish", ".config/fish/config.fish"}, {"tcsh", ".cshrc"}, {"bash", ".bashrc"}};
    for (size_t at = 0; at < LENGTH(shells); at++) {
        struct sshd *sshd = sshd_start_machine(
            "", str_format("mount --bind /tmp /tmp; mount -o remount,bind,noexec /tmp\n"
                           "sed -i 's|/bin/sh$|/usr/bin/%s|' /etc/passwd\n"
                           "printf '#!/bin/sh\\ncat /proc/$PPID/cmdline' >/home/show-parent\n"
                           "chmod +x /home/show-parent\n"
                           "for home in /home/ops /home/root; do mkdir -p $home/.config/fish\n"
                           "printf '%%s\\n' 'printf hello; ls /absent' '/home/show-parent' "
                           ">$home/%s; done; chown -R 1000 /home/ops",
                           shells[at][0], shells[at][1]));
        give_password(sshd, "RIGHT", OPS_PASSWORD);
        assert_becomes_root(&sshd->host);
        sshd_run(sshd, REQUIRETTY);
        assert_becomes_root(&sshd->host);
        sshd->host.ssh.user = "root";
        assert_becomes_root(&sshd->host);
    }
}

TEST(a_stopped_command_ends_on_the_host_and_a_step_does_not)
{
    static const char *const policies[] = {NO_PASSWORD, "", REQUIRETTY USE_PTY};
    for (size_t at = 0; at < LENGTH(policies); at++) {
        struct sshd *sshd = sshd_start_machine("", policies[at]);
        if (at)
            give_password(sshd, "RIGHT", OPS_PASSWORD);
        struct remote *remote = must_open(&sshd->host);
        struct remote_output output;
        struct remote_command command = {"flock /run/held sh -c 'yes; sleep 60'", 1 << 20,
                                         .can_be_stopped = true};
        assert_int_equal(remote_run_command(remote, &command, soon(), &output, &test_error), -1);
        assert_contains(test_error.message, "more than 1 MB");
        sshd_run(sshd, "flock -w 20 /run/held true");

        const char *step = "head -c 34000000 /dev/zero; sleep 0.5; touch /run/finished";
        assert_int_equal(remote_run(remote, step, soon(), &output, &test_error), -1);
        remote_close(remote);
        sshd_run(sshd, "for n in $(seq 400); do [ -e /run/finished ] || sleep 0.05; done\n"
                       "test -e /run/finished");
    }
}

static bool becomes_root_here(const struct sshd *sshd)
{
    struct host host = {.address = "localhost", .ssh = {.is_local = true}};
    host.ssh.sudo_password = sshd->host.ssh.sudo_password;
    int namespace = open(str_format("/proc/%d/ns/mnt", sshd->pid), O_RDONLY | O_CLOEXEC);
    if (setns(namespace, CLONE_NEWNS) || setgid(1000) || setuid(1000))
        return false;
    struct remote *remote = remote_open(test_pool, &host, soon(), &test_error);
    struct remote_output output;
    if (!remote || remote_run(remote, awkward_script(), soon(), &output, &test_error)) {
        fputs(error_text(&test_error), stderr);
        return false;
    }
    return str_equal(output.out, AWKWARD_OUTPUT) && output.status == 7;
}

TEST(sudo_works_on_this_machine_too)
{
    static const char *const policies[] = {"", REQUIRETTY USE_PTY};
    for (size_t at = 0; at < LENGTH(policies); at++) {
        struct sshd *sshd = sshd_start_machine("", policies[at]);
        give_password(sshd, "RIGHT", OPS_PASSWORD);
        pid_t child = fork();
        if (child == 0)
            _exit(!becomes_root_here(sshd));
        int status = -1;
        waitpid(child, &status, 0);
        assert_int_equal(status, 0);
    }
}

TEST(a_file_reaches_a_script_byte_for_byte)
{
    static const char *const policies[] = {"", REQUIRETTY, REQUIRETTY USE_PTY};
    const char *path = str_format("%s/bytes", test_directory());
    FILE *file = fopen(path, "w+");
    struct sha256 *hash = sha256_begin();
    for (unsigned at = 0; at < 3000100; at++) {
        unsigned char byte = (unsigned char)(at * 7 + at / 251);
        fputc(byte, file);
        if (at >= 100)
            sha256_add(hash, &byte, 1);
    }
    fflush(file);
    struct file_part part = {fileno(file), 100, 3000000, sha256_end(hash)};

    for (size_t at = 0; at < LENGTH(policies); at++) {
        struct sshd *sshd = sshd_start_machine("", policies[at]);
        give_password(sshd, "RIGHT", OPS_PASSWORD);
        struct remote *remote = must_open(&sshd->host);
        struct remote_output output;
        struct remote_command command = {"head -c 3000000 | sha256sum", 1 << 20, .input = &part};
        assert_int_equal(remote_run_command(remote, &command, soon(), &output, &test_error), 0);
        assert_contains(output.out, part.sha256);
        /* What a script leaves unread is not run as shell. */
        command.script = "echo early";
        assert_int_equal(remote_run_command(remote, &command, soon(), &output, &test_error), 0);
        assert_string_equal(str_format("%s%s", output.out, output.errors), "early\n");
        remote_close(remote);
    }
    fclose(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SSH_TEST(a_file_reaches_a_script_byte_for_byte),
        SSH_TEST(sudo_works_with_and_without_a_password_and_a_terminal),
        SSH_TEST(a_wrong_password_is_tried_once),
        SSH_TEST(refusals_are_explained_in_any_locale),
        SSH_TEST(login_shells_their_chatter_and_a_noexec_tmp_do_not_matter),
        SSH_TEST(a_stopped_command_ends_on_the_host_and_a_step_does_not),
        SSH_TEST(sudo_works_on_this_machine_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
