/* Time, deadlines and interruption. A deadline is a value of clock_now(). */
#pragma once

#include <pthread.h>
#include <stdint.h>

#include "base/error.h"

typedef int64_t millis;
#define SECONDS(count) ((millis)(count)*1000)
#define MINUTES(count) (SECONDS(count) * 60)
#define NEVER INT64_MAX

millis clock_now(void); /* monotonic, and it runs on while a laptop sleeps */
/* Ends early on an interruption. */
void clock_sleep(millis duration);
/* pthread_cond_wait(), for at most `duration`. */
void clock_wait(pthread_cond_t *condition, pthread_mutex_t *lock, millis duration);
/* The time of day `offset` from now, as in 2026-01-31T12:00:00Z. */
const char *clock_timestamp(millis offset);
/* How long ago such a time was. It may have an offset, or no zone for UTC. NEVER if it is none. */
millis clock_since(const char *timestamp);

/* "90s", "5m", "1h30m", "30d"; a bare number is seconds. */
bool duration_parse(const char *text, millis *duration);
/* "0.4s", "12s", "3m05s", "1h02m" */
const char *duration_text(millis duration);

/* The user asked to stop. Safe in a signal handler. */
void interrupt_request(void);
bool interrupt_requested(void);
/* For a rollback, which must complete. */
void interrupt_forget(void);

/* For loops that wait: fails, naming `awaited`, after an interruption or past the deadline. */
int deadline_check(millis deadline, const char *awaited, struct error *err);
