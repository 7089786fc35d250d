#include "host/firewall.h"

struct strlist active_firewalls(const struct facts *facts)
{
    struct strlist tools = {0};
    if (facts_service(facts, "firewalld").active)
        strlist_add(&tools, "firewalld");
    if (facts_text(facts, UFW_RULES) &&
        strlist_has(str_words(facts_text(facts, UFW_SETTINGS)), "ENABLED=yes"))
        strlist_add(&tools, "ufw");
    return tools;
}
