/* YAML as it was written: values keep their position and spelling, so 1.30 is not 1.3. */
#pragma once

#include <stdint.h>

#include "base/json.h"

enum {
    YAML_DEPTH_LIMIT = 64,
    YAML_BYTES_PER_WEIGHT = 64,
    YAML_VALUE_LIMIT = 1000000, /* written in one text */
    YAML_ALIAS_LIMIT = 1000000  /* values that aliases may add to a text */
};

enum yaml_kind {
    YAML_SCALAR,
    YAML_LIST,
    YAML_MAP,
};

/* Offsets in the text, in bytes. No blank or comment is at either end. */
struct yaml_span {
    uint32_t start, end;
};

struct yaml_origin {
    const char *file;
    const char *name; /* that the value has there; may be NULL */
};

struct yaml_item {
    const struct yaml_value *key; /* a scalar; NULL in a list */
    const struct yaml_value *value;
    struct yaml_span span; /* of the value, or of the alias that stands for it */
};

/*
 * Merge keys are already resolved, and an alias is the value that it names. A text may have a
 * million of these, so the members are packed.
 */
struct yaml_value {
    enum yaml_kind kind : 8;
    bool plain;                       /* unquoted, so its spelling decides its type */
    uint16_t height;                  /* with aliases expanded */
    int line, column;                 /* from 1 */
    int repeats;                      /* for a key that was there already, the line of the first */
    const char *text;                 /* NULL unless it is a scalar */
    const char *tag;                  /* one of an application's own, such as "!vault" */
    const struct yaml_origin *origin; /* NULL unless the tree was put together from others */
    struct yaml_item *items;
    size_t count;
    struct yaml_span span;
    struct yaml_span last; /* the last item written in it, with its key; {0} if there is none */
    uint32_t inside;       /* just after its opening bracket; 0 if it has none */
    uint32_t weight;       /* with aliases expanded */
};

struct yaml_problem {
    int line, column;
    const char *cause;
    const char *hint; /* may be NULL */
};

/* The documents that are not empty, as a list; NULL after a problem. */
const struct yaml_value *yaml_tree_parse(const char *text, struct yaml_problem *problem);
/* The same, but keeps duplicate keys and tags, as Ansible does. `problem` has the first of them. */
const struct yaml_value *yaml_tree_parse_loosely(const char *text, struct yaml_problem *problem);
/* What is wrong with a key that repeats. */
struct yaml_problem yaml_tree_duplicate(const struct yaml_value *key);
/* What is wrong once the thread's budget of memory is spent. */
struct yaml_problem yaml_tree_too_large(const struct yaml_value *at);
/* NULL if `map` is not a map or lacks the key. */
const struct yaml_item *yaml_tree_find(const struct yaml_value *map, const char *key);
bool yaml_tree_is_null(const struct yaml_value *value);
bool yaml_tree_is_empty(const struct yaml_value *value); /* null, "", [] or {} */
json_t *yaml_tree_json(const struct yaml_value *value);
/* What an unquoted scalar means in YAML 1.1. */
json_t *yaml_plain_json(const char *text);
