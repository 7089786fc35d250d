/*
 * The operator is asked one thing at a time, and takes as long as it takes: a login's deadline
 * moves on by the time that any thread spends between prompt_begin() and prompt_end().
 */
#pragma once

#include "base/clock.h"

void prompt_begin(void);
void prompt_end(void);
/* All of that time so far. */
millis prompt_time(void);

/* The end of the whole command, as --timeout sets it; NEVER until then. */
void prompt_set_deadline(millis deadline);
millis prompt_deadline(void);
/* `deadline` moved on by `waited`, but not beyond that end. */
millis prompt_extend(millis deadline, millis waited);
