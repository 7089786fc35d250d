#include "ssh/transport/dial.h"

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

struct patience patience_until(millis deadline)
{
    return (struct patience){deadline, !interrupt_requested(), prompt_time()};
}

millis patience_deadline(struct patience patience)
{
    return prompt_extend(patience.deadline, prompt_time() - patience.prompt_time);
}

static struct patience patience_at_most(struct patience patience, millis duration)
{
    millis deadline = patience_deadline(patience), limit = clock_now() + duration;
    return (struct patience){MIN(deadline, limit), patience.interruptible, prompt_time()};
}

int patience_check(struct patience patience, const char *place, struct error *err)
{
    if (patience.interruptible && interrupt_requested())
        return fail(err, ERROR_INTERRUPTED, "interrupted while connecting to %s", place);
    if (clock_now() >= patience_deadline(patience))
        return fail(err, ERROR_UNREACHABLE, "%s did not answer in time", place);
    return 0;
}

/*
 * getaddrinfo() cannot be stopped, so it runs on a thread that may be left behind. glibc's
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

static int lookup_await(struct lookup *lookup, struct patience patience, struct error *err)
{
    pthread_t thread;
    int problem = pthread_create(&thread, NULL, lookup_run, lookup);
    if (problem) {
        lookup->owners = 1;
        lookup->problem = EAI_SYSTEM;
        return fail(err, ERROR_UNREACHABLE, "cannot start a thread: %s", strerror(problem));
    }
    struct retry retry = {NEVER, 1, WAIT_SLICE / 4};
    for (; pthread_tryjoin_np(thread, NULL); retry_despite_interrupt(&retry))
        if (patience_check(patience, lookup->name, err)) {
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
    set_option(descriptor, IPPROTO_TCP, TCP_USER_TIMEOUT, (int)route->silence_limit);
}

/* Returns 0 or an errno value. */
static int await_connection(int descriptor, struct patience patience)
{
    struct error ignored;
    while (poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, WAIT_SLICE) <= 0)
        if (patience_check(patience, "", &ignored))
            return ETIMEDOUT;
    int problem = 0;
    socklen_t size = sizeof(problem);
    return getsockopt(descriptor, SOL_SOCKET, SO_ERROR, &problem, &size) ? errno : problem;
}

static int connect_to(const struct addrinfo *address, struct patience patience, int *problem)
{
    int descriptor = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    *problem =
        descriptor < 0 || connect(descriptor, address->ai_addr, address->ai_addrlen) ? errno : 0;
    if (*problem == EINPROGRESS)
        *problem = await_connection(descriptor, patience);
    if (*problem)
        descriptor_close(&descriptor);
    return descriptor;
}

/* An address that never answers must leave time for the next. */
static struct patience share_of(struct patience patience, const struct addrinfo *address)
{
    millis left = patience_deadline(patience) - clock_now();
    return patience_at_most(patience, MIN(address->ai_next ? left / 2 : left, CONNECT_LIMIT));
}

static int fail_to_connect(const struct route *route, int problem, struct error *err)
{
    error_set(err, ERROR_UNREACHABLE, "cannot connect to %s: %s", route_place(route),
              strerror(problem));
    if (problem == ECONNREFUSED)
        return fail_hint(err, "check that sshd runs there, and that `ssh.port` is its port");
    return fail_hint(err, "check that the host is up and that no firewall is in the way; "
                          "a private network needs `ssh.bastion`");
}

int dial(const struct route *route, struct patience patience, char peer[INET6_ADDRSTRLEN],
         struct error *err)
{
    struct lookup *lookup = lookup_new(route);
    if (lookup_await(lookup, patience, err)) {
        lookup_release(lookup);
        return -1;
    }

    int descriptor = -1, problem = 0;
    for (const struct addrinfo *at = lookup->addresses; at && descriptor < 0; at = at->ai_next) {
        descriptor = connect_to(at, share_of(patience, at), &problem);
        if (descriptor >= 0)
            getnameinfo(at->ai_addr, at->ai_addrlen, peer, INET6_ADDRSTRLEN, NULL, 0,
                        NI_NUMERICHOST);
    }
    lookup_release(lookup);
    if (descriptor >= 0) {
        tune(descriptor, route);
        return descriptor;
    }
    if (patience_check(patience, route_place(route), err) && err->code == ERROR_INTERRUPTED)
        return -1;
    return fail_to_connect(route, problem, err);
}

int dial_directly(const struct route *local, const char *address, int port,
                  struct patience patience, struct error *err)
{
    struct route route = {.hostname = address, .port = port, .silence_limit = local->silence_limit};
    char peer[INET6_ADDRSTRLEN];
    int descriptor = dial(&route, patience, peer, err);
    if (descriptor < 0)
        *err->hint = '\0'; /* it speaks of sshd */
    else
        fcntl(descriptor, F_SETFL, 0);
    return descriptor;
}
