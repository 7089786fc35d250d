#include "components/runtime/docker_flags.h"

#include "components/runtime/unit_flags.h"

static const struct {
    const char *key, *flag;
} short_flags[] = {
    {"bridge", "-b"}, {"debug", "-D"},     {"graph", "-g"},   {"group", "-G"},
    {"hosts", "-H"},  {"log-level", "-l"}, {"pidfile", "-p"}, {"storage-driver", "-s"},
};

/* A list's key is its flag in the plural. --add-runtime and "runtimes" alone are merged. */
static struct unit_flag flag_for(const struct facts *facts, const char *key)
{
    struct strlist spellings = list_of(LIST_OF(str_format("--%s", key)));
    int length = (int)strlen(key);
    if (str_ends(key, "ies"))
        strlist_add(&spellings, str_format("--%.*sy", length - 3, key));
    else if (str_ends(key, "s"))
        strlist_add(&spellings, str_format("--%.*s", length - 1, key));
    for (size_t i = 0; i < LENGTH(short_flags); i++)
        if (str_equal(short_flags[i].key, key))
            strlist_add(&spellings, short_flags[i].flag);
    return unit_flag(facts, "docker", spellings);
}

static bool flag_covers(struct unit_flag flag, const json_t *value)
{
    JSON_EACH(item, value)
        if (!flag_covers(flag, item))
            return false;
    return json_is_array(value)
               ? flag.name != NULL
               : strlist_has(flag.values, str_or(json_string_value(value), json_compact(value)));
}

void docker_defer_to_flags(const struct facts *facts, const json_t *before, json_t *config)
{
    struct strlist keys = json_keys(config);
    STRLIST_EACH(key, keys)
        if (!json_object_get(before, key) &&
            flag_covers(flag_for(facts, key), json_object_get(config, key)))
            json_object_del(config, str_copy(key));
}

static int find_conflict(const struct facts *facts, const json_t *config, struct error *err)
{
    struct strlist keys = json_keys(config);
    STRLIST_EACH(key, keys) {
        struct unit_flag flag = flag_for(facts, key);
        if (flag.name)
            return refuse_conflict(flag, key, DAEMON_JSON, err);
    }
    return json_at(config, "proxies") ? find_conflict(facts, json_at(config, "proxies"), err) : 0;
}

int docker_check_flags(struct plan *plan, const json_t *config, struct error *err)
{
    const struct facts *facts = plan->ctx->facts;
    if (!check_config_flag(flag_for(facts, "config-file"), DAEMON_JSON, err) &&
        !find_conflict(facts, config, err))
        return 0;
    if (plan->count)
        return -1;
    plan_note(plan, "%s; %s", err->message, err->hint);
    *err = (struct error){0};
    return 0;
}
