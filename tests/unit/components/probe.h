/* Running a step's probe for real. */
#pragma once

#include "tests/unit/components/context.h"

/* What the script prints, errors included. With no `status`, it must succeed. */
const char *shell_output(const char *script, int *status);
/* The probe, after the functions that facts.sh gives it. */
const char *probe_script(const char *name);
const char *replaced(const char *text, const char *old, const char *new);
void write_file(const char *path, const char *text);
