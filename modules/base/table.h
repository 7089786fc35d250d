/* Pointers by name. A zeroed table is empty; it grows in the current arena. */
#pragma once

#include "base/json.h"

struct table {
    json_t *numbers;
    void **items;
    size_t count;
};

void *table_get(const struct table *table, const char *name); /* or NULL */
/* Returns `item`. */
void *table_put(struct table *table, const char *name, void *item);
