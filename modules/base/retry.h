/* The pauses of every loop that retries or polls. */
#pragma once

#include "base/clock.h"

struct retry {
    millis deadline, pause, longest_pause;
};

/*
 * Sleeps, twice as long each time up to longest_pause (0: always `pause`). False, without sleeping
 * past it, once the deadline has passed or the user has interrupted.
 */
bool retry_again(struct retry *retry);
/* The same, but fails as deadline_check() does. */
int retry_wait(struct retry *retry, const char *awaited, struct error *err);
/* For work that goes on after an interruption, such as cleaning up. */
bool retry_despite_interrupt(struct retry *retry);
