/* An operator's command on many hosts. It takes no lock, and knows nothing of the cluster. */
#pragma once

#include "engine/event.h"
#include "ssh/remote.h"

enum {
    EXEC_HOST_LIMIT = 8 * 1024 * 1024,    /* of one host's output */
    EXEC_TOTAL_LIMIT = 256 * 1024 * 1024, /* of all output, with equal texts counted once */
};

struct exec_options {
    const char *script;
    bool as_root;
    bool runs_to_end; /* an interruption waits for it */
    size_t parallel;
    size_t total_limit;
    millis deadline;
    struct credentials *credentials; /* may be NULL */
    event_handler *on_event;         /* may be NULL */
    void *context;
};

struct exec_result {
    const struct host *host;
    int status;               /* -1 if there is an error instead */
    const char *out, *errors; /* printable and without secrets; equal texts are one pointer */
    struct error *error;
};

/* Each result comes with its host, and the rest is filled in, in this thread's arena. */
void exec_on_hosts(struct exec_result *results, size_t count, const struct exec_options *options);
