/*
 * Output whose reader may stall or leave. A write waits for the reader as usual, until the command
 * is due to end. From then on a reader that takes nothing for two seconds is given up.
 */
#pragma once

#include "base/clock.h"

/* Takes over a descriptor. NULL for a negative one, or with errno set. */
FILE *stream_open(int descriptor);
/* Makes stdout and stderr such streams, on which fileno() no longer works. */
void streams_guard_standard(void);
bool stream_is_terminal(FILE *file);

/* When the command is due to end. Safe in a signal handler. */
void streams_set_deadline(millis deadline);
/* Prints a constant on stderr without waiting. Safe in a signal handler. */
void streams_announce(const char *text);
/* From now on, once stdout's reader has left, the command is interrupted and stderr is silent. */
void streams_end_with_reader(void);
/* Why stdout lost output, or 0: EPIPE if its reader left, ETIMEDOUT if that was given up. */
int streams_output_problem(void);
