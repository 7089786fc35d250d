/*
 * A libssh session that never blocks. Its one user at a time works in rounds: make every libssh
 * call that could get further, then connection_wait().
 */
#pragma once

#include <libssh/libssh.h>
#include <poll.h>

#include "ssh/remote.h"
#include "ssh/transport/proxy_command.h"
#include "ssh/transport/tcp.h"

struct connection {
    ssh_session session;
    ssh_event event;
    struct ssh_counter_struct traffic;
    uint64_t bytes_seen; /* as of the last wait */
    millis heard_at, asked_at;
    millis alive_interval, alive_timeout; /* 0 until the login is complete */
    bool is_lost;
    struct proxy_command proxy;
    char peer[INET6_ADDRSTRLEN]; /* empty through a bastion or proxy */
    char recorded_key[64];       /* empty unless this login recorded it */
};

/* Fills in a zeroed `connection`, which must stay where it is until it is closed. */
int connection_open(struct connection *connection, struct remote_pool *pool,
                    const struct route *route, struct timeout timeout, struct error *err);
struct connection *remote_connection(struct remote *remote);
/* Leaves it zeroed. Accepts one that is not open. */
void connection_close(struct connection *connection);

/*
 * Waits for an event on the server's socket or one of `polled`, or until the deadline; it may
 * return early. The first element of `polled` is filled in here, for the server.
 */
void connection_poll(struct connection *connection, struct pollfd *polled, size_t count,
                     millis deadline);
void connection_wait(struct connection *connection, millis deadline);
bool connection_is_lost(const struct connection *connection);
/* How much may be written to a channel now, without queueing up memory in libssh. */
size_t connection_room(const struct connection *connection, ssh_channel channel);
/* Fails with ERROR_UNREACHABLE. */
int connection_fail_lost(const struct connection *connection, const struct route *route,
                         struct error *err);
