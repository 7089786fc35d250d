/* Copies between one open channel and one socket, both ways, without ever blocking. */
#pragma once

#include "ssh/transport/connection.h"

/* Starts with only the channel and the socket set, and owns both. */
struct relay {
    ssh_channel channel;
    int socket;
    char *inbound; /* from the channel, not yet taken by the socket */
    size_t inbound_length, inbound_sent;
    bool channel_ended, socket_ended, is_broken;
};

/* Moves what can be moved. Returns false when the relay is finished. */
bool relay_move(struct relay *relay, struct connection *connection);
/* What the relay waits for on its socket. */
struct pollfd relay_interest(const struct relay *relay, const struct connection *connection);
void relay_release(struct relay *relay);

/* For `connection: local`, which has no channel. Threads copy between duplicates of the sockets. */
void relay_sockets(int one, int other);
