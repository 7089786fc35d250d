/* The flags that a runtime's unit starts it with. The step must have the probe RUNTIME_UNITS. */
#pragma once

#include "components/component.h"

#define RUNTIME_UNITS "probes/runtime-units.sh"

/* The unit's file, and then its drop-ins in their order. */
struct strlist unit_files(const struct facts *facts, const char *service);

struct unit_flag {
    const char *name;      /* as the unit spells it; NULL if it does not pass the flag */
    struct strlist values; /* one for each time; "true" for a flag without a value */
    const char *file;      /* where it is written */
};

/* `spellings` are with their dashes, as in "--host" and "-H". */
struct unit_flag unit_flag(const struct facts *facts, const char *service,
                           struct strlist spellings);

/* Neither names a value, which may hold a password. */
int refuse_conflict(struct unit_flag flag, const char *key, const char *path, struct error *err);
/* Fails if the flag makes the runtime read another file than `path`. */
int check_config_flag(struct unit_flag flag, const char *path, struct error *err);
