/*
 * One prompt at a time, with no time limit of its own: a login's deadline is extended by the time
 * that any thread spends between prompt_begin() and prompt_end().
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
/* `deadline` extended by `waited`, but not beyond that end. */
millis prompt_extend(millis deadline, millis waited);
