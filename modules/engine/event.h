/* The engine's progress reports. Texts are printable and hold no secrets. */
#pragma once

#include "base/clock.h"
#include "inventory/cluster.h"

enum outcome {
    OUTCOME_PENDING,
    OUTCOME_OK,
    OUTCOME_CHANGED,
    OUTCOME_BUSY,
    OUTCOME_SKIPPED,
    OUTCOME_FAILED,
};

const char *outcome_name(enum outcome outcome);

enum event_type {
    EVENT_ACTION,    /* a host starts on `message`; `detail` is a file's diff */
    EVENT_OUTPUT,    /* `detail` is what an action printed */
    EVENT_STEP_DONE, /* `message` may say why it is busy or skipped */
    EVENT_HOST_DONE,
    EVENT_NOTE,
    EVENT_WARNING,
    EVENT_ERROR,
};

struct event {
    enum event_type type;
    const struct host *host; /* NULL for the run as a whole */
    const char *step, *message, *detail;
    enum outcome outcome;
    millis duration;
    const struct error *error;
    const json_t *evicted;         /* of a warning: the pod's `namespace`, `name` and `node` */
    size_t steps_done, step_count; /* of the host */
};

/* Called on any thread, one call at a time. The event and the arena last for the call. */
typedef void event_handler(const struct event *event, void *context);

/* Printable, and without secrets. NULL gives NULL. */
const char *event_presentable(const char *text);
