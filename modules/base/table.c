#include "base/table.h"

void *table_get(const struct table *table, const char *name)
{
    const json_t *number = json_object_get(table->numbers, name);
    return number ? table->items[json_integer_value(number)] : NULL;
}

void *table_put(struct table *table, const char *name, void *item)
{
    if (!table->numbers)
        table->numbers = json_object();
    json_set_raw_member(table->numbers, name, json_integer((json_int_t)table->count));
    return APPEND(table->items, table->count) = item;
}
