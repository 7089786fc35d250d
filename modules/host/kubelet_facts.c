#include "host/kubelet_facts.h"

#include "base/version.h"

static const char *last_of(struct strlist list)
{
    return list.count ? list.items[list.count - 1] : NULL;
}

struct kubelet_facts kubelet_facts(const struct facts *facts)
{
    return (struct kubelet_facts){
        .command = last_of(facts_found(facts, "kubelet-command")),
        .version = version_find(last_of(facts_found(facts, "kubelet-version"))),
        .arguments = facts_found(facts, "kubelet-argument"),
        .gate_error = last_of(facts_found(facts, "kubelet-complaint")),
        .known_gates = facts_found(facts, "kubelet-gate"),
    };
}

struct strlist flag_values(struct strlist arguments, const char *flag)
{
    struct strlist values = {0};
    STRLIST_EACH(argument, arguments) {
        if (!str_starts(argument, flag))
            continue;
        const char *rest = argument + strlen(flag);
        const char *next =
            argument_at + 1 < arguments.count ? arguments.items[argument_at + 1] : "-";
        if (!*rest)
            strlist_add(&values, *next == '-' ? "true" : next);
        else if (*rest == '=' || flag[1] != '-')
            strlist_add(&values, rest + (*rest == '='));
    }
    return values;
}

const char *flag_value(struct strlist arguments, const char *flag)
{
    return last_of(flag_values(arguments, flag));
}

bool flag_is_on(const char *value)
{
    return strlist_has(str_words("1 t true"), str_lower(str_or(value, "")));
}
