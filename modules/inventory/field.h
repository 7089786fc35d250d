/* Reads one value of an inventory, and reports its position if it is invalid. */
#pragma once

#include "format/yaml/tree.h"

struct field {
    const char *file;
    struct error *err;
    const char *name;             /* for messages: "ssh.port"; "" for the whole file */
    const struct yaml_value *key; /* in a list, the value again */
    const struct yaml_value *value;
};

enum key_type {
    KEY_CUSTOM,  /* `read` reads the value */
    KEY_LIST,    /* `read` reads each item, as in field_list() */
    KEY_ENTRIES, /* `read` reads each entry, as in field_entries() */
    KEY_MAP,     /* `keys` is the table of its keys */
    KEY_FIELD,   /* stores the struct field, to be read later */
    KEY_BOOLEAN, /* stores a bool */
    KEY_NUMBER,  /* stores a long, from `min` to `max` */
    KEY_CHOICE,  /* stores a string, one of `choices` */
    KEY_TEXT,    /* stores a string that `is_valid` accepts, or any if that is NULL */
};

/* A row in the table of a map's keys. The table ends with {0}. */
struct key {
    const char *name;
    int (*read)(const struct field *field, void *target);
    enum key_type type;
    size_t offset;       /* of the member to read into; 0 is the target itself */
    const char *setting; /* stores a scalar as this host setting instead: see hosts/settings.h */
    const struct key *keys;
    long min, max;
    const char *choices;
    bool (*is_valid)(const char *text);
    const char *expected, *hint; /* for the error when `is_valid` fails */
};
#define INTO(type, member) .offset = offsetof(struct type, member)

/* These return -1, and point at the value or at its key. */
void field_error(const struct field *field, const struct yaml_value *at, const char *hint,
                 const char *format, ...) PRINTF(4);
#define reject(field, hint, ...) (field_error(field, (field)->value, hint, __VA_ARGS__), -1)
#define reject_key(field, hint, ...) (field_error(field, (field)->key, hint, __VA_ARGS__), -1)
/* "NAME must be EXPECTED, not VALUE" */
#define reject_value(field, expected, hint) \
    reject(field, hint, "%s must be %s, not %s", (field)->name, expected, field_shown(field))
const char *field_shown(const struct field *field);
/* "did you mean ...?", or else `fallback`. */
const char *suggestion(const char *word, struct strlist known, const char *fallback);

/* The field under a dotted path, or else the last one that exists on the way. */
struct field field_at(const struct field *parent, const char *path);

/* Reads each key by its row. An empty value is the same as leaving the key out. */
int field_map(const struct field *field, const struct key *keys, void *target);
/* Reads one key of a map by its row, which must exist. */
int field_by_key(const struct field *field, const struct key *keys, void *target);
/* Reads each entry of a map whose keys are the user's own. */
int field_entries(const struct field *field, int (*read)(const struct field *, void *),
                  void *target);
/* Reads each item of a list that is not empty. Any other value is a list of one. */
int field_list(const struct field *field, int (*read)(const struct field *, void *), void *target);

/* A scalar as it was written, trimmed; "" for a list or a map. */
const char *field_text(const struct field *field);
bool field_is_one_line(const struct field *field); /* printable, and not empty */
int field_sha256(const struct field *field, const char *hint, const char **sum);
int field_number(const struct field *field, long lowest, long highest, long *number);
int field_boolean(const struct field *field, bool *value);
/* `choices` are separated by spaces. Case is ignored; the choice's own spelling is stored. */
int field_choice(const struct field *field, const char *choices, const char **choice);
