#include "base/retry.h"
#include "ssh/exec/carrier.h"

enum {
    CHANNEL_ATTEMPTS = 8,
    FIRST_PAUSE = 10,
    LONGEST_PAUSE = 640,
};

struct ssh_carrier {
    struct carrier base;
    struct connection *connection;
    const struct route *route;
    ssh_channel channel;
};

static struct ssh_carrier *own(struct carrier *carrier)
{
    return (struct ssh_carrier *)carrier;
}

static int wait_for_news(struct carrier *base, millis deadline, struct error *err)
{
    struct ssh_carrier *carrier = own(base);
    if (connection_is_lost(carrier->connection))
        return connection_fail_lost(carrier->connection, carrier->route, err);
    connection_wait(carrier->connection, deadline);
    return 0;
}

static int wait_for_answer(struct ssh_carrier *carrier, millis deadline, struct error *err)
{
    if (clock_now() >= deadline)
        return fail(err, ERROR_TIMEOUT, "timed out waiting for a command to start");
    return wait_for_news(&carrier->base, deadline, err);
}

static int fail_refused(struct ssh_carrier *carrier, struct error *err)
{
    if (connection_is_lost(carrier->connection))
        return connection_fail_lost(carrier->connection, carrier->route, err);
    carrier->connection->is_lost = true;
    error_set(err, ERROR_UNREACHABLE, "%s refuses to run a command: %s",
              route_place(carrier->route), ssh_get_error(carrier->connection->session));
    return fail_hint(err, "check MaxSessions in the host's sshd_config");
}

/* Under a low MaxSessions, sshd refuses a channel until it has cleared the previous one away. */
static int open_channel(struct ssh_carrier *carrier, millis deadline, struct error *err)
{
    struct connection *connection = carrier->connection;
    struct retry retry = {deadline, FIRST_PAUSE, LONGEST_PAUSE};
    for (int attempt = 0; attempt < CHANNEL_ATTEMPTS && !connection_is_lost(connection);
         attempt++) {
        if (attempt)
            retry_despite_interrupt(&retry);
        ssh_channel_free(carrier->channel);
        carrier->channel = ssh_channel_new(connection->session);
        int result;
        while ((result = ssh_channel_open_session(carrier->channel)) == SSH_AGAIN)
            if (wait_for_answer(carrier, deadline, err)) {
                /* A channel that is half open cannot be closed, and would hold its place. */
                connection->is_lost = true;
                return -1;
            }
        if (result == SSH_OK)
            return 0;
    }
    return fail_refused(carrier, err);
}

static int request_terminal(struct ssh_carrier *carrier, millis deadline, struct error *err)
{
    int result;
    while ((result = ssh_channel_request_pty_size(carrier->channel, "dumb", 80, 24)) == SSH_AGAIN)
        if (wait_for_answer(carrier, deadline, err))
            return -1;
    if (result == SSH_OK)
        return 0;
    if (connection_is_lost(carrier->connection))
        return connection_fail_lost(carrier->connection, carrier->route, err);
    error_set(err, ERROR_SUDO, "sudo wants a terminal (requiretty), and sshd gives none");
    return fail_hint(err,
                     "set `PermitTTY yes` in the host's sshd_config, or add "
                     "`Defaults:%s !requiretty` to its sudoers",
                     carrier->route->user);
}

static int start(struct carrier *base, const char *command, bool with_terminal, millis deadline,
                 struct error *err)
{
    struct ssh_carrier *carrier = own(base);
    if (open_channel(carrier, deadline, err) ||
        (with_terminal && request_terminal(carrier, deadline, err)))
        return -1;
    int result;
    while ((result = ssh_channel_request_exec(carrier->channel, command)) == SSH_AGAIN)
        if (wait_for_answer(carrier, deadline, err))
            return -1;
    return result == SSH_OK ? 0 : fail_refused(carrier, err);
}

static size_t write_some(struct carrier *base, const char *bytes, size_t length)
{
    struct ssh_carrier *carrier = own(base);
    size_t room = connection_room(carrier->connection, carrier->channel);
    int sent = room ? ssh_channel_write(carrier->channel, bytes, MIN(room, length)) : 0;
    return (size_t)MAX(sent, 0);
}

static size_t read_some(struct carrier *carrier, enum output_stream stream, char *bytes,
                        size_t size)
{
    int got = ssh_channel_read_nonblocking(own(carrier)->channel, bytes, (uint32_t)size,
                                           stream == STANDARD_ERROR);
    return (size_t)MAX(got, 0);
}

static void end_input(struct carrier *carrier)
{
    ssh_channel_send_eof(own(carrier)->channel);
}

static bool is_over(struct carrier *carrier)
{
    return ssh_channel_is_eof(own(carrier)->channel);
}

static void release(struct carrier *carrier)
{
    ssh_channel_free(own(carrier)->channel);
}

struct carrier *carrier_over_ssh(struct connection *connection, const struct route *route)
{
    struct ssh_carrier *carrier = NEW(struct ssh_carrier);
    *carrier = (struct ssh_carrier){
        .base = {start, write_some, read_some, end_input, is_over, wait_for_news, release},
        .connection = connection,
        .route = route,
    };
    return &carrier->base;
}
