/*
 * getaddrinfo() cannot be stopped, so it runs on a thread that may be left behind. glibc's
 * getaddrinfo_a() has only 20 threads, which slow names would take from the other hosts.
 */
#include "ssh/transport/lookup.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* The caller frees it, unless it has given up: then the thread does. */
struct query {
    pthread_cond_t answered;
    bool is_answered, is_abandoned;
    int family, problem;
    struct addrinfo *addresses;
    char port[8], name[];
};

static void query_free(struct query *query)
{
    pthread_cond_destroy(&query->answered);
    free(query);
}

static void *ask(void *context)
{
    struct query *query = context;
    struct addrinfo wanted = {
        .ai_family = query->family, .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    query->problem = getaddrinfo(query->name, query->port, &wanted, &query->addresses);

    pthread_mutex_lock(&lock);
    bool is_abandoned = query->is_abandoned;
    query->is_answered = true;
    pthread_cond_signal(&query->answered);
    pthread_mutex_unlock(&lock);
    if (is_abandoned && !query->problem)
        freeaddrinfo(query->addresses);
    if (is_abandoned)
        query_free(query);
    return NULL;
}

static struct query *query_new(const struct route *route)
{
    size_t size = strlen(route->hostname) + 1;
    struct query *query = calloc(1, sizeof(*query) + size);
    if (!query)
        abort();
    pthread_cond_init(&query->answered, NULL);
    query->family = route->address_family;
    snprintf(query->port, sizeof(query->port), "%d", route->port);
    memcpy(query->name, route->hostname, size);
    return query;
}

static bool await_answer(struct query *query, struct patience patience, const char *name,
                         struct error *err)
{
    pthread_mutex_lock(&lock);
    while (!query->is_answered && !patience_check(patience, name, err))
        clock_wait(&query->answered, &lock, WAIT_SLICE);
    bool is_answered = query->is_answered;
    query->is_abandoned = !is_answered;
    pthread_mutex_unlock(&lock);
    return is_answered;
}

static struct addrinfo *fail_to_resolve(const struct route *route, const char *cause,
                                        const char *hint, struct error *err)
{
    error_set(err, ERROR_UNREACHABLE, "cannot resolve %s: %s", route->hostname, cause);
    error_set_hint(err, "%s, or give the host an `address`", hint);
    return NULL;
}

struct addrinfo *lookup(const struct route *route, struct patience patience, struct error *err)
{
    struct query *query = query_new(route);
    pthread_t thread;
    int problem = pthread_create(&thread, NULL, ask, query);
    if (problem) {
        query_free(query);
        error_set(err, ERROR_UNREACHABLE, "cannot start a thread: %s", strerror(problem));
        return NULL;
    }
    if (!await_answer(query, patience, route->hostname, err)) {
        pthread_detach(thread);
        return err->code == ERROR_INTERRUPTED
                   ? NULL
                   : fail_to_resolve(route, "no answer in time", "check the name servers", err);
    }
    pthread_join(thread, NULL);
    struct addrinfo *addresses = query->addresses;
    problem = query->problem;
    query_free(query);
    return problem ? fail_to_resolve(route, gai_strerror(problem), "check the spelling", err)
                   : addresses;
}
