/* An error says what failed and why, shows the relevant output, and says what to do next. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"

/* The names of these codes are in JSON output, and never change. */
enum error_code {
    ERROR_NONE,
    ERROR_USAGE,
    ERROR_INVENTORY,
    ERROR_LOCAL_FILE,
    ERROR_INVALID_FILE,
    ERROR_UNREACHABLE,
    ERROR_HOST_KEY,
    ERROR_AUTHENTICATION,
    ERROR_SUDO,
    ERROR_UNSUPPORTED,
    ERROR_IDENTITY,
    ERROR_CONSENT,
    ERROR_COMMAND,
    ERROR_DOWNLOAD,
    ERROR_API,
    ERROR_CONFLICT,
    ERROR_CHECK,
    ERROR_BUSY,
    ERROR_LOCKED,
    ERROR_TIMEOUT,
    ERROR_INTERRUPTED,
    ERROR_CLOUD,
};

/* Starts as {0}. It owns its text, so it can be copied and outlives any arena. */
struct error {
    enum error_code code;
    char message[768];
    char hint[512];
    char check[32];    /* the name of the check that found it, or "" */
    char detail[2048]; /* the end of a command's output */
};

/* These return -1, for `return fail(...)`. fail() clears the hint and the detail. */
int error_set(struct error *err, enum error_code code, const char *format, ...) PRINTF(3);
int error_set_hint(struct error *err, const char *format, ...) PRINTF(2);
#define fail(...) (error_set(__VA_ARGS__), -1)
#define fail_hint(...) (error_set_hint(__VA_ARGS__), -1)

void error_set_detail(struct error *err, const char *output);
void error_set_check(struct error *err, const char *name);
/* Puts "PREFIX: " before the message. */
void error_prefix(struct error *err, const char *prefix);

const char *error_code_name(enum error_code code);
/* The lines that a person reads, from "error: " to the hint, printable and without secrets. */
const char *error_text(const struct error *err);
