/* One table of flags serves the parser, the help, the man page and the completions. */
#pragma once

#include "cli/cli.h"

enum flag_kind {
    SWITCH,
    TEXT,
    INPUT_FILE, /* these two are texts that check_outputs() keeps apart */
    OUTPUT_FILE,
    LIST,
    COUNT,
    DURATION,
    OPTIONAL_DURATION, /* NEVER without a value */
    EFFECTS,
    CHECKS
};

struct flag {
    const char *name;
    char letter;
    enum flag_kind kind;
    size_t offset; /* in struct options */
    const char *value, *help;
    /* The commands that this row is for. NULL: all that no earlier row of this name is for. */
    const char *only;
};

extern const struct flag flags[];

bool command_takes(const struct command *command, const struct flag *flag);
#define EACH_FLAG(flag, command)                                    \
    for (const struct flag *(flag) = flags; (flag)->name; (flag)++) \
        if (command_takes(command, flag))

/* By "--name" or "-n"; or NULL. */
const struct flag *flag_named(const struct command *command, const char *word);
struct strlist skippable_checks(const struct command *command);
