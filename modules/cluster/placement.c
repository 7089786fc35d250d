#include "cluster/placement.h"

static const char *text_at(const json_t *object, const char *key)
{
    return str_or(json_text(object, key), "");
}

/* An empty key or effect stands for all. */
static bool tolerates(const json_t *toleration, const json_t *taint)
{
    const char *key = text_at(toleration, "key"), *effect = text_at(toleration, "effect");
    const char *comparison = str_or(json_text(toleration, "operator"), "Equal");
    if ((*key && !str_equal(key, text_at(taint, "key"))) ||
        (*effect && !str_equal(effect, text_at(taint, "effect"))))
        return false;
    return str_equal(comparison, "Exists") ||
           (str_equal(comparison, "Equal") &&
            str_equal(text_at(toleration, "value"), text_at(taint, "value")));
}

bool pod_tolerates(const json_t *spec, const json_t *taint)
{
    JSON_EACH(toleration, json_at(spec, "tolerations"))
        if (tolerates(toleration, taint))
            return true;
    return str_equal(json_text(taint, "effect"), "PreferNoSchedule");
}

static bool meets(const char *value, const json_t *requirement)
{
    const char *comparison = text_at(requirement, "operator");
    struct strlist values = json_to_strlist(json_at(requirement, "values"));
    long number, bound;
    if (str_equal(comparison, "In") || str_equal(comparison, "NotIn"))
        return (value && strlist_has(values, value)) == str_equal(comparison, "In");
    if (str_equal(comparison, "Exists") || str_equal(comparison, "DoesNotExist"))
        return (value != NULL) == str_equal(comparison, "Exists");
    return values.count && str_to_long(value, &number) && str_to_long(values.items[0], &bound) &&
           (str_equal(comparison, "Gt") ? number > bound : number < bound);
}

/* A term without requirements matches no node. */
static bool matches_term(const json_t *term, const json_t *node)
{
    const json_t *labels = json_at(term, "matchExpressions"),
                 *fields = json_at(term, "matchFields");
    JSON_EACH(requirement, labels)
        if (!meets(json_member(json_at(node, "metadata.labels"), text_at(requirement, "key")),
                   requirement))
            return false;
    JSON_EACH(requirement, fields)
        if (!meets(json_text(node, text_at(requirement, "key")), requirement))
            return false;
    return json_array_size(labels) || json_array_size(fields);
}

bool pod_matches_node(const json_t *spec, const json_t *node)
{
    const json_t *wanted = json_at(spec, "nodeSelector");
    struct strlist keys = json_keys(wanted);
    STRLIST_EACH(key, keys)
        if (!json_equal(json_object_get(wanted, key),
                        json_object_get(json_at(node, "metadata.labels"), key)))
            return false;
    const json_t *required = json_at(spec, REQUIRED_AFFINITY);
    JSON_EACH(term, json_at(required, "nodeSelectorTerms"))
        if (matches_term(term, node))
            return true;
    return !required;
}

static bool fits(const json_t *spec, const json_t *node)
{
    JSON_EACH(taint, json_at(node, "spec.taints"))
        if (!pod_tolerates(spec, taint))
            return false;
    return pod_matches_node(spec, node);
}

bool pod_fits_any(const json_t *spec, const json_t *nodes)
{
    JSON_EACH(node, nodes)
        if (fits(spec, node))
            return true;
    return false;
}
