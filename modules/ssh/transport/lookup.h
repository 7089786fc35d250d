/* Resolves a host's name within the time that a login has. */
#pragma once

#include <netdb.h>

#include "ssh/transport/dial.h"

/* For freeaddrinfo(); or NULL. */
struct addrinfo *lookup(const struct route *route, struct patience patience, struct error *err);
