/* The lines of known_hosts files. */
#pragma once

#include "ssh/wire.h"

enum entry_kind {
    ENTRY_KEY,
    ENTRY_CA, /* @cert-authority */
    ENTRY_REVOKED,
};

struct entry {
    enum entry_kind kind;
    struct bytes key;
    const char *file; /* NULL for a line that could not be written */
    size_t line;
};

struct entries {
    struct entry *items;
    size_t count;
};

/* Adds the entries for the host `name`, and every revoked key whatever its hosts. */
void entries_collect(struct entries *entries, const char *text, const char *file, const char *name);
/* Adds the keys of a RevokedHostKeys file. */
void entries_collect_revoked(struct entries *entries, const char *text, const char *file);
const struct entry *entries_find(struct entries entries, enum entry_kind kind, struct bytes key);

const char *entry_line(const char *name, bool hashed, struct bytes key);
bool entry_append(const char *file, const char *line);
