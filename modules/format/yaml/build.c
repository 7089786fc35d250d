#include "format/yaml/build.h"

#include <ctype.h>

#include "format/yaml.h"

struct yaml_value *yaml_new(enum yaml_kind kind, const struct yaml_value *at)
{
    struct yaml_value *value = NEW(struct yaml_value);
    *value = (struct yaml_value){
        .kind = kind, .line = at->line, .column = at->column, .origin = at->origin, .weight = 1};
    return value;
}

struct yaml_value *yaml_new_text(const struct yaml_value *at, const char *text)
{
    struct yaml_value *value = yaml_new(YAML_SCALAR, at);
    value->text = text;
    value->weight += strlen(text) / YAML_BYTES_PER_WEIGHT;
    return value;
}

struct yaml_value *yaml_new_plain(const struct yaml_value *at, const char *text)
{
    struct yaml_value *value = yaml_new_text(at, text);
    value->plain = true;
    return value;
}

void yaml_add(struct yaml_value *parent, const struct yaml_value *key,
              const struct yaml_value *value)
{
    APPEND(parent->items, parent->count) = (struct yaml_item){.key = key, .value = value};
    parent->weight += value->weight + (key ? key->weight : 0);
}

/* A map with the entries of both, in which `over` wins. */
static const struct yaml_value *merge_maps(const struct yaml_value *under,
                                           const struct yaml_value *over)
{
    if (under->kind != YAML_MAP || over->kind != YAML_MAP)
        return over;
    struct yaml_value *both = yaml_new(YAML_MAP, over);
    both->items = NEW_ARRAY(struct yaml_item, under->count + over->count);
    SCRATCH(scratch);
    json_t *numbers = json_object();
    for (size_t i = 0; i < under->count; i++) {
        both->items[both->count++] = under->items[i];
        json_set_raw_member(numbers, under->items[i].key->text, json_integer((json_int_t)i));
    }
    arena_use(scratch.outer);
    for (size_t i = 0; i < over->count; i++) {
        const struct yaml_item *item = &over->items[i];
        const json_t *number = json_object_get(numbers, item->key->text);
        struct yaml_item *old = number ? &both->items[json_integer_value(number)] : NULL;
        if (old)
            old->value = merge_maps(old->value, item->value);
        else
            both->items[both->count++] = *item;
    }
    for (size_t i = 0; i < both->count; i++)
        both->weight += both->items[i].key->weight + both->items[i].value->weight;
    return both;
}

void yaml_put(struct yaml_value *map, const char *path, const struct yaml_value *value)
{
    if (!value)
        return;
    const char *dot = strchr(path, '.');
    if (dot) {
        struct yaml_value *inner = yaml_new(YAML_MAP, value);
        yaml_put(inner, dot + 1, value);
        value = inner;
        path = str_copy_bytes(path, (size_t)(dot - path));
    }
    const struct yaml_item *old = yaml_tree_find(map, path);
    if (!old) {
        yaml_add(map, yaml_new_text(value, path), value);
        return;
    }
    value = merge_maps(old->value, value);
    map->weight += value->weight - old->value->weight;
    map->items[old - map->items].value = value;
}

const struct yaml_value *yaml_at(const struct yaml_value *map, const char *path)
{
    const char *dot = strchr(path, '.');
    const struct yaml_item *item =
        yaml_tree_find(map, dot ? str_copy_bytes(path, (size_t)(dot - path)) : path);
    return !item ? NULL : dot ? yaml_at(item->value, dot + 1) : item->value;
}

static bool needs_no_quotes(const struct yaml_value *scalar)
{
    const char *text = scalar->text;
    for (const char *c = text; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("-+_./@~", *c))
            return false;
    return *text != '@' && !str_equal(text, "-") &&
           (scalar->plain || json_is_string(yaml_plain_json(text)));
}

const char *yaml_spell(const struct yaml_value *value)
{
    if (yaml_tree_is_null(value))
        return "null";
    if (value->kind == YAML_SCALAR)
        return needs_no_quotes(value) ? value->text : yaml_quote(value->text);

    struct strlist parts = {0};
    for (size_t i = 0; i < value->count; i++) {
        const struct yaml_item *item = &value->items[i];
        const char *key = item->key ? yaml_spell(yaml_new_text(value, item->key->text)) : NULL;
        strlist_add(&parts, str_format("%s%s%s", str_or(key, ""), key ? ": " : "",
                                       yaml_spell(item->value)));
    }
    return str_format(value->kind == YAML_MAP ? "{%s}" : "[%s]", strlist_join(parts, ", "));
}
