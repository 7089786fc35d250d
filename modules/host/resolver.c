#include "host/resolver.h"

/* Under systemd-resolved /etc/resolv.conf names a stub on loopback, which no pod can reach. One
 * that is merely stopped for the moment keeps its file, and is no reason to restart a kubelet. */
const char *host_resolv_conf(const struct facts *facts)
{
    struct service resolved = facts_service(facts, "systemd-resolved");
    return resolved.active || (resolved.enabled && facts_has_path(facts, RESOLVEDS_CONF))
               ? RESOLVEDS_CONF
               : RESOLV_CONF;
}

bool has_chosen_resolv_conf(const json_t *config)
{
    const char *path = json_text(config, "resolvConf");
    return path && !str_equal(path, RESOLVEDS_CONF);
}
