/* How people get to the API server and the add-ons. */
#pragma once

#include "engine/run.h"

#define ENTRANCE_NAMES "jupyter dashboard api"

struct entrance {
    const char *address; /* as the master reaches it */
    int port, usual_local_port;
    const char *scheme;
    const char *secret_kind, *secret; /* "password" or "token"; NULL with a kubeconfig */
    const char *fingerprint;          /* of a self-signed certificate, or NULL */
};

/* `name` is one of ENTRANCE_NAMES. */
int entrance_find(struct run *run, const char *name, struct entrance *entrance, struct error *err);
/* The add-ons that run, by name, each with its `fingerprint` and `url`: null if only `gkube open`
 * leads there. */
json_t *entrances_describe(struct run *run);
