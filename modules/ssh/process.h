/* Local processes, for ssh_config's commands and `connection: local`. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct process_setup {
    int input, output, errors; /* descriptors; -1 is /dev/null */
    const char *terminal;      /* a device that becomes its terminal, and replaces all three */
    bool is_login_session; /* in its own session and in the home directory, with few variables */
};

/* Runs a command with /bin/sh. Returns -1 with errno set on failure. */
pid_t process_start(const char *command, struct process_setup setup);
/* Sends SIGHUP, then SIGKILL if need be, and reaps the process. Accepts 0. */
void process_end(pid_t process);

/* A line of ssh_config as a command for process_start(): the user's own shell reads it. */
const char *process_in_users_shell(const char *line);
