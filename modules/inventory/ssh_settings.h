/* How to reach a host: the `ssh` map of an inventory. */
#pragma once

#include "inventory/named_secret.h"

enum host_key_policy {
    HOST_KEYS_ACCEPT_NEW,
    HOST_KEYS_STRICT,
};

struct ssh_settings {
    bool is_local; /* the host is this machine, and needs no SSH */
    const char *user;
    int port;
    const char *key; /* a resolved path */
    struct named_secret key_text, passphrase, password, sudo_password;
    const char *bastion;       /* [user@]host[:port], or several joined by commas */
    const char *proxy_command; /* as in ssh_config; never together with a bastion */
    enum host_key_policy host_keys;
    bool names_host_keys;        /* and so overrides StrictHostKeyChecking */
    struct strlist fingerprints; /* "SHA256:...", one of which the host's key must have */
    const char *key_alias;       /* its name in known_hosts, for addresses that are reused */
    const char *absence;         /* why there is nothing to connect to, or NULL */
};

#define NO_MACHINE_YET "its machine has not been created"

/* From a host's flat settings (see settings.h), without the fingerprints, which hosts share. */
struct ssh_settings ssh_settings_from(const json_t *settings);
bool ssh_settings_equal(const struct ssh_settings *a, const struct ssh_settings *b);
/* A copy for another host, without the settings that identify this one. */
struct ssh_settings ssh_settings_for_others(struct ssh_settings settings);
