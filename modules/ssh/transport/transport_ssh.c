#include "base/retry.h"
#include "ssh/transport/transport.h"

enum {
    CHANNEL_ATTEMPTS = 8,
    FIRST_PAUSE = 10,
    LONGEST_PAUSE = 640,
};

struct ssh_transport {
    struct transport base;
    struct connection *connection;
    const struct route *route;
    ssh_channel channel;
};

static struct ssh_transport *own(struct transport *transport)
{
    return (struct ssh_transport *)transport;
}

static int wait_for_events(struct transport *base, millis deadline, struct error *err)
{
    struct ssh_transport *transport = own(base);
    if (connection_is_lost(transport->connection))
        return connection_fail_lost(transport->connection, transport->route, err);
    connection_wait(transport->connection, deadline);
    return 0;
}

static int wait_for_answer(struct ssh_transport *transport, millis deadline, struct error *err)
{
    if (clock_now() >= deadline)
        return fail(err, ERROR_TIMEOUT, "timed out waiting for a command to start");
    return wait_for_events(&transport->base, deadline, err);
}

static int fail_refused(struct ssh_transport *transport, struct error *err)
{
    if (connection_is_lost(transport->connection))
        return connection_fail_lost(transport->connection, transport->route, err);
    transport->connection->is_lost = true;
    error_set(err, ERROR_UNREACHABLE, "%s refuses to run a command: %s",
              route_place(transport->route), ssh_get_error(transport->connection->session));
    return fail_hint(err, "check MaxSessions in the host's sshd_config");
}

/* Under a low MaxSessions, sshd refuses a channel until it has freed the previous one. */
static int open_channel(struct ssh_transport *transport, millis deadline, struct error *err)
{
    struct connection *connection = transport->connection;
    struct retry retry = {deadline, FIRST_PAUSE, LONGEST_PAUSE};
    for (int attempt = 0; attempt < CHANNEL_ATTEMPTS && !connection_is_lost(connection);
         attempt++) {
        if (attempt)
            retry_despite_interrupt(&retry);
        ssh_channel_free(transport->channel);
        transport->channel = ssh_channel_new(connection->session);
        int result;
        while ((result = ssh_channel_open_session(transport->channel)) == SSH_AGAIN)
            if (wait_for_answer(transport, deadline, err)) {
                /* A channel that is half open cannot be closed, and would use up a session. */
                connection->is_lost = true;
                return -1;
            }
        if (result == SSH_OK)
            return 0;
    }
    return fail_refused(transport, err);
}

static int request_terminal(struct ssh_transport *transport, millis deadline, struct error *err)
{
    int result;
    while ((result = ssh_channel_request_pty_size(transport->channel, "dumb", 80, 24)) == SSH_AGAIN)
        if (wait_for_answer(transport, deadline, err))
            return -1;
    if (result == SSH_OK)
        return 0;
    if (connection_is_lost(transport->connection))
        return connection_fail_lost(transport->connection, transport->route, err);
    error_set(err, ERROR_SUDO,
              "sudo requires a terminal (requiretty), but sshd does not allocate one");
    return fail_hint(err,
                     "set `PermitTTY yes` in the host's sshd_config, or add "
                     "`Defaults:%s !requiretty` to its sudoers",
                     transport->route->user);
}

static int start(struct transport *base, const char *command, bool with_terminal, millis deadline,
                 struct error *err)
{
    struct ssh_transport *transport = own(base);
    if (open_channel(transport, deadline, err) ||
        (with_terminal && request_terminal(transport, deadline, err)))
        return -1;
    int result;
    while ((result = ssh_channel_request_exec(transport->channel, command)) == SSH_AGAIN)
        if (wait_for_answer(transport, deadline, err))
            return -1;
    return result == SSH_OK ? 0 : fail_refused(transport, err);
}

static size_t write_some(struct transport *base, const char *bytes, size_t length)
{
    struct ssh_transport *transport = own(base);
    size_t room = connection_room(transport->connection, transport->channel);
    int sent = room ? ssh_channel_write(transport->channel, bytes, MIN(room, length)) : 0;
    return (size_t)MAX(sent, 0);
}

static size_t read_some(struct transport *transport, enum output_stream stream, char *bytes,
                        size_t size)
{
    int got = ssh_channel_read_nonblocking(own(transport)->channel, bytes, (uint32_t)size,
                                           stream == STANDARD_ERROR);
    return (size_t)MAX(got, 0);
}

static void end_input(struct transport *transport)
{
    ssh_channel_send_eof(own(transport)->channel);
}

static bool is_over(struct transport *transport)
{
    return ssh_channel_is_eof(own(transport)->channel);
}

static void release(struct transport *transport)
{
    ssh_channel_free(own(transport)->channel);
}

struct transport *transport_ssh(struct connection *connection, const struct route *route)
{
    struct ssh_transport *transport = NEW(struct ssh_transport);
    *transport = (struct ssh_transport){
        .base = {start, write_some, read_some, end_input, is_over, wait_for_events, release},
        .connection = connection,
        .route = route,
    };
    return &transport->base;
}
