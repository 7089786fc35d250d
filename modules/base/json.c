#include "base/json.h"

json_t *json_at(const json_t *root, const char *path)
{
    const char *end = strchrnul(path, '.');
    json_t *child = json_object_getn(root, path, (size_t)(end - path));
    return *end ? json_at(child, end + 1) : child;
}

const char *json_text(const json_t *root, const char *path)
{
    return json_string_value(json_at(root, path));
}

long json_long(const json_t *root, const char *path)
{
    return (long)json_integer_value(json_at(root, path));
}

const char *json_member(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

json_t *json_find(const json_t *array, const char *path, const char *value)
{
    JSON_EACH(item, array)
        if (str_equal(json_text(item, path), value))
            return item;
    return NULL;
}

json_t *json_object_at(json_t *root, const char *path)
{
    struct strlist keys = str_split(path, '.');
    STRLIST_EACH(key, keys) {
        if (!json_is_object(json_object_get(root, key)))
            json_set_member(root, key, json_object());
        root = json_object_get(root, key);
    }
    return root;
}

void json_set(json_t *root, const char *path, json_t *value)
{
    const char *dot = strrchr(path, '.');
    if (dot)
        root = json_object_at(root, str_copy_bytes(path, (size_t)(dot - path)));
    json_set_member(root, dot ? dot + 1 : path, value);
}

void json_put(json_t *root, const char *path, const char *text)
{
    json_set(root, path, text ? json_string(text) : json_null());
}

void json_append_under(json_t *object, const char *key, json_t *item)
{
    if (!json_is_array(json_object_get(object, key)))
        json_set_member(object, key, json_array());
    json_push(json_object_get(object, key), item);
}

json_t *json_from_strlist(struct strlist list)
{
    json_t *array = json_array();
    STRLIST_EACH(item, list)
        json_push(array, json_string(item));
    return array;
}

struct strlist json_to_strlist(const json_t *array)
{
    struct strlist list = {0};
    JSON_EACH(item, array)
        if (json_is_string(item))
            strlist_add(&list, json_string_value(item));
    return list;
}

struct strlist json_keys(const json_t *object)
{
    struct strlist keys = {0};
    for (void *at = json_object_iter((json_t *)object); at;
         at = json_object_iter_next((json_t *)object, at))
        strlist_add(&keys, json_object_iter_key(at));
    return keys;
}

json_t *json_parse(const char *text, const char *source, struct error *err)
{
    json_error_t problem;
    json_t *value = json_loads(text, JSON_REJECT_DUPLICATES, &problem);
    if (!value)
        error_set(err, ERROR_INVALID_FILE, "%s:%d:%d: not valid JSON: %s", source, problem.line,
                  problem.column, problem.text);
    return value;
}

const char *json_compact(const json_t *value)
{
    return str_or(json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY), "null");
}

const char *json_pretty(const json_t *value)
{
    return str_format("%s\n", str_or(json_dumps(value, JSON_INDENT(2) | JSON_ENCODE_ANY), "null"));
}
