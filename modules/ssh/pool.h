/* The inside of a remote_pool. */
#pragma once

#include "ssh/hostkeys/known_hosts.h"
#include "ssh/tunnel.h"

struct known_hosts *pool_known_hosts(struct remote_pool *pool);
struct credentials *pool_credentials(struct remote_pool *pool);
/* The one tunnel that all hosts behind this bastion share. The pool owns it. */
struct tunnel *pool_bastion(struct remote_pool *pool, const struct route *bastion);

/* As tunnel_new(). The route is copied. */
struct tunnel *tunnel_along(struct remote_pool *pool, const struct route *route);
