/* The inside of a remote_pool. */
#pragma once

#include "ssh/hostkeys/known_hosts.h"
#include "ssh/tunnel.h"

struct remote_pool {
    struct known_hosts *known_hosts;
    struct credentials *credentials, *own_credentials;
    pthread_mutex_t lock; /* for all that follows */
    struct arena *arena;
    struct bastion *bastions;
    size_t bastion_count;
};

/* The one tunnel that all hosts behind this bastion share. The pool owns it. */
struct tunnel *pool_bastion(struct remote_pool *pool, const struct route *bastion);

/* As tunnel_new(). The route is copied. */
struct tunnel *tunnel_for_route(struct remote_pool *pool, const struct route *route);
