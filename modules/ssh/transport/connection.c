#include "ssh/transport/connection.h"

#include <libssh/server.h>

enum {
    LONGEST_POLL = SECONDS(10),
    WRITE_CHUNK = 32000,
};

bool connection_is_lost(const struct connection *connection)
{
    return connection->is_lost || ssh_get_fd(connection->session) < 0 ||
           (ssh_get_status(connection->session) & (SSH_CLOSED | SSH_CLOSED_ERROR));
}

int connection_fail_lost(const struct connection *connection, const struct route *route,
                         struct error *err)
{
    const char *reason = ssh_get_error(connection->session);
    bool is_fatal = ssh_get_error_code(connection->session) == SSH_FATAL;
    error_set(err, ERROR_UNREACHABLE, "lost the connection to %s: %s", route_place(route),
              is_fatal ? reason : "it stopped answering");
    error_set_detail(err, proxy_command_errors(&connection->proxy));
    return -1;
}

size_t connection_room(const struct connection *connection, ssh_channel channel)
{
    if (ssh_get_status(connection->session) & SSH_WRITE_PENDING)
        return 0;
    return MIN(ssh_channel_window_size(channel), WRITE_CHUNK);
}

/* TCP keepalive reaches only as far as a bastion or proxy, so this sends SSH keepalives. */
static void send_keepalive(struct connection *connection)
{
    millis now = clock_now();
    bool was_idle = now - connection->asked_at > 3 * connection->alive_interval + SECONDS(1);
    if (was_idle || connection->traffic.in_bytes != connection->bytes_seen)
        connection->heard_at = connection->asked_at = now;
    if (now - connection->heard_at > connection->alive_timeout)
        connection->is_lost = true;
    if (now - connection->asked_at >= connection->alive_interval) {
        connection->asked_at = now;
        /* The first call may only collect the reply to the previous keepalive. */
        ssh_send_keepalive(connection->session);
        ssh_send_keepalive(connection->session);
    }
}

void connection_poll(struct connection *connection, struct pollfd *polled, size_t count,
                     millis deadline)
{
    if (connection->alive_interval)
        send_keepalive(connection);

    /* Any libssh call can take in packets for any channel, so new bytes call for another round. */
    bool has_data = connection->traffic.in_bytes != connection->bytes_seen;
    connection->bytes_seen = connection->traffic.in_bytes;
    if (connection_is_lost(connection))
        return;

    bool wants_to_write = ssh_get_poll_flags(connection->session) & SSH_WRITE_PENDING;
    polled[0] = (struct pollfd){.fd = ssh_get_fd(connection->session),
                                .events = wants_to_write ? POLLIN | POLLOUT : POLLIN};
    millis left = has_data ? 0 : MAX(deadline - clock_now(), 0);
    millis longest = connection->alive_interval ? connection->alive_interval : LONGEST_POLL;
    if (poll(polled, count, (int)MIN(left, longest)) > 0 && polled[0].revents &&
        ssh_event_dopoll(connection->event, 0) == SSH_ERROR)
        connection->is_lost = true;
}

void connection_wait(struct connection *connection, millis deadline)
{
    struct pollfd server;
    connection_poll(connection, &server, 1, deadline);
}

/* Who closes the socket after ssh_disconnect() differs between releases; ssh_free() always does. */
void connection_close(struct connection *connection)
{
    if (connection->event) {
        ssh_event_remove_session(connection->event, connection->session);
        ssh_event_free(connection->event);
    }
    ssh_free(connection->session);
    proxy_command_end(&connection->proxy);
    *connection = (struct connection){0};
}
