/*
 * libssh lets one thread at a time use a session, so a tunnel has one thread, started at the first
 * use, that alone touches its connection and its relays.
 *
 * tunnel_connect() makes a socketpair, queues a stream that holds one end, wakes the thread and
 * waits for the result. The thread logs in if it must, opens a direct-tcpip channel, reports the
 * result, and from then on copies between the two. It sleeps in a single poll() over the server,
 * the wake-up descriptor and every stream's socket.
 *
 * The lock covers `queued`, `is_stopping`, each stream's `caller`, and the callers' results. A
 * caller lives on its own stack: whoever ends the wait, by a result or a timeout, clears the link
 * between the two. Only the thread frees a stream.
 */
#include "ssh/tunnel.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/parallel.h"
#include "ssh/pool.h"
#include "ssh/transport/relay.h"
#include "ssh/transport/sockets.h"

struct caller {
    bool has_result, succeeded;
    struct error *err;
};

struct stream {
    struct stream *next;
    struct caller *caller;
    struct timeout timeout;
    struct relay relay;
    bool is_open;
    int port;
    char address[];
};

struct tunnel {
    struct arena *arena;
    struct remote_pool *pool;
    struct host host;
    const struct route *route; /* if NULL, that of `host`, from the first use on */

    pthread_mutex_t lock;
    pthread_cond_t result_ready;
    pthread_t thread;
    int wakeup; /* -1 until the thread runs */
    bool is_stopping;
    struct stream *queued;

    struct remote *inherited; /* or NULL */
    struct connection *connection;
    struct stream *streams;
};

/* `failure` is NULL for success. */
static void report_result(struct tunnel *tunnel, struct stream *stream, const struct error *failure)
{
    WITH_LOCK(&tunnel->lock);
    if (!stream->caller)
        return;
    stream->caller->has_result = true;
    stream->caller->succeeded = !failure;
    if (failure)
        *stream->caller->err = *failure;
    stream->caller = NULL;
    pthread_cond_broadcast(&tunnel->result_ready);
}

static void remove_stream(struct stream **place)
{
    struct stream *stream = *place;
    *place = stream->next;
    relay_release(&stream->relay);
    free(stream);
}

static void close_all(struct tunnel *tunnel, const struct error *reason)
{
    while (tunnel->streams) {
        report_result(tunnel, tunnel->streams, reason);
        remove_stream(&tunnel->streams);
    }
    connection_close(tunnel->connection);
}

/* Returns false when the tunnel is to stop. */
static bool take_queued(struct tunnel *tunnel)
{
    eventfd_t ignored;
    eventfd_read(tunnel->wakeup, &ignored);
    WITH_LOCK(&tunnel->lock);
    while (tunnel->queued) {
        struct stream *stream = tunnel->queued;
        tunnel->queued = stream->next;
        stream->next = tunnel->streams;
        tunnel->streams = stream;
    }
    return !tunnel->is_stopping;
}

static void log_in(struct tunnel *tunnel)
{
    struct timeout longest = {.interruptible = true, .prompt_time = prompt_time()};
    for (const struct stream *stream = tunnel->streams; stream; stream = stream->next) {
        millis deadline = timeout_deadline(stream->timeout);
        longest.deadline = MAX(longest.deadline, deadline);
        longest.interruptible = longest.interruptible && stream->timeout.interruptible;
    }
    struct error err = {0};
    if (connection_open(tunnel->connection, tunnel->pool, tunnel->route, longest, &err) == 0)
        return;
    /* Streams queued meanwhile would fail too, and failed logins can get an address banned. */
    if (err.code == ERROR_AUTHENTICATION || err.code == ERROR_HOST_KEY)
        take_queued(tunnel);
    close_all(tunnel, &err);
}

