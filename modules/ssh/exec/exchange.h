/* One script on its way through one carrier. */
#pragma once

#include "ssh/exec/carrier.h"
#include "ssh/exec/script.h"
#include "ssh/exec/sudo.h"

struct exchange {
    struct carrier *carrier;
    const struct route *route;
    const struct remote_command *command;
    const struct sudo *sudo; /* NULL if the login is all that is needed */

    struct capture out, errors;
    bool password_was_refused, wants_terminal;

    const char *marker, *unsent;
    off_t input_sent;
    bool has_sent_password, has_sent_script, has_ended_input;
};

/* The first four fields are given. Releases the carrier. Fails as remote_run() does. */
int exchange_run(struct exchange *exchange, millis deadline, struct error *err);
