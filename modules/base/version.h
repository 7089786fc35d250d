#pragma once

#include <stdbool.h>

/* Compares the leading dotted numbers: "v1.34.3", "580.178.04-1". A missing part, or NULL, is 0. */
int version_compare(const char *a, const char *b);
bool version_at_least(const char *version, const char *lowest);
/* Whether `version` is `series` or one of its releases: 1.34.3 is in 1.34, and not in 1.3. */
bool version_in(const char *version, const char *series);
/* 34 for 1.34.3; 0 if there is none. */
long version_minor(const char *version);
/* The first dotted number in a command's output, without a "v"; NULL if there is none. */
const char *version_find(const char *text);
