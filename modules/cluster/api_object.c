#include "cluster/api_object.h"

const char *api_object_key(const json_t *object)
{
    struct strlist api = str_split(str_or(json_text(object, "apiVersion"), ""), '/');
    return str_format("%s %s %s %s", api.count > 1 ? api.items[0] : "",
                      str_or(json_text(object, "kind"), ""),
                      str_or(json_text(object, "metadata.namespace"), "default"),
                      str_or(json_text(object, "metadata.name"), ""));
}

json_t *api_object_find(const json_t *objects, const json_t *wanted)
{
    const char *key = api_object_key(wanted);
    struct strlist paths = json_keys(objects);
    STRLIST_EACH(path, paths)
        if (str_equal(api_object_key(json_object_get(objects, path)), key))
            return json_object_get(objects, path);
    return NULL;
}

/* The server leaves out fields that hold their zero value. */
static bool is_zero(const json_t *value)
{
    return json_is_false(value) || json_is_null(value) || str_equal(json_string_value(value), "") ||
           (json_is_array(value) && !json_array_size(value));
}

static bool any_covers(const json_t *live_items, const json_t *wanted)
{
    JSON_EACH(item, live_items)
        if (api_object_covers(item, wanted))
            return true;
    return false;
}

bool api_object_covers(const json_t *live, const json_t *wanted)
{
    if (json_is_object(wanted)) {
        struct strlist keys = json_keys(wanted);
        STRLIST_EACH(key, keys)
            if (!api_object_covers(json_object_get(live, key), json_object_get(wanted, key)))
                return false;
        return true;
    }
    if (json_is_object(json_array_get(wanted, 0))) {
        JSON_EACH(item, wanted)
            if (!any_covers(live, item))
                return false;
        return true;
    }
    return live ? json_equal(live, wanted) : is_zero(wanted);
}
