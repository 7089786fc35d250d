/* The hosts that --limit names. */
#include "inventory/inventory.h"

#include <fnmatch.h>

#include "format/hostlist.h"
#include "inventory/field.h"
#include "inventory/names.h"

/* One part of a pattern. */
struct selector {
    const char *label, *value;
    bool masters, nodes;
    json_t *names; /* as a set */
    struct strlist globs;
};

static int selector_parse(const char *part, struct selector *selector, struct error *err)
{
    const char *equals = strchr(part, '=');
    *selector = (struct selector){
        .masters = str_equal(part, "masters"),
        .nodes = str_equal(part, "nodes"),
        .names = json_object(),
    };
    if (equals) {
        selector->label = str_copy_bytes(part, (size_t)(equals - part));
        selector->value = equals + 1;
        return 0;
    }

    struct strlist names = {0};
    if (hostlist_expand(str_lower(part), &names, err))
        return -1;
    STRLIST_EACH(name, names) {
        if (strpbrk(name, "*?"))
            strlist_add(&selector->globs, name);
        else
            json_set_member(selector->names, str_or(address_normalize(name), name), json_true());
    }
    return 0;
}

static bool selects(const struct selector *selector, const struct host *host)
{
    if (selector->label)
        return str_equal(json_member(host->labels, selector->label), selector->value);
    STRLIST_EACH(glob, selector->globs)
        if (fnmatch(glob, host->name, 0) == 0 || fnmatch(glob, host->address, 0) == 0)
            return true;
    return (selector->masters && host->is_master) || (selector->nodes && host->is_node) ||
           json_object_get(selector->names, host->name) ||
           json_object_get(selector->names, host->address);
}

static int fail_unmatched(const struct cluster *cluster, const char *part, struct error *err)
{
    struct strlist known = {0};
    for (size_t i = 0; i < cluster->host_count; i++)
        strlist_add(&known, cluster->hosts[i].name);
    const char *all = str_format("the hosts are %s", hostlist_fold(known));
    strlist_add(&known, "masters");
    strlist_add(&known, "nodes");

    error_set(err, ERROR_USAGE, "\"%s\" matches no host in %s", part, cluster->path);
    return fail_hint(err, "%s", strlist_has(known, part) ? all : suggestion(part, known, all));
}

static int select_part(const struct cluster *cluster, const char *part, bool *chosen,
                       bool is_wanted, struct error *err)
{
    struct selector selector;
    if (*part && selector_parse(part, &selector, err))
        return -1;
    bool matched = false;
    for (size_t i = 0; *part && i < cluster->host_count; i++)
        if (selects(&selector, &cluster->hosts[i])) {
            chosen[i] = is_wanted;
            matched = true;
        }
    return matched ? 0 : fail_unmatched(cluster, part, err);
}

bool *inventory_select(const struct cluster *cluster, const char *pattern, struct error *err)
{
    bool *chosen = NEW_ARRAY(bool, cluster->host_count);
    struct strlist parts = hostlist_split(pattern);
    bool only_excludes = true;
    STRLIST_EACH(part, parts) {
        only_excludes = only_excludes && *part == '!';
        if (*part != '!' && select_part(cluster, part, chosen, true, err))
            return NULL;
    }
    if (only_excludes)
        memset(chosen, true, cluster->host_count);
    STRLIST_EACH(part, parts)
        if (*part == '!' && select_part(cluster, part + 1, chosen, false, err))
            return NULL;
    if (memchr(chosen, true, cluster->host_count))
        return chosen;
    error_set(err, ERROR_USAGE, "\"%s\" leaves no host", pattern);
    error_set_hint(err, "a part that begins with ! excludes hosts from the other parts");
    return NULL;
}
