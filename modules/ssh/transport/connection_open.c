/* From a route to a connection that is logged in: the socket, the handshake and the host's key. */
#include <fcntl.h>
#include <sys/queue.h>
#include <unistd.h>

#include "base/crypto.h"
#include "base/parallel.h"
#include "base/retry.h"
#include "ssh/auth/login.h"
#include "ssh/pool.h"
#include "ssh/public_key.h"

enum {
    LOGIN_LIMIT = SECONDS(45),
    MOST_STARTUPS = 8, /* sshd's MaxStartups begins to drop logins at 10 */
    STARTUP_LIMIT = SECONDS(3),
    HANDSHAKE_ATTEMPTS = 8,
    FIRST_PAUSE = 40, /* and up to twice that */
    PAUSE_GROWTH = 16,
};

struct opening {
    struct connection *connection;
    struct remote_pool *pool;
    const struct route *route;
    struct timeout timeout;
    struct strlist skipped_key_types; /* types of host key that matched no pinned fingerprint */
};

static void start_library(void)
{
    ssh_init();
}

static int open_socket(const struct opening *opening, struct error *err)
{
    const struct route *route = opening->route;
    if (route->proxy_command)
        return proxy_command_start(&opening->connection->proxy, route->proxy_command, err);
    if (!route->bastion)
        return tcp_connect(route, opening->timeout, opening->connection->peer, err);
    int descriptor = tunnel_connect(pool_bastion(opening->pool, route->bastion), route->hostname,
                                    route->port, timeout_deadline(opening->timeout), err);
    if (descriptor < 0)
        error_prefix(err, str_format("bastion %s", route->bastion->hostname));
    return descriptor;
}

/* The route has all the settings, so libssh reads no file of its own accord. */
static bool configure(ssh_session session, const struct route *route)
{
    return !ssh_options_set(session, SSH_OPTIONS_PROCESS_CONFIG, &(bool){false}) &&
           !ssh_options_set(session, SSH_OPTIONS_HOST, "host") &&
           !ssh_options_set(session, SSH_OPTIONS_USER, route->user) &&
           !ssh_options_set(session, SSH_OPTIONS_SSH_DIR, "/dev/null") &&
           !ssh_options_set(session, SSH_OPTIONS_KNOWNHOSTS, "/dev/null") &&
           !ssh_options_set(session, SSH_OPTIONS_GLOBAL_KNOWNHOSTS, "/dev/null");
}

static const char *algorithms_for(const struct opening *opening)
{
    return known_hosts_algorithms(opening->pool->known_hosts, opening->route,
                                  opening->skipped_key_types);
}

/* libssh drops the names that it does not know, and fails if none is left. */
static int set_algorithms(const struct opening *opening, struct error *err)
{
    const struct route *route = opening->route;
    const struct {
        const char *keyword, *list;
        enum ssh_options_e option;
    } settings[] = {
        {"KexAlgorithms", route->kex_algorithms, SSH_OPTIONS_KEY_EXCHANGE},
        {"HostKeyAlgorithms", algorithms_for(opening), SSH_OPTIONS_HOSTKEYS},
        {"Ciphers", route->ciphers, SSH_OPTIONS_CIPHERS_C_S},
        {"Ciphers", route->ciphers, SSH_OPTIONS_CIPHERS_S_C},
        {"MACs", route->macs, SSH_OPTIONS_HMAC_C_S},
        {"MACs", route->macs, SSH_OPTIONS_HMAC_S_C},
    };
    for (size_t at = 0; at < LENGTH(settings); at++)
        if (settings[at].list &&
            ssh_options_set(opening->connection->session, settings[at].option, settings[at].list)) {
            error_set(err, ERROR_UNSUPPORTED,
                      "cannot connect to %s: %s in ssh_config allows no supported algorithm",
                      route_place(route), settings[at].keyword);
            return fail_hint(err,
                             "add one that libssh supports, or remove the setting for this host");
        }
    return 0;
}

