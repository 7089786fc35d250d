/* Which driver a host gets if it has none. */
#pragma once

#include "components/component.h"

struct driver_choice {
    const char *source; /* DRIVER_FROM_... */
    int branch;
    const char *version; /* NULL: the branch's newest */
    bool is_open;
    bool is_prebuilt; /* and signed by the distribution */
};

/* Whether Debian's own driver is known not to compile for the running kernel. */
bool kernel_outgrew_debians_driver(const struct step_context *ctx);
/* Refuses what cannot work on this host's GPUs, firmware and distribution. */
int driver_choose(const struct step_context *ctx, struct driver_choice *choice, struct error *err);
