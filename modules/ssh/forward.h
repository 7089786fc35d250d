/* A port on this machine's loopback address that leads through a tunnel. */
#pragma once

#include "ssh/tunnel.h"

struct forward {
    int listener, local_port;
    struct tunnel *tunnel;
    const char *address; /* as the tunnel's host sees it */
    int port;
    /* A connection could not be forwarded. */
    void (*on_failure)(const struct error *err, void *context);
    void *context;
};

/* Sets `listener` and `local_port`. Without `exact_port`, falls back to any free port. */
int forward_listen(struct forward *forward, int port, bool exact_port, struct error *err);
/* Serves until an interruption or the deadline, then closes the listener. */
void forward_serve(const struct forward *forward, millis deadline);
