/* How people get to the API server and the add-ons. */
#pragma once

#include "engine/run.h"

struct strlist endpoint_names(void);

struct service_endpoint {
    const char *address; /* as the master reaches it */
    int port, usual_local_port;
    const char *scheme;
    const char *secret_kind, *secret; /* "password" or "token"; NULL with a kubeconfig */
    const char *secret_key;           /* the inventory's key that names the password, or NULL */
    const char *fingerprint;          /* of a self-signed certificate, or NULL */
};

/* `name` is one of endpoint_names(). */
int endpoint_find(struct run *run, const char *name, struct service_endpoint *endpoint,
                  struct error *err);
/* The add-ons that run, by name, each with its `fingerprint` and `url`: null if only `gkube open`
 * reaches it. */
json_t *endpoints_describe(struct run *run);
