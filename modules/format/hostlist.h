/* Host ranges. */
#pragma once

#include "base/error.h"
#include "base/str.h"

/* Adds the names that "gpu[01:04].example.com" or "gpu[01-04,07]" expands to. */
int hostlist_expand(const char *pattern, struct strlist *names, struct error *err);
/* A valid pattern without its name number `index`: "gpu[01:04]" and 1 give "gpu[01,03:04]". */
const char *hostlist_without(const char *pattern, size_t index);
/* "gpu[01-04,07],m1" */
const char *hostlist_fold(struct strlist names);

/* The parts of a pattern between the commas that stand outside brackets. */
struct strlist hostlist_split(const char *pattern);

enum {
    HOSTLIST_LIMIT = 20000 /* names from one pattern */
};
