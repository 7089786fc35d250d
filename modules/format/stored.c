#include "format/stored.h"

int stored_migrate(const struct stored_format *format, long found, json_t *record,
                   const char *source, struct error *err)
{
    if (found < 1) {
        error_set(err, format->refusal, "%s has no valid format number", source);
        return fail_hint(err, "it is damaged, or gkube did not write it: restore it from a copy");
    }
    if (found > format->current) {
        error_set(err, format->refusal,
                  "%s has format %ld, written by a newer gkube: this one reads up to format %ld",
                  source, found, format->current);
        return fail_hint(err, "use the gkube that wrote it, or a newer one");
    }
    for (; found < format->current; found++)
        if (format->from[found])
            format->from[found](record);
    return 0;
}

int stored_migrate_text(const struct stored_format *format, const char *found, json_t *record,
                        const char *source, struct error *err)
{
    long number = 0;
    return stored_migrate(format, str_to_long(found, &number) ? number : 0, record, source, err);
}
