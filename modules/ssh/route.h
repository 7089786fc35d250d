/* All that a login needs: the inventory first, then ssh_config, then OpenSSH's defaults. */
#pragma once

#include "base/clock.h"
#include "inventory/cluster.h"
#include "ssh/config/config.h"

struct route {
    bool is_local;
    const char *hostname, *user;
    int port;
    int address_family;
    const struct route *bastion; /* the last hop before this host, or NULL */
    const char *proxy_command;   /* ready to run, or NULL */
    const char *gateway;         /* equal for logins whose first hop is the same */
    const char *config_error;    /* why ssh_config cannot be followed, or NULL */
    const char *unreachable;     /* why there is nothing to connect to, or NULL */
    millis alive_interval, alive_timeout;
    const char *kex_algorithms, *ciphers, *macs; /* joined by commas; NULL for libssh's own */
    struct strlist host_key_algorithms;

    const char *key; /* the inventory's, or NULL */
    struct named_secret key_text, passphrase, password, sudo_password;
    struct strlist identities; /* from IdentityFile, or else the default key files */
    bool identities_are_named; /* and so go before the agent */
    bool identities_only;      /* the agent's other keys are not offered */
    struct strlist certificates;
    const char *agent; /* a socket, or NULL */
    bool tries_keys, tries_password, tries_interactive, may_ask;

    enum host_key_policy host_keys;
    struct strlist fingerprints;
    const char *known_hosts_name; /* "host" or "[host]:port" */
    const char *bare_name;        /* the same without a port */
    struct strlist known_hosts;   /* the files to read */
    const char *revoked_keys;     /* a file, or NULL */
    const char *record_in;        /* the file for new keys, or NULL */
    bool records_hashed;
};

/* The result, in this thread's arena, shares only its named secrets with the argument. */
struct route *route_for_host(const struct host *host);
struct route *route_copy(const struct route *route);
/* With a configuration that is already read. The result points into both arguments. */
struct route *route_resolve(const struct config *config, const struct host *host);

/* "gpu1 port 22" */
const char *route_place(const struct route *route);
/* "ops@gpu1 port 22" */
const char *route_account(const struct route *route);
