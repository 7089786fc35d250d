/*
 * ssh-agent. libssh can only offer all of an agent's keys in the agent's order, which ignores
 * IdentitiesOnly and uses up MaxAuthTries. So it is lent a view of the agent that holds one key.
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
 * Until agent_take_back(), ssh_userauth_agent() offers only `shown`, and the agent signs for it
 * with `held`: the same key, or the key of that certificate. NULL if the view cannot be made.
 */
struct agent_view *agent_lend(ssh_session session, const char *socket, struct bytes shown,
                              struct bytes held);
void agent_take_back(struct agent_view *view);
