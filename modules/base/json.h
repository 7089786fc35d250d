/* Accessors for jansson's trees. A path is keys joined by dots; every reader accepts NULL. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "base/str.h"

/*
 * Threads put the same facts into trees of their own. jansson counts that atomically, but first
 * reads the count plainly to tell its three constants apart; their type says the same without a
 * race.
 */
static inline json_t *json_share(json_t *value)
{
    if (value && !json_is_null(value) && !json_is_boolean(value))
        __atomic_add_fetch(&value->refcount, 1, __ATOMIC_RELAXED);
    return value;
}
#define json_push(array, value) json_array_append_new(array, json_share(value))
#define json_insert(array, at, value) json_array_insert_new(array, at, json_share(value))
#define json_replace(array, at, value) json_array_set_new(array, at, json_share(value))
#define json_set_member(object, key, value) json_object_set_new(object, key, json_share(value))
#define json_set_raw_member(object, key, value) \
    json_object_set_new_nocheck(object, key, json_share(value))
#pragma GCC poison json_array_append json_array_insert json_array_set json_object_set
#pragma GCC poison json_object_set_nocheck

json_t *json_at(const json_t *root, const char *path);
const char *json_text(const json_t *root, const char *path); /* NULL unless it is a string */
long json_long(const json_t *root, const char *path);        /* 0 unless it is an integer */
/* The string under one key, which may hold dots, as label names do. */
const char *json_member(const json_t *object, const char *key);
/* The first element of `array` whose string at `path` is `value`. */
json_t *json_find(const json_t *array, const char *path, const char *value);

/* These create missing parent objects, and replace parents that are not objects. */
json_t *json_object_at(json_t *root, const char *path);
void json_set(json_t *root, const char *path, json_t *value);
void json_put(json_t *root, const char *path, const char *text); /* NULL puts null */
/* Appends to the array under one key, which may hold dots, and starts that array if need be. */
void json_append_under(json_t *object, const char *key, json_t *item);

json_t *json_from_strlist(struct strlist list);
struct strlist json_to_strlist(const json_t *array); /* its strings */
struct strlist json_keys(const json_t *object);

/* Strict: duplicate keys and trailing text are errors, which name `source`, line and column. */
json_t *json_parse(const char *text, const char *source, struct error *err);
const char *json_compact(const json_t *value);
const char *json_pretty(const json_t *value); /* indented, with a final newline */

/* The outer `for` runs once, as in STRLIST_EACH. */
#define JSON_EACH(item, array)                                                \
    for (size_t item##_at = 0, item##_once = 1; item##_once; item##_once = 0) \
        for (json_t * (item); ((item) = json_array_get(array, item##_at)); item##_at++)
