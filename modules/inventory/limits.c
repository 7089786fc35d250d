#include "inventory/limits.h"

enum {
    MOST_UNDER_A_KEY = 10000
};

struct excess {
    const struct yaml_value *at;
    const char *path; /* from where the search began, with a dot before each key */
    size_t most;
    bool is_key;
};

static bool lists_hosts(const char *key)
{
    return str_equal(key, "masters") || str_equal(key, "nodes") || str_equal(key, "hosts");
}

static bool is_for_kubelet(const char *key)
{
    return str_equal(key, "kubelet") || str_starts(key, "kubelet_");
}

/* These may hold a long list in one string, and no host gets a copy of them. */
static size_t longest_under(const char *key)
{
    return lists_hosts(key) || str_ends(key, "no_proxy") ? LONGEST_LIST_TEXT : LONGEST_VALUE;
}

static struct excess find_excess(const struct yaml_value *value, const char *key, bool in_kubelet)
{
    in_kubelet |= is_for_kubelet(key);
    size_t most = in_kubelet ? LONGEST_LIST_TEXT : longest_under(key);
    if (value->text && strlen(value->text) > most)
        return (struct excess){value, "", most, false};
    for (size_t i = 0; i < value->count; i++) {
        const struct yaml_value *inner = value->items[i].key;
        if (inner && !*key && str_starts(inner->text, "x-"))
            continue;
        if (inner && strlen(inner->text) > LONGEST_VALUE)
            return (struct excess){inner, "", LONGEST_VALUE, true};
        struct excess found =
            find_excess(value->items[i].value, inner ? str_or(inner->text, "-") : key, in_kubelet);
        if (found.at && inner)
            found.path = str_format(".%.64s%s", inner->text, found.path);
        if (found.at)
            return found;
    }
    return (struct excess){0};
}

int limits_check_lengths(const struct field *field)
{
    struct excess excess = find_excess(field->value, field->name, false);
    if (!excess.at)
        return 0;
    struct field place = *field;
    place.value = excess.at;
    place.name = str_format("%s%s", field->name, excess.path + (!*field->name && *excess.path));
    size_t length = strlen(excess.at->text);
    if (excess.is_key)
        return reject(&place, "shorten it, or look for a missing colon or quote",
                      "%s has a key of %zu bytes, and the limit is %zu",
                      str_or(place.name, "the inventory"), length, excess.most);
    return reject(&place,
                  excess.most == LONGEST_VALUE
                      ? "shorten it; a key, a certificate, a manifest or a script goes into a "
                        "file: give its path here"
                      : "shorten it, or write it as a list",
                  "%s is %zu bytes long, and the limit is %zu", place.name, length, excess.most);
}

int limits_check_top(const struct field *root)
{
    if (limits_check_lengths(root))
        return -1;
    for (size_t i = 0; i < root->value->count; i++) {
        const struct yaml_item *item = &root->value->items[i];
        const char *key = item->key->text;
        if (item->value->weight <= MOST_UNDER_A_KEY || lists_hosts(key) || str_starts(key, "x-"))
            continue;
        struct field field = {root->file, root->err, key, item->key, item->value};
        return reject_key(&field, "use shorter lists and maps", "%.120s has more than %d values",
                          key, MOST_UNDER_A_KEY);
    }
    return 0;
}

int limits_check_memory(const struct field *field)
{
    if (!budget_is_spent())
        return 0;
    struct yaml_problem problem = yaml_tree_too_large(field->value);
    struct field unnamed = {field->file, field->err, .value = field->value};
    return reject(&unnamed, problem.hint, "%s", problem.cause);
}
