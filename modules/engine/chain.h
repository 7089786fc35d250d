/* The slowest chain of a run: the tasks that its end had to wait for. */
#pragma once

#include "engine/run.h"

/* Something that the whole run has waited for, from `began` until now. */
void chain_add(struct run *run, const char *what, millis began);
/* Puts the chain of the command's previous run, which may have been freed, before this one's. */
void chain_continue(struct run *run, const struct run *previous);
/* Makes the links add up to the time between `began` and `ended`. */
void chain_span(struct run *run, millis began, millis ended);
