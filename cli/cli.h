/* The commands and their options. */
#pragma once

#include <stdio.h>

#include "base/clock.h"
#include "inventory/cluster.h"

enum exit_status {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_CHANGES = 3,
    EXIT_LOCKED = 4,
    EXIT_INTERRUPTED = 130,
    EXIT_NO_READER = 141, /* as a shell reports SIGPIPE */
};

struct options {
    const struct command *command;
    struct strlist operands;
    struct strlist words; /* after "--", for a command that runs them */
    const char *inventory, *limit, *log, *junit, *kubeconfig, *output, *name, *version, *confirm;
    const char *from, *snapshot, *report, *bundle, *trace, *file_to_check, *file_to_decrypt;
    const char *reason, *user;
    size_t count, port, masters; /* 0: not given */
    struct strlist labels, skipped_checks, readmitted, collectors;
    size_t parallel, max_unavailable;
    millis wait_for_jobs, timeout, lock_timeout, valid_for; /* 0: none */
    unsigned allowed;
    bool help, json, verbose, quiet, yes, check, strict, merge, force;
    bool deep, fabric, if_needed, os, rolling, has_max_unavailable;
    bool no_write, purge, recreate_pods, details, sudo, ask_sudo_password, template, list, man,
        encrypt, diff;
};

struct example {
    const char *line, *meaning;
};

enum command_trait {
    READ_ONLY = 1 << 0,   /* it may stop when its reader leaves; others could be changing a host */
    NO_PROGRESS = 1 << 1, /* unless -v is given */
    ONLY_BOARD = 1 << 2,  /* no line of progress for each host, unless -v is given */
};

/* What a command has to report, beside an error, it leaves in the invocation. */
struct invocation;
typedef int command_function(struct invocation *invocation, struct error *err);

struct command {
    const char *name, *operands, *summary;
    struct example examples[3]; /* at least one */
    const char *page;           /* of the manual, without ".md" */
    /* The long names of those that it takes, separated by spaces. */
    const char *flags;
    command_function *run;
    size_t most_operands;
    unsigned traits;
};

extern const struct command commands[];
#define EACH_COMMAND(command) \
    for (const struct command *(command) = commands; (command)->name; (command)++)
#define EACH_EXAMPLE(example, command)                                                     \
    for (const struct example *(example) = (command)->examples;                            \
         (example) < (command)->examples + LENGTH((command)->examples) && (example)->line; \
         (example)++)

const struct command *find_command(const char *name, struct error *err);
const char *default_inventory(void);
int options_parse(int argc, char **argv, struct options *options, struct error *err);
const char *help_text(const struct command *command);
const char *man_page(void);
/* What may follow the other `words` and begins with the last: "TEXT\tMEANING" each. None means a
 * file's name. */
struct strlist completions(struct strlist words);

/* All that main() does. */
int program_run(int argc, char **argv);
/* Runs a parsed command, prints its error and its JSON result, and returns the exit status. */
int command_run(const struct options *options);
/* Sets up the signals, the deadline, and what happens if the reader leaves. */
void ending_prepare(const struct options *options);
int exit_status_for(const struct error *err);
/* "gkube verify -i FILE", for a hint that can be pasted. */
const char *command_line(const struct options *options, const char *command);

/* Refuses an output that is an input or another output. Without an inventory, `cluster` is NULL. */
int check_outputs(const struct options *options, const struct cluster *cluster, struct error *err);

/* The default directory for logs and backups, or NULL without a home directory. */
const char *state_directory(void);
/* Begins the run's log and sets `path`. In the state directory, this also removes old logs. */
FILE *log_open(const struct options *options, const char *cluster, const char **path,
               struct error *err);

command_function command_init;
command_function command_validate;
command_function command_plan;
command_function command_up;
command_function command_add_node;
command_function command_remove_node;
command_function command_upgrade_plugin;
command_function command_status;
command_function command_gpus;
command_function command_doctor;
command_function command_health;
command_function command_repair;
command_function command_down;
command_function command_verify;
command_function command_kubeconfig;
command_function command_exec;
command_function command_upgrade;
command_function command_drain;
command_function command_uncordon;
command_function command_reboot;
command_function command_backup;
command_function command_restore;
command_function command_renew_certs;
command_function command_bundle;
command_function command_open;
command_function command_help;
command_function command_completion;

/* What gkube does when it is called kubectl-inspect-gpushare. */
int inspect_gpushare(char **arguments, struct error *err);
