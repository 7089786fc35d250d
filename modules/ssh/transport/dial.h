/* The socket under a login. libssh's own has no keepalive, and tries only one address. */
#pragma once

#include <netinet/in.h>

#include "ssh/prompt.h"
#include "ssh/route.h"

/* The longest that a wait goes without looking for an interruption. */
enum {
    WAIT_SLICE = 100
};

/* An interruption ends what was under way, but not what is begun afterwards to clean up. */
struct patience {
    millis deadline;
    bool interruptible;
    millis prompt_time; /* when it began: the deadline moves on by what is added to that */
};
struct patience patience_until(millis deadline);
millis patience_deadline(struct patience patience);
/* Fails with ERROR_INTERRUPTED, or past the deadline with ERROR_UNREACHABLE. */
int patience_check(struct patience patience, const char *place, struct error *err);

/* A connected socket, or -1. `peer` receives the address that answered. */
int dial(const struct route *route, struct patience patience, char peer[INET6_ADDRSTRLEN],
         struct error *err);
/* For a tunnel from this very machine: a blocking socket to `address`, or -1. */
int dial_directly(const struct route *local, const char *address, int port,
                  struct patience patience, struct error *err);
