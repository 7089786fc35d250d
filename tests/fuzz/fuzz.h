/*
 * A check feeds one input to a parser and asserts what must hold for any input. libFuzzer runs the
 * checks under `make fuzz`, and the unit test `fuzz` runs them on seeded mutations.
 */
#pragma once

#include "base/error.h"
#include "base/str.h"

#define FUZZ_SEEDS "tests/fuzz/seeds"

/* `text` is terminated, and may hold NUL bytes before that. */
struct input {
    const char *text;
    size_t length;
};

/* Its seeds are the files in FUZZ_SEEDS/NAME. */
struct fuzz_parser {
    const char *target; /* for libFuzzer, which gives each input to all the parsers of one */
    const char *name;
    bool (*check)(struct input input); /* gives whether the parser accepted the input */
    const char *words;                 /* that mutations insert, separated by blanks */
};

/* Ends with {0}. */
extern const struct fuzz_parser fuzz_parsers[];

bool fuzz_run(const struct fuzz_parser *parser, const void *bytes, size_t length);

#define HOLDS(property) ((property) ? (void)0 : fuzz_violated(#property, __FILE__, __LINE__))
_Noreturn void fuzz_violated(const char *property, const char *file, int line);

/* Writes a file below a temporary folder, which is also $HOME, and gives its path. */
const char *fuzz_file(const char *name, struct input content);
struct input fuzz_text(const char *text);

/* formats.c */
bool fuzz_yaml(struct input input);
bool fuzz_yaml_edit(struct input input);
bool fuzz_template(struct input input);
bool fuzz_toml(struct input input);
bool fuzz_hostlist(struct input input);
bool fuzz_age(struct input input);
/* inventories.c */
bool fuzz_inventory(struct input input);
bool fuzz_inventory_edit(struct input input);
bool fuzz_ansible(struct input input);
bool fuzz_ansible_variables(struct input input);
bool fuzz_ansible_values(struct input input);
/* remote.c */
bool fuzz_facts(struct input input);
bool fuzz_health(struct input input);
bool fuzz_acceptance(struct input input);
bool fuzz_unit_flags(struct input input);
bool fuzz_sudo(struct input input);
bool fuzz_sources(struct input input);
bool fuzz_capture(struct input input);
/* operator.c */
bool fuzz_kubeconfig(struct input input);
bool fuzz_ssh_config(struct input input);
bool fuzz_ssh_keys(struct input input);
bool fuzz_known_hosts(struct input input);
bool fuzz_arguments(struct input input);
