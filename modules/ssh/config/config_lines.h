/* ssh_config as it was read, before it is applied to a host. */
#pragma once

#include "ssh/config/config.h"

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
