#include "ssh/pool.h"

#include "base/parallel.h"

struct bastion {
    const struct route *route;
    struct tunnel *tunnel;
};

struct remote_pool *remote_pool_new(struct credentials *credentials)
{
    WITHIN(arena_new());
    struct remote_pool *pool = NEW(struct remote_pool);
    pool->arena = arena_current();
    pool->known_hosts = known_hosts_new();
    pool->own_credentials = credentials ? NULL : credentials_new((struct prompter){0});
    pool->credentials = credentials ? credentials : pool->own_credentials;
    pthread_mutex_init(&pool->lock, NULL);
    return pool;
}

void remote_pool_free(struct remote_pool *pool)
{
    if (!pool)
        return;
    /* A hop is listed after those that it runs through. */
    for (size_t at = pool->bastion_count; at > 0; at--)
        tunnel_free(pool->bastions[at - 1].tunnel);
    known_hosts_free(pool->known_hosts);
    credentials_free(pool->own_credentials);
    pthread_mutex_destroy(&pool->lock);
    arena_free(pool->arena);
}

/* Hosts share a login only if each of them would have made the same one. */
static bool same_login(const struct route *a, const struct route *b)
{
    if (!a || !b)
        return a == b;
    return str_equal(a->user, b->user) && str_equal(a->hostname, b->hostname) &&
           a->port == b->port && str_equal(a->proxy_command, b->proxy_command) &&
           str_equal(a->key, b->key) && named_secret_equal(a->key_text, b->key_text) &&
           named_secret_equal(a->passphrase, b->passphrase) &&
           named_secret_equal(a->password, b->password) && a->host_keys == b->host_keys &&
           same_login(a->bastion, b->bastion);
}

static struct tunnel *find_or_add(struct remote_pool *pool, const struct route *route)
{
    for (size_t at = 0; at < pool->bastion_count; at++)
        if (same_login(pool->bastions[at].route, route))
            return pool->bastions[at].tunnel;
    if (route->bastion)
        find_or_add(pool, route->bastion);

    struct tunnel *tunnel = tunnel_for_route(pool, route);
    WITHIN(pool->arena);
    APPEND(pool->bastions, pool->bastion_count) = (struct bastion){route_copy(route), tunnel};
    return tunnel;
}

struct tunnel *pool_bastion(struct remote_pool *pool, const struct route *bastion)
{
    WITH_LOCK(&pool->lock);
    return find_or_add(pool, bastion);
}
