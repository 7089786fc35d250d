/* What a command runs in: a channel of an SSH connection, or a process on this machine. */
#pragma once

#include "ssh/transport/connection.h"

enum output_stream {
    STANDARD_OUTPUT,
    STANDARD_ERROR,
};

/* Only `start` and `wait` block. With a terminal, all output comes as STANDARD_OUTPUT. */
struct carrier {
    int (*start)(struct carrier *carrier, const char *command, bool with_terminal, millis deadline,
                 struct error *err);
    /* These return how much was moved. A failed write is left for the reading side to explain. */
    size_t (*write)(struct carrier *carrier, const char *bytes, size_t length);
    size_t (*read)(struct carrier *carrier, enum output_stream stream, char *bytes, size_t size);
    void (*end_input)(struct carrier *carrier);
    bool (*is_over)(struct carrier *carrier); /* and all its output was read */
    /* Until there is news, or the deadline; it may return early. Fails if the host is lost. */
    int (*wait)(struct carrier *carrier, millis deadline, struct error *err);
    void (*release)(struct carrier *carrier);
};

/* Each is good for one command, and lives in this thread's arena. */
struct carrier *carrier_over_ssh(struct connection *connection, const struct route *route);
struct carrier *carrier_on_this_machine(void);
