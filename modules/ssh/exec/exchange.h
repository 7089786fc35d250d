/* One run of a script over one transport. */
#pragma once

#include "ssh/exec/script.h"
#include "ssh/exec/sudo.h"
#include "ssh/transport/transport.h"

struct exchange {
    struct transport *transport;
    const struct route *route;
    const struct remote_command *command;
    const struct sudo *sudo; /* NULL if the login is all that is needed */

    struct capture out, errors;
    bool password_was_refused, wants_terminal;

    const char *marker, *unsent;
    off_t input_sent;
    bool has_sent_password, has_sent_script, has_ended_input;
};

/* The first four fields are given. Releases the transport. Fails as remote_run() does. */
int exchange_run(struct exchange *exchange, millis deadline, struct error *err);
