/*
 * ssh-agent. libssh can only offer all of an agent's keys in the agent's order, which ignores
 * IdentitiesOnly and uses up MaxAuthTries. So it talks to a proxy that lists only one key.
 */
#pragma once

#include <libssh/libssh.h>

#include "ssh/wire.h"

struct agent_key {
    struct bytes blob;
    const char *comment;
};

struct agent_keys {
    struct agent_key *items;
    size_t count;
};

/* None if no agent answers there, or if `socket` is NULL. */
struct agent_keys agent_list(const char *socket);
struct agent_keys agent_parse_list(struct bytes answer);

/*
 * Until agent_proxy_stop(), ssh_userauth_agent() offers only `listed`, and the agent signs for it
 * with `signing`: the same key, or the key of that certificate. NULL if the proxy cannot be made.
 */
struct agent_proxy *agent_proxy_start(ssh_session session, const char *socket, struct bytes listed,
                                      struct bytes signing);
void agent_proxy_stop(struct agent_proxy *proxy);
