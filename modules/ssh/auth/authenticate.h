#pragma once

#include "ssh/transport/connection.h"

/* Logs in with keys, then with a password or answers, as often as sshd wants more. */
int authenticate(struct connection *connection, struct credentials *credentials,
                 const struct route *route, struct patience patience, struct error *err);
