/* How hosts reach the outside: through which proxy, with which passwords, and with which CA
 * certificates. */
#pragma once

#include "host/site_proxy.h"
#include "inventory/cluster.h"

struct step_context;

/* What the inventory only names, read once on the operator's machine. */
struct access {
    const char *proxy_url;   /* with its login; NULL for none */
    json_t *logins;          /* by registry: username, password, and both in base64 as auth */
    json_t *ca_certificates; /* by registry: certificates in PEM */
};

/* Every form of a password that it makes is redacted from then on. */
const struct access *access_load(const struct cluster *cluster, struct error *err);

/* The inventory's, or else the host's own. */
struct site_proxy proxy_for(const struct step_context *ctx);

/* What follows this in a no_proxy list are other nodes, from which no runtime is known to pull. */
#define LAST_NEEDED_EXCEPTION "localhost"
const char *no_proxy_list(const struct step_context *ctx);
