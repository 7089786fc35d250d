/* The TCP connection to sshd. libssh's own has no keepalive, and tries only one address. */
#pragma once

#include <netinet/in.h>

#include "ssh/prompt.h"
#include "ssh/route.h"

/* How often a wait checks for an interruption. */
enum {
    INTERRUPT_POLL = 100
};

/* A deadline for connecting. An interruption ends it too, unless it began later, for cleanup. */
struct timeout {
    millis deadline;
    bool interruptible;
    millis prompt_time; /* at the start; later prompts extend the deadline */
};
struct timeout timeout_until(millis deadline);
millis timeout_deadline(struct timeout timeout);
/* Fails with ERROR_INTERRUPTED, or past the deadline with ERROR_UNREACHABLE. */
int timeout_check(struct timeout timeout, const char *place, struct error *err);

/* A connected socket, or -1. `peer` receives the address that answered. */
int tcp_connect(const struct route *route, struct timeout timeout, char peer[INET6_ADDRSTRLEN],
                struct error *err);
/* For a tunnel from this very machine: a blocking socket to `address`, or -1. */
int tcp_connect_local(const struct route *local, const char *address, int port,
                      struct timeout timeout, struct error *err);