/* Takes over the socket. */
static int start_session(const struct opening *opening, int descriptor, struct error *err)
{
    struct connection *connection = opening->connection;
    ssh_session session = connection->session = ssh_new();
    connection->event = ssh_event_new();
    if (!session || !connection->event || !configure(session, opening->route)) {
        close(descriptor);
        return fail(err, ERROR_UNSUPPORTED, "libssh cannot start a connection: %s",
                    session ? ssh_get_error(session) : "out of memory");
    }
    /* The session closes the socket only once it has connected. */
    if (set_algorithms(opening, err)) {
        close(descriptor);
        return -1;
    }
    ssh_options_set(session, SSH_OPTIONS_FD, &descriptor);
    ssh_set_blocking(session, 0);
    ssh_set_counters(session, &connection->traffic, NULL);
    return 0;
}

static int handshake(struct connection *connection, const struct route *route,
                     struct timeout timeout, struct error *err)
{
    const char *place = route_place(route);
    int result = ssh_connect(connection->session);
    ssh_event_add_session(connection->event, connection->session);
    while (result == SSH_AGAIN && !connection_is_lost(connection)) {
        if (timeout_check(timeout, place, err))
            return -1;
        connection_wait(connection, clock_now() + INTERRUPT_POLL);
        result = ssh_connect(connection->session);
    }
    if (result != SSH_OK) {
        error_set(err, ERROR_UNREACHABLE, "the SSH handshake with %s failed: %s", place,
                  ssh_get_error(connection->session));
        if (str_contains(err->message, "kex error"))
            return fail_hint(err, "allow one of the server's algorithms in ssh_config's "
                                  "KexAlgorithms, HostKeyAlgorithms, Ciphers or MACs");
        return fail_hint(err, "check that this is sshd's port; its log says why it drops a "
                              "connection (MaxStartups, for example)");
    }
    /* libssh has made the socket blocking, which would let a write outlast a deadline. */
    fcntl(ssh_get_fd(connection->session), F_SETFL, O_NONBLOCK);
    return 0;
}

static bool was_dropped(const struct connection *connection)
{
    /* A ProxyCommand that fails for another reason, such as a refused login, would do so again. */
    const char *errors = proxy_command_errors(&connection->proxy);
    return connection_is_lost(connection) &&
           !str_contains(ssh_get_error(connection->session), "kex error") &&
           (!*errors || str_contains(errors, "kex_exchange_identification") ||
            str_contains(errors, "Connection closed by") ||
            str_contains(errors, "Connection reset"));
}

static void add_proxy_errors(const struct connection *connection, struct error *err)
{
    error_set_detail(err, proxy_command_errors(&connection->proxy));
    error_set_hint(err, "the connection uses a ProxyCommand; check that `ssh` can connect with it");
}

/* Past MaxStartups, sshd drops new connections at random. Jitter keeps the retries apart. */
static int connect_with_retries(const struct opening *opening, struct error *err)
{
    struct connection *connection = opening->connection;
    millis pause = FIRST_PAUSE + *random_text(1) % FIRST_PAUSE;
    struct retry retry = {NEVER, pause, pause * PAUSE_GROWTH};
    for (int attempt = 1;; attempt++) {
        int descriptor = open_socket(opening, err);
        if (descriptor < 0 || start_session(opening, descriptor, err))
            return -1;
        struct error problem;
        if (handshake(connection, opening->route, opening->timeout, &problem) == 0)
            return 0;

        if (!was_dropped(connection) || attempt == HANDSHAKE_ATTEMPTS ||
            clock_now() + retry.pause >= timeout_deadline(opening->timeout)) {
            *err = problem;
            if (connection->proxy.process)
                add_proxy_errors(connection, err);
            return -1;
        }
        connection_close(connection);
        if (!(opening->timeout.interruptible ? retry_again(&retry)
                                             : retry_despite_interrupt(&retry)))
            return fail(err, ERROR_INTERRUPTED, "interrupted while connecting to %s",
                        route_place(opening->route));
    }
}

static int check_host_key(struct opening *opening, struct error *err)
{
    struct connection *connection = opening->connection;
    const struct route *route = opening->route;
    ssh_key offered = NULL;
    ssh_get_server_publickey(connection->session, &offered);
    struct bytes key = public_key_of(offered);
    ssh_key_free(offered);
    if (!key.length)
        return fail(err, ERROR_HOST_KEY, "%s offered no usable host key", route_place(route));

    const char *recorded;
    if (known_hosts_check(opening->pool->known_hosts, route, key, &recorded, err)) {
        if (known_hosts_misses_pin(route, key))
            strlist_add(&opening->skipped_key_types, public_key_type(key));
        return -1;
    }
    snprintf(connection->recorded_key, sizeof(connection->recorded_key), "%s",
             str_or(recorded, ""));
    return 0;
}

