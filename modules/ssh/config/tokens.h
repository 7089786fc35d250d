/* ssh_config's tokens, such as %h. One that is not known stays as it is written. */
#pragma once

#include "base/str.h"

struct tokens {
    const char *alias, *hostname, *user;
    const char *key_alias; /* may be NULL */
    int port;
};

const char *tokens_expand(const char *text, const struct tokens *tokens);
/* Also replaces "~/" and ${VARIABLE}. */
const char *tokens_expand_path(const char *text, const struct tokens *tokens);
/* NULL if a host or user name would mean something to the shell. */
const char *tokens_expand_command(const char *text, const struct tokens *tokens);

const char *local_user_name(void);
