/*
 * Small changes to a YAML text that leave the rest of it as it is. Each returns the new text, which
 * the old tree no longer describes. Anchors can carry a change further than was meant, so callers
 * must read the result back and check it.
 */
#pragma once

#include "format/yaml/tree.h"

struct yaml_editor {
    const char *text; /* ends with a line break */
    const struct yaml_value *root;
};

/* Adds to the list under `key` in `map`. The key may be missing or empty, or hold a lone value. */
const char *yaml_edit_append(const struct yaml_editor *editor, const struct yaml_value *map,
                             const char *key, const json_t *value);
/* Sets `key` in `map`, which is missing, empty or a scalar. A string keeps the old quotes. */
const char *yaml_edit_set(const struct yaml_editor *editor, const struct yaml_value *map,
                          const char *key, const json_t *value);
/* Puts `text` in place of a scalar in a list or a map. */
const char *yaml_edit_replace(const struct yaml_editor *editor, const struct yaml_value *parent,
                              const struct yaml_item *item, const char *text);
/* Drops an item of a list, with the comments on its lines. In a map, the key stays, empty. */
const char *yaml_edit_remove(const struct yaml_editor *editor, const struct yaml_value *parent,
                             const struct yaml_item *item);
