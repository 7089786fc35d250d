#include "inventory/field.h"

#include <strings.h>

#include "inventory/limits.h"
#include "inventory/names.h"

enum {
    SHA256_DIGITS = 64
};

/* A value from an Ansible inventory is reported under its variable's name. */
static const char *with_own_name(const struct field *field, const char *name, const char *cause)
{
    if (!name || !field->name || !*field->name)
        return cause;
    if (str_starts(cause, field->name))
        return str_format("%s%s", name, cause + strlen(field->name));
    return str_format("%s: %s", name, cause);
}

void field_error(const struct field *field, const struct yaml_value *at, const char *hint,
                 const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *cause = str_vformat(format, arguments);
    va_end(arguments);

    /* `hint` may be the error's own. */
    hint = str_copy(hint);
    struct yaml_origin origin = at->origin ? *at->origin : (struct yaml_origin){field->file, NULL};
    error_set(field->err, ERROR_INVENTORY, "%s:%d:%d: %s", origin.file, at->line, at->column,
              strlist_join(str_split(with_own_name(field, origin.name, cause), '\n'), "\\n"));
    error_set_hint(field->err, "%s", hint);
}

const char *field_shown(const struct field *field)
{
    if (field->value->kind != YAML_SCALAR)
        return field->value->kind == YAML_MAP ? "a map" : "a list";
    return str_format("\"%.120s\"", field->value->text);
}

const char *suggestion(const char *word, struct strlist known, const char *fallback)
{
    const char *nearest = str_nearest(word, known);
    return nearest ? str_format("did you mean \"%s\"?", nearest) : fallback;
}

static struct field field_item(const struct field *parent, size_t index)
{
    const struct yaml_item *item = &parent->value->items[index];
    struct field child = *parent;
    child.value = item->value;
    child.key = item->key ? item->key : item->value;
    if (item->key)
        child.name =
            str_format("%s%s%.120s", parent->name, *parent->name ? "." : "", item->key->text);
    return child;
}

struct field field_at(const struct field *parent, const char *path)
{
    struct field field = *parent;
    struct strlist keys = str_split(path, '.');
    STRLIST_EACH(key, keys) {
        const struct yaml_item *item = yaml_tree_find(field.value, key);
        if (!item)
            return field;
        field = field_item(&field, (size_t)(item - field.value->items));
    }
    return field;
}

static int reject_unknown(const struct field *map, const struct field *field,
                          const struct key *keys)
{
    struct strlist known = {0};
    for (; keys->name; keys++)
        strlist_add(&known, keys->name);
    const char *key = field->key->text;
    const char *hint =
        strchr(key, ':')
            ? "put a space after the colon"
            : suggestion(key, known, str_format("the keys here are %s", strlist_join(known, ", ")));
    return reject_key(field, hint, "unknown key \"%.120s\"%s%s", key, *map->name ? " in " : "",
                      map->name);
}

static int expect_map(const struct field *field)
{
    if (field->value->kind == YAML_MAP)
        return 0;
    return reject_value(field, "a map", "write `key: value`, with a space after the colon");
}

static int read_value(const struct field *field, const struct key *key, void *member)
{
    switch (key->type) {
    case KEY_LIST:
        return field_list(field, key->read, member);
    case KEY_ENTRIES:
        return field_entries(field, key->read, member);
    case KEY_MAP:
        return field_map(field, key->keys, member);
    case KEY_FIELD:
        *(struct field *)member = *field;
        return 0;
    case KEY_BOOLEAN:
        return field_boolean(field, member);
    case KEY_NUMBER:
        return field_number(field, key->min, key->max, member);
    case KEY_CHOICE:
        return field_choice(field, key->choices, member);
    case KEY_TEXT:
        if (key->is_valid && !key->is_valid(field_text(field)))
            return reject_value(field, key->expected, key->hint);
        *(const char **)member = field_text(field);
        return 0;
    default:
        return key->read(field, member);
    }
}

static const struct key *find_key(const struct key *keys, const struct field *field)
{
    while (keys->name && !str_equal(keys->name, field->key->text))
        keys++;
    return keys;
}

int field_by_key(const struct field *field, const struct key *keys, void *target)
{
    const struct key *key = find_key(keys, field);
    if (!key->setting)
        return read_value(field, key, (char *)target + key->offset);

    union {
        long number;
        bool boolean;
        const char *text;
    } value = {0};
    if (read_value(field, key, &value))
        return -1;
    return json_set_member(*(json_t **)target, key->setting,
                           key->type == KEY_NUMBER    ? json_integer(value.number)
                           : key->type == KEY_BOOLEAN ? json_boolean(value.boolean)
                                                      : json_string(value.text));
}

int field_map(const struct field *field, const struct key *keys, void *target)
{
    if (expect_map(field))
        return -1;
    for (size_t i = 0; i < field->value->count; i++) {
        struct field child = field_item(field, i);
        /* These hold anchors, at the top of the file. */
        if (!*field->name && str_starts(child.key->text, "x-"))
            continue;
        if (!find_key(keys, &child)->name)
            return reject_unknown(field, &child, keys);
        if (!yaml_tree_is_empty(child.value) && field_by_key(&child, keys, target))
            return -1;
    }
    return 0;
}

int field_entries(const struct field *field, int (*read)(const struct field *, void *),
                  void *target)
{
    if (expect_map(field))
        return -1;
    for (size_t i = 0; i < field->value->count; i++) {
        struct field child = field_item(field, i);
        if (read(&child, target))
            return -1;
    }
    return 0;
}

int field_list(const struct field *field, int (*read)(const struct field *, void *), void *target)
{
    if (field->value->kind != YAML_LIST)
        return read(field, target);
    for (size_t i = 0; i < field->value->count; i++) {
        struct field child = field_item(field, i);
        if (limits_check_memory(&child) ||
            (!yaml_tree_is_empty(child.value) && read(&child, target)))
            return -1;
    }
    return 0;
}

const char *field_text(const struct field *field)
{
    return str_trim(field->value->text);
}

bool field_is_one_line(const struct field *field)
{
    const char *text = field_text(field);
    return *text && !strchr(text, '\n') && str_equal(str_printable(text), text);
}

int field_sha256(const struct field *field, const char *hint, const char **sum)
{
    *sum = str_lower(field_text(field));
    if (strlen(*sum) == SHA256_DIGITS && made_of(*sum, DIGITS "abcdef"))
        return 0;
    return reject_value(field, "64 hexadecimal digits", hint);
}

int field_number(const struct field *field, long lowest, long highest, long *number)
{
    if (str_to_long(field_text(field), number) && *number >= lowest && *number <= highest)
        return 0;
    return reject_value(field, "a whole number in range",
                        str_format("write a number from %ld to %ld", lowest, highest));
}

int field_boolean(const struct field *field, bool *value)
{
    const json_t *typed = yaml_plain_json(str_lower(field_text(field)));
    *value = json_is_true(typed);
    if (json_is_boolean(typed))
        return 0;
    return reject_value(field, "true or false", "write true or false");
}

int field_choice(const struct field *field, const char *choices, const char **choice)
{
    struct strlist known = str_words(choices);
    const char *text = field_text(field);
    STRLIST_EACH(candidate, known) {
        if (strcasecmp(candidate, text) == 0) {
            *choice = candidate;
            return 0;
        }
    }
    const char *expected = strlist_join(known, " or ");
    return reject_value(field, expected, suggestion(text, known, str_format("write %s", expected)));
}
