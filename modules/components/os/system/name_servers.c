/* Whether CoreDNS could start on a host, with the name servers that its kubelet would pass on. */
#include "components/component.h"
#include "components/os/system/system.h"
#include "host/resolver.h"

#define PODS_CONF "/etc/resolv.pods.conf"

enum {
    MOST_SERVERS = 3 /* the kubelet drops the rest */
};

static struct strlist servers_in(const char *text)
{
    struct strlist lines = str_lines(text), servers = {0};
    STRLIST_EACH(line, lines) {
        struct strlist words = str_words(line);
        if (words.count >= 2 && str_equal(words.items[0], "nameserver") &&
            servers.count < MOST_SERVERS)
            strlist_add(&servers, words.items[1]);
    }
    return servers;
}

static bool is_loopback(const char *server)
{
    return str_starts(server, "127.") || strlist_has(str_words("::1 0.0.0.0 ::"), server);
}

/* NULL if the file will do. */
static const char *fault_of(const struct facts *facts, const char *path)
{
    if (!facts_has_path(facts, path))
        return "does not exist, so no pod could start";
    struct strlist servers = servers_in(facts_text(facts, path));
    STRLIST_EACH(server, servers)
        if (is_loopback(server))
            return str_format("lists %s, so CoreDNS would forward to itself and exit", server);
    return servers.count ? NULL : "lists no name server, so CoreDNS would exit";
}

/* CoreDNS needs an address to forward to, but serves the cluster's names without an answer. */
static const char *remedy(const struct step_context *ctx)
{
    return str_format("give the host your site's name server. If the site has none, run `echo "
                      "nameserver %s >" PODS_CONF "` on every host, and set "
                      "`kubernetes.kubelet.resolvConf` to that file: nothing needs to answer there",
                      ctx->target->master_address);
}

int check_name_server(const struct step_context *ctx, struct error *err)
{
    const char *path = json_text(ctx->cluster->kubernetes.kubelet, "resolvConf");
    /* The adopted cluster's choice belongs with a Corefile that gkube does not know. */
    if (!path && ctx->target->adopted &&
        has_chosen_resolv_conf(ctx->target->adopted->kubelet_defaults))
        return 0;
    if (path && !*path)
        return found(err, NULL, remedy(ctx),
                     "`kubernetes.kubelet.resolvConf` is empty, so CoreDNS would forward to itself "
                     "and exit");

    path = str_or(path, host_resolv_conf(ctx->facts));
    const char *fault = fault_of(ctx->facts, path);
    return fault ? found(err, NULL, remedy(ctx), "%s, which the kubelet would use, %s", path, fault)
                 : 0;
}