static void explain_refusal(struct tunnel *tunnel, const struct stream *stream, struct error *err)
{
    /* libssh has only the text: "Channel opening failure: channel 43 error (2) REASON". */
    const char *message = ssh_get_error(tunnel->connection->session);
    const char *host = tunnel->route->hostname, *reason = strstr(message, ") ");
    if (connection_is_lost(tunnel->connection)) {
        connection_fail_lost(tunnel->connection, tunnel->route, err);
    } else if (str_contains(message, "error (1)")) {
        error_set(err, ERROR_UNSUPPORTED,
                  "sshd on %s forbids forwarding to %s port %d (AllowTcpForwarding)", host,
                  stream->address, stream->port);
        error_set_hint(err, "set `AllowTcpForwarding yes` in its sshd_config; DisableForwarding, "
                            "PermitOpen and options in authorized_keys can forbid it too");
    } else {
        error_set(err, ERROR_UNREACHABLE, "%s cannot connect to %s port %d: %s", host,
                  stream->address, stream->port, reason ? reason + 2 : message);
    }
}

/* Returns false when the stream is finished. */
static bool advance(struct tunnel *tunnel, struct stream *stream)
{
    if (!stream->is_open) {
        if (!stream->relay.channel)
            stream->relay.channel = ssh_channel_new(tunnel->connection->session);
        int result = ssh_channel_open_forward(stream->relay.channel, stream->address, stream->port,
                                              "127.0.0.1", 0);
        if (result == SSH_AGAIN)
            return true;
        if (result != SSH_OK) {
            struct error err = {0};
            explain_refusal(tunnel, stream, &err);
            report_result(tunnel, stream, &err);
            return false;
        }
        stream->is_open = true;
        report_result(tunnel, stream, NULL);
    }
    return relay_move(&stream->relay, tunnel->connection);
}

static void wait_for_events(struct tunnel *tunnel)
{
    struct pollfd *polled = NULL;
    size_t count = 0;
    APPEND(polled, count) = (struct pollfd){.fd = -1}; /* the server's place */
    APPEND(polled, count) = (struct pollfd){.fd = tunnel->wakeup, .events = POLLIN};
    for (const struct stream *stream = tunnel->streams; stream; stream = stream->next)
        if (stream->is_open)
            APPEND(polled, count) = relay_interest(&stream->relay, tunnel->connection);
    connection_poll(tunnel->connection, polled, count, NEVER);
}

static void serve_round(struct tunnel *tunnel)
{
    for (struct stream **place = &tunnel->streams; *place;)
        if (advance(tunnel, *place))
            place = &(*place)->next;
        else
            remove_stream(place);

    if (!connection_is_lost(tunnel->connection))
        wait_for_events(tunnel);
    if (connection_is_lost(tunnel->connection)) {
        struct error err = {0};
        connection_fail_lost(tunnel->connection, tunnel->route, &err);
        close_all(tunnel, &err);
    }
}

static void *serve(void *argument)
{
    struct tunnel *tunnel = argument;
    while (take_queued(tunnel)) {
        SCRATCH(scratch);
        if (tunnel->connection->session)
            serve_round(tunnel);
        else if (tunnel->streams)
            log_in(tunnel);
        else
            poll(&(struct pollfd){.fd = tunnel->wakeup, .events = POLLIN}, 1, -1);
    }
    close_all(tunnel, &(struct error){ERROR_UNREACHABLE, .message = "the tunnel was closed"});
    return NULL;
}

struct tunnel *tunnel_for_route(struct remote_pool *pool, const struct route *route)
{
    WITHIN(arena_new());
    struct tunnel *tunnel = NEW(struct tunnel);
    *tunnel = (struct tunnel){.arena = arena_current(),
                              .pool = pool,
                              .route = route ? route_copy(route) : NULL,
                              .wakeup = -1};
    tunnel->connection = NEW(struct connection);
    pthread_cond_init(&tunnel->result_ready, NULL);
    pthread_mutex_init(&tunnel->lock, NULL);
    return tunnel;
}

struct tunnel *tunnel_new(struct remote_pool *pool, const struct host *host)
{
    struct tunnel *tunnel = tunnel_for_route(pool, NULL);
    tunnel->host = *host;
    return tunnel;
}

/* Not before it is needed, since a `Match exec` may take long. */
static void find_route(struct tunnel *tunnel)
{
    WITH_LOCK(&tunnel->lock);
    WITHIN(tunnel->arena);
    if (!tunnel->route)
        tunnel->route = route_for_host(&tunnel->host);
}

