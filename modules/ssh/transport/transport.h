/* What a command runs in: a channel of an SSH connection, or a process on this machine. */
#pragma once

#include "ssh/transport/connection.h"

enum output_stream {
    STANDARD_OUTPUT,
    STANDARD_ERROR,
};

/* Only `start` and `wait` block. With a terminal, all output comes as STANDARD_OUTPUT. */
struct transport {
    int (*start)(struct transport *transport, const char *command, bool with_terminal,
                 millis deadline, struct error *err);
    /* These return how much was moved. A failed write is left for the reading side to explain. */
    size_t (*write)(struct transport *transport, const char *bytes, size_t length);
    size_t (*read)(struct transport *transport, enum output_stream stream, char *bytes,
                   size_t size);
    void (*end_input)(struct transport *transport);
    bool (*is_over)(struct transport *transport); /* and all its output was read */
    /* Until an event or the deadline; it may return early. Fails if the host is lost. */
    int (*wait)(struct transport *transport, millis deadline, struct error *err);
    void (*release)(struct transport *transport);
};

/* Each is good for one command, and lives in this thread's arena. */
struct transport *transport_ssh(struct connection *connection, const struct route *route);
struct transport *transport_local(void);
