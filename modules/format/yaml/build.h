/* Trees that are built rather than parsed. A new value gets the position and origin of `at`. */
#pragma once

#include "format/yaml/tree.h"

struct yaml_value *yaml_new(enum yaml_kind kind, const struct yaml_value *at);
struct yaml_value *yaml_new_text(const struct yaml_value *at, const char *text);  /* as in quotes */
struct yaml_value *yaml_new_plain(const struct yaml_value *at, const char *text); /* unquoted */

/* Adds at the end. `key` is NULL for a list. */
void yaml_add(struct yaml_value *parent, const struct yaml_value *key,
              const struct yaml_value *value);
/*
 * Sets the value at a dotted path; a map is merged into an existing one. Only `map` itself
 * is changed, so the values in it may be shared. A NULL value changes nothing.
 */
void yaml_put(struct yaml_value *map, const char *path, const struct yaml_value *value);
/* The value at a dotted path, or NULL. */
const struct yaml_value *yaml_at(const struct yaml_value *map, const char *path);

/* The value on one line, with numbers and booleans as they were spelled. */
const char *yaml_spell(const struct yaml_value *value);
