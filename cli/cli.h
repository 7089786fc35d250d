/* The commands and their options. */
#pragma once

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
    size_t count, port, masters; /* 0: not given */
    struct strlist labels, skipped_checks, readmitted, collectors;
    size_t parallel, max_unavailable;
    millis timeout, lock_timeout; /* 0: none */
    unsigned allowed;
    bool help, json, verbose, quiet, yes, check, strict, merge, force;
    bool no_write, purge, recreate_pods, details, sudo, ask_sudo_password, template, wait_for_jobs,
        list, man, encrypt;
};

struct example {
    const char *line, *meaning;
};

struct command {
    const char *name, *operands, *summary;
    struct example examples[3]; /* at least one */
    const char *page;           /* of the manual, without ".md" */
    /* The long names of those that it takes, separated by spaces; NAME=VALUE for a namesake. */
    const char *flags;
    int (*run)(const struct options *options);
    size_t most_operands;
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
/* Sets up the signals, the deadline, and what happens if the reader leaves. */
void ending_prepare(const struct options *options);
/* Flushes stdout, and gives what becomes of `status` if output was lost. */
int ending_status(int status);

/* Prints the error, with a result under --json, and returns the exit status for it. */
int exit_with(const struct options *options, const struct error *err);
/* For a command that makes no run, and so has no events of its own. */
void print_warnings(const struct options *options, struct strlist warnings);
int exit_status_for(const struct error *err);
/* "gkube verify -i FILE", for a hint that can be pasted. */
const char *command_line(const struct options *options, const char *command);

/* Refuses an output that is an input or another output. Without an inventory, `cluster` is NULL. */
int check_outputs(const struct options *options, const struct cluster *cluster, struct error *err);

int command_init(const struct options *options);
int command_validate(const struct options *options);
int command_plan(const struct options *options);
int command_up(const struct options *options);
int command_add_node(const struct options *options);
int command_remove_node(const struct options *options);
int command_upgrade_plugin(const struct options *options);
int command_status(const struct options *options);
int command_gpus(const struct options *options);
int command_doctor(const struct options *options);
int command_down(const struct options *options);
int command_verify(const struct options *options);
int command_kubeconfig(const struct options *options);
int command_exec(const struct options *options);
int command_upgrade(const struct options *options);
int command_backup(const struct options *options);
int command_restore(const struct options *options);
int command_renew_certs(const struct options *options);
int command_bundle(const struct options *options);
int command_open(const struct options *options);
int command_help(const struct options *options);
int command_completion(const struct options *options);

/* What the program does when it is called kubectl-inspect-gpushare. Returns the exit status. */
int inspect_gpushare(char **arguments);
