/* The pod network. */
#include "components/component.h"
#include "base/defaults.h"
#include "components/network/network.h"

static int diagnose_bridge(const struct step_context *ctx, struct error *err)
{
    const struct facts *facts = ctx->facts;
    struct strlist keys =
        str_words(facts_adopted(facts) ? "net.ipv4.ip_forward"
                                       : "net.ipv4.ip_forward net.bridge.bridge-nf-call-iptables");
    STRLIST_EACH(key, keys)
        if (!str_equal(json_member(facts->sysctls, key), "1"))
            return found(err, NULL, RUN_UP, "%s is off, so pods cannot reach Services", key);
    return 0;
}

static void add_requirements(const struct step_context *ctx, struct requirements *requirements)
{
    if (!may_use_flannel(ctx))
        return;
    strlist_add(&requirements->peer_ports, "8472/udp");
    if (ctx->target->adopted)
        return;
    require_image(requirements, ctx, FLANNEL_IMAGE);
    require_image(requirements, ctx, FLANNEL_CNI_IMAGE);
}

static const struct check checks[] = {
    {"bridge", diagnose_bridge, .needs = MEMBERSHIP | BASICS | SETTINGS, .breaks = BASICS},
    {0},
};

const struct component component_network = {
    .name = "network",
    .steps = {[INSTALL] = STEPS(&step_network)},
    .checks = checks,
    .requires = add_requirements,
};
