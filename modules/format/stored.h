/* Stored data has a format number. Readers migrate older formats in memory, and refuse newer. */
#pragma once

#include "base/json.h"

enum {
    MOST_FORMATS = 8
};

struct stored_format {
    long current;
    enum error_code refusal;
    /* `from[N]` takes a record from format N to N + 1; NULL where that needs no change. */
    void (*from[MOST_FORMATS])(json_t *record);
};

/* Brings `record`, which is in the format `found`, to the current one. Errors name `source`. */
int stored_migrate(const struct stored_format *format, long found, json_t *record,
                   const char *source, struct error *err);
/* The same for a number that is stored as text, as in tags and ConfigMaps. */
int stored_migrate_text(const struct stored_format *format, const char *found, json_t *record,
                        const char *source, struct error *err);
