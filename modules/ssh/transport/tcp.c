#include "ssh/transport/tcp.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdatomic.h>

#include "base/file.h"
#include "base/retry.h"

enum {
    CONNECT_LIMIT = SECONDS(10),
    KEEPALIVE_SECONDS = 10,
};

struct timeout timeout_until(millis deadline)
{
    return (struct timeout){deadline, !interrupt_requested(), prompt_time()};
}

millis timeout_deadline(struct timeout timeout)
{
    return prompt_extend(timeout.deadline, prompt_time() - timeout.prompt_time);
}

static struct timeout timeout_at_most(struct timeout timeout, millis duration)
{
    millis deadline = timeout_deadline(timeout), limit = clock_now() + duration;
    return (struct timeout){MIN(deadline, limit), timeout.interruptible, prompt_time()};
}

int timeout_check(struct timeout timeout, const char *place, struct error *err)
{
    if (timeout.interruptible && interrupt_requested())
        return fail(err, ERROR_INTERRUPTED, "interrupted while connecting to %s", place);
    if (clock_now() >= timeout_deadline(timeout))
        return fail(err, ERROR_UNREACHABLE, "%s did not answer in time", place);
    return 0;
}

/*
 * getaddrinfo() cannot be stopped, so it runs on a thread that can be abandoned. glibc's
 * getaddrinfo_a() has only 20 threads, which slow names would take from the other hosts.
 */
struct lookup {
    atomic_int owners; /* the caller and the thread */
    int family, problem;
    struct addrinfo *addresses;
    char port[8], name[];
};

static void lookup_release(struct lookup *lookup)
{
    if (--lookup->owners)
        return;
    if (!lookup->problem)
        freeaddrinfo(lookup->addresses);
    free(lookup);
}

static void *lookup_run(void *context)
{
    struct lookup *lookup = context;
    struct addrinfo wanted = {
        .ai_family = lookup->family, .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    lookup->problem = getaddrinfo(lookup->name, lookup->port, &wanted, &lookup->addresses);
    lookup_release(lookup);
    return NULL;
}

static struct lookup *lookup_new(const struct route *route)
{
    size_t size = strlen(route->hostname) + 1;
    struct lookup *lookup = calloc(1, sizeof(*lookup) + size);
    if (!lookup)
        abort();
    lookup->owners = 2;
    lookup->family = route->address_family;
    snprintf(lookup->port, sizeof(lookup->port), "%d", route->port);
    memcpy(lookup->name, route->hostname, size);
    return lookup;
}

static int fail_to_resolve(const char *name, const char *cause, const char *hint, struct error *err)
{
    error_set(err, ERROR_UNREACHABLE, "cannot resolve %s: %s", name, cause);
    return fail_hint(err, "%s, or give the host an `address`", hint);
}

static int lookup_await(struct lookup *lookup, struct timeout timeout, struct error *err)
{
    pthread_t thread;
    int problem = pthread_create(&thread, NULL, lookup_run, lookup);
    if (problem) {
        lookup->owners = 1;
        lookup->problem = EAI_SYSTEM;
        return fail(err, ERROR_UNREACHABLE, "cannot start a thread: %s", strerror(problem));
    }
    struct retry retry = {NEVER, 1, INTERRUPT_POLL / 4};
    for (; pthread_tryjoin_np(thread, NULL); retry_despite_interrupt(&retry))
        if (timeout_check(timeout, lookup->name, err)) {
            pthread_detach(thread);
            if (err->code == ERROR_INTERRUPTED)
                return -1;
            return fail_to_resolve(lookup->name, "timed out", "check the name servers", err);
        }
    if (lookup->problem)
        return fail_to_resolve(lookup->name, gai_strerror(lookup->problem), "check the spelling",
                               err);
    return 0;
}

static void set_option(int descriptor, int level, int option, int value)
{
    setsockopt(descriptor, level, option, &value, sizeof(value));
}

/* The host's kernel answers the probes, so a silent command is not mistaken for a dead host. */
static void tune(int descriptor, const struct route *route)
{
    set_option(descriptor, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(descriptor, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(descriptor, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_SECONDS);
    set_option(descriptor, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_SECONDS);
    set_option(descriptor, IPPROTO_TCP, TCP_USER_TIMEOUT, (int)route->alive_timeout);
}

/* Returns 0 or an errno value. */
static int await_connection(int descriptor, struct timeout timeout)
{
    struct error ignored;
    while (poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, INTERRUPT_POLL) <= 0)
        if (timeout_check(timeout, "", &ignored))
            return ETIMEDOUT;
    int problem = 0;
    socklen_t size = sizeof(problem);
    return getsockopt(descriptor, SOL_SOCKET, SO_ERROR, &problem, &size) ? errno : problem;
}

static int connect_to(const struct addrinfo *address, struct timeout timeout, int *problem)
{
    int descriptor = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    *problem =
        descriptor < 0 || connect(descriptor, address->ai_addr, address->ai_addrlen) ? errno : 0;
    if (*problem == EINPROGRESS)
        *problem = await_connection(descriptor, timeout);
    if (*problem)
        descriptor_close(&descriptor);
    return descriptor;
}

/* An address that never answers must leave time for the next. */
static struct timeout share_of(struct timeout timeout, const struct addrinfo *address)
{
    millis left = timeout_deadline(timeout) - clock_now();
    return timeout_at_most(timeout, MIN(address->ai_next ? left / 2 : left, CONNECT_LIMIT));
}

static int fail_to_connect(const struct route *route, int problem, struct error *err)
{
    error_set(err, ERROR_UNREACHABLE, "cannot connect to %s: %s", route_place(route),
              strerror(problem));
    if (problem == ECONNREFUSED)
        return fail_hint(err, "check that sshd runs there, and that `ssh.port` is its port");
    return fail_hint(err, "check that the host is up and that no firewall blocks the port; "
                          "a private network needs `ssh.bastion`");
}

int tcp_connect(const struct route *route, struct timeout timeout, char peer[INET6_ADDRSTRLEN],
                struct error *err)
{
    struct lookup *lookup = lookup_new(route);
    if (lookup_await(lookup, timeout, err)) {
        lookup_release(lookup);
        return -1;
    }

    int descriptor = -1, problem = 0;
    for (const struct addrinfo *at = lookup->addresses; at && descriptor < 0; at = at->ai_next) {
        descriptor = connect_to(at, share_of(timeout, at), &problem);
        if (descriptor >= 0)
            getnameinfo(at->ai_addr, at->ai_addrlen, peer, INET6_ADDRSTRLEN, NULL, 0,
                        NI_NUMERICHOST);
    }
    lookup_release(lookup);
    if (descriptor >= 0) {
        tune(descriptor, route);
        return descriptor;
    }
    if (timeout_check(timeout, route_place(route), err) && err->code == ERROR_INTERRUPTED)
        return -1;
    return fail_to_connect(route, problem, err);
}

int tcp_connect_local(const struct route *local, const char *address, int port,
                      struct timeout timeout, struct error *err)
{
    struct route route = {.hostname = address, .port = port, .alive_timeout = local->alive_timeout};
    char peer[INET6_ADDRSTRLEN];
    int descriptor = tcp_connect(&route, timeout, peer, err);
    if (descriptor < 0)
        *err->hint = '\0'; /* the hint is about sshd */
    else
        fcntl(descriptor, F_SETFL, 0);
    return descriptor;
}
