/* A client of an API server that expects exactly the requests of its script. */
#pragma once

#include "kube/client.h"
#include "tests/unit/http/server.h"

struct kube *api_start(const struct exchange *script, struct server **server);
