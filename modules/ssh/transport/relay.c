#include "ssh/transport/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

static bool would_block(void)
{
    return errno == EAGAIN || errno == EINTR;
}

/*
 * Every read reopens the channel's window in full. So the channel is emptied at once, and not read
 * again until the socket has taken it all: a slow reader then holds at most two windows.
 */
static void read_channel(struct relay *relay)
{
    int available = ssh_channel_poll(relay->channel, 0);
    if (available == SSH_EOF) {
        relay->channel_ended = true;
        shutdown(relay->socket, SHUT_WR);
    } else if (available) {
        relay->inbound = available > 0 ? malloc((size_t)available) : NULL;
        int got = relay->inbound ? ssh_channel_read_nonblocking(relay->channel, relay->inbound,
                                                                (uint32_t)available, 0)
                                 : SSH_ERROR;
        relay->is_broken = got < 0;
        relay->inbound_length = (size_t)MAX(got, 0);
        relay->inbound_sent = 0;
    }
}

static void write_socket(struct relay *relay)
{
    ssize_t sent = send(relay->socket, relay->inbound + relay->inbound_sent,
                        relay->inbound_length - relay->inbound_sent, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0) {
        relay->is_broken = !would_block();
        return;
    }
    relay->inbound_sent += (size_t)sent;
    if (relay->inbound_sent == relay->inbound_length) {
        free(relay->inbound);
        relay->inbound = NULL;
    }
}

static void move_inbound(struct relay *relay)
{
    if (relay->inbound)
        write_socket(relay);
    /* Twice, so that an end of file that came with the data is passed on in this round. */
    for (int turn = 0; turn < 2 && !relay->inbound && !relay->channel_ended && !relay->is_broken;
         turn++) {
        read_channel(relay);
        if (!relay->inbound || relay->is_broken)
            return;
        write_socket(relay);
    }
}

static size_t outbound_room(const struct relay *relay, const struct connection *connection)
{
    return relay->socket_ended ? 0 : connection_room(connection, relay->channel);
}

static void move_outbound(struct relay *relay, struct connection *connection)
{
    char chunk[32768];
    size_t room = outbound_room(relay, connection);
    if (!room)
        return;
    /* Peeking, because libssh takes nothing while it renews its keys. */
    ssize_t got = recv(relay->socket, chunk, MIN(room, sizeof(chunk)), MSG_DONTWAIT | MSG_PEEK);
    if (got > 0) {
        int taken = ssh_channel_write(relay->channel, chunk, (uint32_t)got);
        if (taken > 0)
            recv(relay->socket, chunk, (size_t)taken, MSG_DONTWAIT);
        /* The far end may have closed, but what it sent before is still to be delivered. */
        relay->socket_ended = taken < 0;
    } else if (got == 0 || !would_block()) {
        relay->socket_ended = true;
        ssh_channel_send_eof(relay->channel);
    }
}

/* As opposed to having closed only its writing half. */
static bool caller_has_left(const struct relay *relay)
{
    struct pollfd polled = {.fd = relay->socket};
    return relay->socket_ended && poll(&polled, 1, 0) > 0;
}

bool relay_move(struct relay *relay, struct connection *connection)
{
    move_outbound(relay, connection);
    move_inbound(relay);
    if (relay->is_broken || caller_has_left(relay))
        return false;
    return !relay->channel_ended || !(relay->socket_ended || ssh_channel_is_closed(relay->channel));
}

struct pollfd relay_interest(const struct relay *relay, const struct connection *connection)
{
    short events = outbound_room(relay, connection) ? POLLIN : 0;
    if (relay->inbound)
        events |= POLLOUT;
    /* poll() reports a hang-up unasked, and would spin while unsent bytes wait for a window. */
    bool is_watched = events || relay->socket_ended;
    return (struct pollfd){.fd = is_watched ? relay->socket : -1, .events = events};
}

void relay_release(struct relay *relay)
{
    ssh_channel_free(relay->channel);
    close(relay->socket);
    free(relay->inbound);
}

struct direction {
    int from, to;
};

static void *copy_direction(void *argument)
{
    struct direction *direction = argument;
    char chunk[32768];
    ssize_t got;
    do
        got = TEMP_FAILURE_RETRY(read(direction->from, chunk, sizeof(chunk)));
    while (got > 0 && write_bytes(direction->to, chunk, (size_t)got));
    /* After an error, the opposite direction must end too. */
    shutdown(direction->to, got ? SHUT_RDWR : SHUT_WR);
    close(direction->from);
    close(direction->to);
    free(direction);
    return NULL;
}

static void start_direction(int from, int to)
{
    struct direction *direction = malloc(sizeof(*direction));
    if (!direction)
        abort();
    *direction = (struct direction){fcntl(from, F_DUPFD_CLOEXEC, 0), fcntl(to, F_DUPFD_CLOEXEC, 0)};
    pthread_t thread;
    if (direction->from >= 0 && direction->to >= 0 &&
        !pthread_create(&thread, NULL, copy_direction, direction)) {
        pthread_detach(thread);
        return;
    }
    /* With both sockets shut down, the copy only cleans up. */
    shutdown(from, SHUT_RDWR);
    shutdown(to, SHUT_RDWR);
    copy_direction(direction);
}

void relay_sockets(int one, int other)
{
    start_direction(one, other);
    start_direction(other, one);
}
