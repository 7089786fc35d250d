/* A ProxyCommand: a process whose standard input and output lead to the host's sshd. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Starts as {0}, which is also how it is left. */
struct proxy_command {
    pid_t process;
    int errors; /* a file in memory that holds its stderr */
};

/* A socket to the process, or -1. */
int proxy_command_start(struct proxy_command *proxy, const char *command, struct error *err);
const char *proxy_command_errors(const struct proxy_command *proxy);
void proxy_command_end(struct proxy_command *proxy);
