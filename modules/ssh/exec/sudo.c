#include "ssh/exec/sudo.h"

/*
 * The password and the script share standard input. The password is sent only at sudo's prompt and
 * the script only once the shell runs, so that neither is ever taken for the other. Both markers
 * are spelt differently on the command line, which a login script may print.
 */
#define PROMPT_AS_WRITTEN "%s%%%%password"
#define PROMPT "%s%%password"
#define STARTED_AS_WRITTEN "%s  started"
#define STARTED "%s started"

/* A raw terminal passes every byte. The script itself sees only pipes, and no SIGHUP. */
static const char *shell_for(const struct sudo *sudo)
{
    const char *shell = sudo->with_terminal  ? "cat | " SHELL_IN_OWN_GROUP " 2>&1 | cat"
                        : sudo->in_own_group ? "exec " SHELL_IN_OWN_GROUP
                                             : "exec sh -s";
    if (sudo->password || sudo->with_terminal)
        return str_format("sh -c \"echo " STARTED_AS_WRITTEN "; %s\"", sudo->marker, shell);
    return sudo->in_own_group ? str_format("sh -c \"%s\"", shell) : "sh -s";
}

/* sh, fish and csh agree on single quotes as long as they hold no quote, backslash or '!'. */
const char *sudo_command(const struct sudo *sudo)
{
    const char *asking =
        sudo->password ? str_format("-S -p " PROMPT_AS_WRITTEN, sudo->marker) : "-n";
    return str_format("sh -c 'LC_ALL=C; export LC_ALL; %sexec sudo %s %s'",
                      sudo->with_terminal ? "stty raw -echo; " : "", asking, shell_for(sudo));
}

static size_t count_in(const struct strbuf *printed, const char *sign)
{
    size_t count = 0;
    const char *at = strbuf_text(printed), *end = at + printed->length;
    for (; (at = memmem(at, (size_t)(end - at), sign, strlen(sign))); at++)
        count++;
    return count;
}

size_t sudo_prompt_count(const struct sudo *sudo, const struct strbuf *printed)
{
    return count_in(printed, str_format(PROMPT, sudo->marker));
}

bool sudo_has_started_shell(const struct sudo *sudo, const struct strbuf *printed)
{
    return count_in(printed, str_format(STARTED, sudo->marker)) > 0;
}

const char *sudo_without_prompts(const struct sudo *sudo, const char *printed)
{
    return str_replace(printed, str_format(PROMPT, sudo->marker), "");
}

bool sudo_wants_terminal(const char *printed)
{
    return str_contains(printed, "have a tty");
}

bool sudo_says_password_is_wrong(const char *printed)
{
    return str_contains(printed, "incorrect password");
}

int sudo_fail_password(const struct sudo *sudo, struct error *err)
{
    error_set(err, ERROR_SUDO, "sudo refused the password of %s", sudo->user);
    return fail_hint(
        err, "check the password from -K, `ssh.sudo_password_env` or `ssh.sudo_password_file`; "
             "it was tried only once, so that the account is not locked");
}

int sudo_fail(const struct sudo *sudo, const char *printed, struct error *err)
{
    const char *user = sudo->user;
    if (str_contains(printed, "sudo: not found")) {
        error_set(err, ERROR_SUDO, "sudo is not installed, and %s is not root", user);
        return fail_hint(err, "install sudo on the host, or set `ssh.user: root`");
    }
    if (sudo_wants_terminal(printed)) {
        error_set(err, ERROR_SUDO, "sudo requires a terminal (requiretty)");
        return fail_hint(err, "add `Defaults:%s !requiretty` to the host's sudoers", user);
    }
    if (str_contains(printed, "password is required") ||
        str_contains(printed, "authentication is required")) {
        error_set(err, ERROR_SUDO, "sudo requires a password from %s", user);
        return fail_hint(err, "type it with -K, or set `ssh.sudo_password_env` or "
                              "`ssh.sudo_password_file`");
    }
    error_set(err, ERROR_SUDO, "%s cannot become root with sudo", user);
    return fail_hint(err, "add `%s ALL=(ALL) ALL` to the host's sudoers, or set `ssh.user: root`",
                     user);
}
