/*
 * Output whose reader may stall or close it. A write blocks as usual until the command's deadline.
 * After that, it fails if the reader takes nothing for two seconds.
 */
#pragma once

#include "base/clock.h"

/* Takes over a descriptor. NULL for a negative one, or with errno set. */
FILE *stream_open(int descriptor);
/* Makes stdout and stderr such streams, on which fileno() no longer works. */
void streams_guard_standard(void);
bool stream_is_terminal(FILE *file);

/* The command's deadline. Safe in a signal handler. */
void streams_set_deadline(millis deadline);
/* Prints a constant on stderr without waiting. Safe in a signal handler. */
void streams_announce(const char *text);
/* From now on, a closed stdout interrupts the command and silences stderr. */
void streams_end_with_reader(void);
/* Why stdout lost output, or 0: EPIPE if its reader closed it, ETIMEDOUT if it stalled. */
int streams_output_problem(void);