bool tunnel_inherit(struct tunnel *tunnel, struct remote *remote)
{
    WITH_LOCK(&tunnel->lock);
    bool is_unused = tunnel->wakeup < 0 && !tunnel->inherited;
    if (is_unused) {
        tunnel->inherited = remote;
        tunnel->connection = remote_connection(remote);
    }
    return is_unused;
}

void tunnel_free(struct tunnel *tunnel)
{
    if (!tunnel)
        return;
    if (tunnel->wakeup >= 0) {
        pthread_mutex_lock(&tunnel->lock);
        tunnel->is_stopping = true;
        pthread_mutex_unlock(&tunnel->lock);
        eventfd_write(tunnel->wakeup, 1);
        pthread_join(tunnel->thread, NULL);
        close(tunnel->wakeup);
    }
    remote_close(tunnel->inherited);
    pthread_cond_destroy(&tunnel->result_ready);
    pthread_mutex_destroy(&tunnel->lock);
    arena_free(tunnel->arena);
}

/* With the lock held. */
static int start_thread(struct tunnel *tunnel, struct error *err)
{
    if (tunnel->wakeup >= 0)
        return 0;
    tunnel->wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    int problem = tunnel->wakeup < 0 ? errno : pthread_create(&tunnel->thread, NULL, serve, tunnel);
    if (!problem)
        return 0;
    descriptor_close(&tunnel->wakeup);
    return fail(err, ERROR_UNREACHABLE, "cannot start a tunnel: %s", strerror(problem));
}

/* With the lock held. Hands the stream over to the thread. */
static int await_result(struct tunnel *tunnel, struct stream *stream, struct error *err)
{
    const char *place =
        str_format("%s port %d (from %s)", stream->address, stream->port, tunnel->route->hostname);
    struct caller caller = {.err = err};
    stream->caller = &caller;
    stream->next = tunnel->queued;
    tunnel->queued = stream;
    eventfd_write(tunnel->wakeup, 1);

    while (!caller.has_result) {
        if (timeout_check(stream->timeout, place, err)) {
            stream->caller = NULL;
            return -1;
        }
        clock_wait(&tunnel->result_ready, &tunnel->lock, INTERRUPT_POLL);
    }
    return caller.succeeded ? 0 : -1;
}

static int request_stream(struct tunnel *tunnel, const char *address, int port, int descriptor,
                          millis deadline, struct error *err)
{
    struct stream *stream = calloc(1, sizeof(*stream) + strlen(address) + 1);
    if (!stream)
        abort();
    stream->timeout = timeout_until(deadline);
    stream->relay.socket = descriptor;
    stream->port = port;
    memcpy(stream->address, address, strlen(address) + 1);

    WITH_LOCK(&tunnel->lock);
    if (start_thread(tunnel, err) == 0)
        return await_result(tunnel, stream, err);
    remove_stream(&stream);
    return -1;
}

static int connect_with(int (*make_pair)(int ends[2]), struct tunnel *tunnel, const char *address,
                        int port, millis deadline, struct error *err)
{
    find_route(tunnel);
    if (tunnel->route->is_local)
        return tcp_connect_local(tunnel->route, address, port, timeout_until(deadline), err);
    int ends[2];
    if (make_pair(ends))
        return fail(err, ERROR_UNREACHABLE, "cannot make a socket: %s", strerror(errno));
    if (request_stream(tunnel, address, port, ends[1], deadline, err) == 0)
        return ends[0];
    close(ends[0]);
    return -1;
}

int tunnel_connect(struct tunnel *tunnel, const char *address, int port, millis deadline,
                   struct error *err)
{
    return connect_with(pair_local, tunnel, address, port, deadline, err);
}

int tunnel_connect_tcp(struct tunnel *tunnel, const char *address, int port, millis deadline,
                       struct error *err)
{
    return connect_with(pair_tcp, tunnel, address, port, deadline, err);
}

int tunnel_attach(struct tunnel *tunnel, int socket, const char *address, int port, millis deadline,
                  struct error *err)
{
    find_route(tunnel);
    if (!tunnel->route->is_local)
        return request_stream(tunnel, address, port, socket, deadline, err);
    int target = tunnel_connect(tunnel, address, port, deadline, err);
    if (target >= 0) {
        relay_sockets(socket, target);
        close(target);
    }
    close(socket);
    return target < 0 ? -1 : 0;
}
