/* How large an inventory may be. Every host may inherit a value, so each one is bounded. */
#pragma once

#include "inventory/field.h"

enum {
    LONGEST_VALUE = 4096,           /* a path */
    LONGEST_LIST_TEXT = 128 * 1024, /* a variable of the environment */
    MOST_MEMORY = 240 * 1024 * 1024
};

/* The lengths of all keys and values under `field`. No message shows one: it may be a secret. */
int limits_check_lengths(const struct field *field);
/* That, and how many values stand under each key at the top. */
int limits_check_top(const struct field *root);
/* For loops: fails once the reading has used up its budget of memory. */
int limits_check_memory(const struct field *field);
