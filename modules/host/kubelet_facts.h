/* What the probe below finds, on a host that gkube has not joined or where it has gates to try. */
#pragma once

#include "host/facts.h"

#define KUBELET_PROBE "probes/kubelet.sh"

struct kubelet_facts {
    const char *command;      /* its unit's, without gkube's drop-in */
    const char *version;      /* of the binary that would start next */
    struct strlist arguments; /* of the running one, from its own name on */
    const char *gate_error;
    struct strlist known_gates; /* after a `gate_error`, and from a kubelet too old to report one */
};

struct kubelet_facts kubelet_facts(const struct facts *facts);
/* Each value given to a flag of any command, such as "--config" or "-H"; "true" for a flag without
 * one. And the one that counts, or NULL. */
struct strlist flag_values(struct strlist arguments, const char *flag);
const char *flag_value(struct strlist arguments, const char *flag);

bool flag_is_on(const char *value); /* as Go reads a boolean */
