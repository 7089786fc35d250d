/* TCP connections made from a host, over one SSH connection that a thread of its own serves. */
#pragma once

#include "ssh/remote.h"

struct tunnel;

/* Logs in at the first use, and again whenever the connection was lost. `host` must outlive it. */
struct tunnel *tunnel_new(struct remote_pool *pool, const struct host *host);
/* Reuses `remote`, a connection to the same host, for its first login. False if too late. */
bool tunnel_inherit(struct tunnel *tunnel, struct remote *remote);
void tunnel_free(struct tunnel *tunnel); /* accepts NULL */

/*
 * A connected socket, which the caller closes, or -1. Safe on any thread.
 * Fails as remote_open() does; only ERROR_UNREACHABLE is worth another try.
 */
int tunnel_connect(struct tunnel *tunnel, const char *address, int port, millis deadline,
                   struct error *err);
/* The same, but the socket's peer has an IP address. libcurl 7.88 reuses no other connection. */
int tunnel_connect_tcp(struct tunnel *tunnel, const char *address, int port, millis deadline,
                       struct error *err);

/* The same, but takes over a socket that the caller has, and relays between the two. Returns 0. */
int tunnel_attach(struct tunnel *tunnel, int socket, const char *address, int port, millis deadline,
                  struct error *err);
