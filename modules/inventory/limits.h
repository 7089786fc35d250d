/* How large an inventory may be. Every host may inherit a value, so each one is bounded. */
#pragma once

#include "inventory/field.h"

enum {
    LONGEST_VALUE = 4096,           /* a path */
    LONGEST_LIST_TEXT = 128 * 1024, /* an environment variable */
    MOST_MEMORY = 240 * 1024 * 1024
};

/* The lengths of all keys and values under `field`. No message shows one: it may be a secret. */
int limits_check_lengths(const struct field *field);
/* Also checks the number of values under each top-level key. */
int limits_check_top(const struct field *root);
/* For loops: fails once the memory budget is spent. */
int limits_check_memory(const struct field *field);
