/* Whether a host's addresses and routes suit the cluster. */
#include "components/component.h"
#include "components/os/system/system.h"
#include "inventory/names.h"

static bool overlap(const char *first, const char *second)
{
    struct subnet a, b;
    return subnet_or_address_parse(first, &a) && subnet_or_address_parse(second, &b) &&
           subnets_overlap(a, b);
}

static bool lies_in(const char *inner, const char *outer)
{
    struct subnet a, b;
    return overlap(inner, outer) && subnet_or_address_parse(inner, &a) &&
           subnet_or_address_parse(outer, &b) && a.prefix >= b.prefix;
}

int check_address_is_own(const struct step_context *ctx, struct error *err)
{
    const char *twins = target_twins(ctx->target, ctx->host, ctx->address);
    if (!twins)
        return 0;
    return found(err, strlist_join(ctx->facts->networks, "\n"),
                 "set each host's `internal_address` to one that the others can reach",
                 "it would join as %s, and so would %s", ctx->address, twins);
}

/* Packets to the master leave from the interface on the master's own network, if there is one. */
int check_interface(const struct step_context *ctx, struct error *err)
{
    const char *master = ctx->target->master_address, *nearer = NULL;
    if (ctx->host->internal_address)
        return 0;
    STRLIST_EACH(network, ctx->facts->networks) {
        if (lies_in(master, network) && lies_in(ctx->address, network))
            return 0;
        nearer = lies_in(master, network) ? str_split(network, '/').items[0] : nearer;
    }
    if (!nearer || str_equal(master, ctx->address))
        return 0;
    return found(err, strlist_join(ctx->facts->networks, "\n"),
                 str_format("set this host's `internal_address` to %s", nearer),
                 "it would join as %s, but reaches the control-plane node at %s from %s",
                 ctx->address, master, nearer);
}

static bool lacks_default_route(const struct step_context *ctx)
{
    return str_equal(probed(ctx, "default-route"), "none");
}

static const char *device_of(const struct step_context *ctx)
{
    struct strlist lines = facts_found(ctx->facts, "device");
    STRLIST_EACH(line, lines) {
        struct strlist words = str_words(line);
        if (words.count == 2 && str_equal(words.items[0], ctx->address))
            return words.items[1];
    }
    return "DEVICE";
}

/* The kernel wants a route for a packet before kube-proxy's rules can redirect it. */
int check_service_route(const struct step_context *ctx, struct error *err)
{
    const char *services = ctx->target->service_cidr;
    struct strlist routes = facts_found(ctx->facts, "route");
    if (!lacks_default_route(ctx) || !subnet_or_address_parse(services, &(struct subnet){0}))
        return 0;
    STRLIST_EACH(route, routes)
        if (lies_in(services, route))
            return 0;
    return found(err, NULL,
                 str_format("run `ip route add %s dev %s src %s` on the host, and add that route "
                            "to its network configuration, so that it survives a reboot",
                            services, shell_quote(device_of(ctx)), ctx->address),
                 "it has no default route and none to the services' subnet %s, so its pod network "
                 "could not reach the API",
                 services);
}

/* The route that check_service_route() asks for. */
static bool is_service_route(const struct step_context *ctx, const char *route)
{
    return lacks_default_route(ctx) && str_equal(route, ctx->target->service_cidr);
}

/* A wider route, as a VPN has, only loses a part that is probably unused. */
static const char *claim_on(const struct step_context *ctx, const char *subnet)
{
    struct strlist routes = facts_found(ctx->facts, "route"),
                   resolvers = facts_found(ctx->facts, "resolver");
    STRLIST_EACH(network, ctx->facts->networks)
        if (overlap(network, subnet) && !str_contains(probed(ctx, "old-bridge"), network))
            return str_format("network %s", network);
    STRLIST_EACH(route, routes)
        if (lies_in(route, subnet) && !is_service_route(ctx, route))
            return str_format("route to %s", route);
    STRLIST_EACH(resolver, resolvers)
        if (lies_in(resolver, subnet))
            return str_format("name server %s", resolver);
    return NULL;
}

int check_subnets_are_free(const struct step_context *ctx, struct error *err)
{
    const char *const subnets[][2] = {{"pod_cidr", ctx->target->pod_cidr},
                                      {"service_cidr", ctx->target->service_cidr}};
    /* An adopted cluster's owners may route its subnets on purpose. */
    for (size_t i = 0; i < LENGTH(subnets) && !ctx->target->adopted; i++) {
        const char *claim = claim_on(ctx, subnets[i][1]);
        if (claim)
            return found(err, NULL,
                         str_format("before the cluster is first built, set `kubernetes.%s` to a "
                                    "subnet that your site does not use",
                                    subnets[i][0]),
                         "the cluster's %s %s overlaps the host's %s", subnets[i][0], subnets[i][1],
                         claim);
    }
    return 0;
}
