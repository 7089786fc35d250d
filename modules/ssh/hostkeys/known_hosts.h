/* Host key policy. libssh's own check skips @revoked lines and appends without a lock. */
#pragma once

#include "ssh/route.h"
#include "ssh/wire.h"

/* Safe on any thread. */
struct known_hosts;
struct known_hosts *known_hosts_new(void);
void known_hosts_free(struct known_hosts *known);

/* The route's host key algorithms without `skipped` key types, those of recorded keys first. */
const char *known_hosts_algorithms(struct known_hosts *known, const struct route *route,
                                   struct strlist skipped);
/* Accepts, records or refuses a key. `*recorded` is its fingerprint if it was new, or NULL. */
int known_hosts_check(struct known_hosts *known, const struct route *route, struct bytes key,
                      const char **recorded, struct error *err);
/* Whether the inventory pins fingerprints, and this key has none of them. */
bool known_hosts_misses_pin(const struct route *route, struct bytes key);
