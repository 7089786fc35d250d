/* OpenSSH's client configuration. libssh's reader hides ProxyJump and IdentityFile from us. */
#pragma once

#include "base/json.h"
#include "ssh/config/tokens.h"

/* ssh_config as it was read, before it is applied to a host. */
struct config_line {
    const char *keyword; /* in lower case */
    struct strlist arguments;
    struct config *included; /* a line of its own for each file that an Include names */
};

struct config {
    const char *path; /* NULL unless it is one file */
    struct config_line *lines;
    size_t count;
    bool may_run_commands;
    bool has_match_final; /* anywhere, which makes ssh go through all of it a second time */
};

/* ~/.ssh/config, then /etc/ssh/ssh_config, with what they include. */
const struct config *config_load(void);
/* A text by itself: it includes no file, and its `Match exec` runs nothing. */
const struct config *config_parse(const char *text);

struct host_config {
    json_t *values; /* for each keyword, in lower case, the array of its arguments */
    struct tokens tokens;
    bool is_unfinished; /* a `Match exec` was cut short, so the values may be wrong */
};

/* `user` and `port` are those that the inventory names, or NULL and 0. */
struct host_config config_for_host(const struct config *config, const char *alias, const char *user,
                                   int port);
const char *config_value(const struct host_config *config, const char *keyword); /* the first */
bool config_flag(const struct host_config *config, const char *keyword, bool fallback);

/* An algorithm list, with its wildcards and a leading +, - or ^ resolved against `defaults`. */
struct strlist config_algorithms(const struct host_config *config, const char *keyword,
                                 const char *defaults);

/* Whether a pattern with * and ? matches `name`, and none that starts with ! does. */
bool patterns_match(struct strlist patterns, const char *name);
int port_parse(const char *text); /* 0 if it is none */
