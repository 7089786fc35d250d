#include "engine/api_object.h"

#include "base/version.h"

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

/* Fields by the first version that serves them by default. No field stands for the whole kind. */
static const struct {
    const char *kind, *parent, *field, *since;
} arrivals[] = {
    {"PriorityClass", .since = "1.14"},
    {"PriorityClass", NULL, "preemptionPolicy", "1.19"},
    {"Pod", "spec", "priorityClassName", "1.14"},
    {"DaemonSet", "spec.template.spec", "priorityClassName", "1.11"},
};

/* A scheduler that cannot match a Node's name is passed by. */
static void name_the_node(json_t *pod)
{
    json_t *terms =
        json_at(pod, "spec.affinity.nodeAffinity."
                     "requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms");
    json_t *match = json_array_get(json_at(json_array_get(terms, 0), "matchFields"), 0);
    if (!match)
        return;
    json_set(pod, "spec.nodeName", json_array_get(json_at(match, "values"), 0));
    json_object_del(json_at(pod, "spec"), "affinity");
}

bool api_object_fit(json_t *object, const char *kubernetes_version)
{
    const char *kind = json_text(object, "kind");
    for (size_t i = 0; i < LENGTH(arrivals); i++) {
        if (!str_equal(kind, arrivals[i].kind) ||
            version_at_least(kubernetes_version, arrivals[i].since))
            continue;
        if (!arrivals[i].field)
            return false;
        json_object_del(arrivals[i].parent ? json_at(object, arrivals[i].parent) : object,
                        arrivals[i].field);
    }
    if (str_equal(kind, "Pod") && !version_at_least(kubernetes_version, "1.11"))
        name_the_node(object);
    return true;
}