/* A fingerprint does not tell its key's type, so a pinned host is asked for each key in turn. */
static int connect_and_check_key(struct opening *opening, struct error *err)
{
    if (connect_with_retries(opening, err))
        return -1;
    struct error later;
    for (size_t tries = 0; check_host_key(opening, tries ? &later : err); tries++) {
        connection_close(opening->connection);
        if (opening->skipped_key_types.count == tries && tries)
            *err = later;
        if (opening->skipped_key_types.count == tries || !*algorithms_for(opening) ||
            connect_with_retries(opening, &later))
            return -1;
    }
    return 0;
}

/* A login in flight. It soon stops counting, so dead hosts behind a proxy do not block live ones.
 */
struct startup {
    LIST_ENTRY(startup) link;
    const char *gateway;
    millis counts_until;
};

static LIST_HEAD(, startup) startups;
static pthread_mutex_t startups_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t startup_ended = PTHREAD_COND_INITIALIZER;

static size_t count_startups(const char *gateway)
{
    size_t count = 0;
    for (const struct startup *at = LIST_FIRST(&startups); at; at = LIST_NEXT(at, link))
        count += at->counts_until > clock_now() && str_equal(at->gateway, gateway);
    return count;
}

static void startup_begin(struct startup *startup, const char *gateway)
{
    WITH_LOCK(&startups_lock);
    while (count_startups(gateway) >= MOST_STARTUPS)
        clock_wait(&startup_ended, &startups_lock, INTERRUPT_POLL);
    *startup = (struct startup){.gateway = gateway, .counts_until = clock_now() + STARTUP_LIMIT};
    LIST_INSERT_HEAD(&startups, startup, link);
}

static void startup_end(struct startup *startup)
{
    WITH_LOCK(&startups_lock);
    LIST_REMOVE(startup, link);
    pthread_cond_broadcast(&startup_ended);
}

static int log_in(struct opening opening, struct error *err)
{
    /* Waiting for other logins does not count against this host's timeout. */
    millis left = timeout_deadline(opening.timeout) - clock_now();
    struct startup *startup = NEW(struct startup);
    startup_begin(startup, opening.route->gateway);
    opening.timeout.deadline = clock_now() + MIN(left, LOGIN_LIMIT);
    opening.timeout.prompt_time = prompt_time();

    struct error problem = {0};
    bool failed = timeout_check(opening.timeout, route_place(opening.route), &problem) ||
                  connect_and_check_key(&opening, &problem) ||
                  authenticate(opening.connection, opening.pool->credentials, opening.route,
                               opening.timeout, &problem);
    startup_end(startup);
    if (!failed)
        return 0;
    connection_close(opening.connection);
    *err = problem;
    return -1;
}

int connection_open(struct connection *connection, struct remote_pool *pool,
                    const struct route *route, struct timeout timeout, struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);
    SCRATCH(scratch);
    bool was_interrupted = timeout.interruptible && interrupt_requested();
    if (route->unreachable)
        return fail(err, was_interrupted ? ERROR_INTERRUPTED : ERROR_UNREACHABLE, "%s",
                    route->unreachable);
    if (route->config_error) {
        error_set(err, ERROR_UNSUPPORTED, "%s", route->config_error);
        return fail_hint(
            err,
            "set `ssh.bastion` in the inventory, and exclude a jump host from its own ProxyJump");
    }

    struct opening opening = {connection, pool, route, timeout, {0}};
    millis prompts_before = prompt_time();
    int result = log_in(opening, err);
    /* sshd's LoginGraceTime may have run out while the operator was away from a prompt. */
    if (result && err->code == ERROR_UNREACHABLE && prompt_time() - prompts_before > SECONDS(1) &&
        str_starts(err->message, "lost the connection"))
        result = log_in(opening, err);
    if (result)
        return -1;
    connection->alive_interval = route->alive_interval;
    connection->alive_timeout = route->alive_timeout;
    connection->heard_at = connection->asked_at = clock_now();
    return 0;
}
