/* How a shell is started as root, and what it means when that fails. */
#pragma once

#include "base/error.h"
#include "base/str.h"

struct sudo {
    const char *user;
    const char *password; /* may be NULL */
    bool with_terminal;   /* for `requiretty` */
    bool in_own_group;    /* of processes */
    const char *marker;   /* random; other users of the host can see it */
};

/* Not every SSH server gives a command a process group of its own, as OpenSSH does. */
#define SHELL_IN_OWN_GROUP "setsid -w sh -s"

/* The command line, which any login shell reads alike. It holds no secret. */
const char *sudo_command(const struct sudo *sudo);

/* The output so far shows whether sudo waits for the password, or the shell for input. */
size_t sudo_prompt_count(const struct sudo *sudo, const struct strbuf *printed);
bool sudo_has_started_shell(const struct sudo *sudo, const struct strbuf *printed);
const char *sudo_without_prompts(const struct sudo *sudo, const char *printed);

bool sudo_wants_terminal(const char *printed);
bool sudo_says_password_is_wrong(const char *printed);
/* These fail with ERROR_SUDO. */
int sudo_fail(const struct sudo *sudo, const char *printed, struct error *err);
int sudo_fail_password(const struct sudo *sudo, struct error *err);
