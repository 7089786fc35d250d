/*
 * Rules that someone wrote for iptables or nftables, which gkube does not edit. A chain is refused
 * only if it ends by dropping, and none of its rules can be meant for the cluster.
 */
#include "components/component.h"
#include "components/os/firewall/firewall.h"

struct chain {
    const char *name, *end; /* the rule or policy that drops all the rest, or NULL */
    bool may_admit;
};

static bool has_any(const char *rule, const char *const *parts)
{
    while (*parts && !str_contains(rule, *parts))
        parts++;
    return *parts;
}

static bool may_admit(const char *rule)
{
    const char *lower = str_lower(rule), *ports = strstr(lower, "dport");
    bool is_narrow = has_any(lower, LIST_OF("-i lo ", "\"lo\"", "docker0", "icmp")) &&
                     !has_any(lower, LIST_OF("!", "\", \"", "tcp", "udp"));
    if (is_narrow || has_any(lower, LIST_OF("-j drop", "-j reject", "-j log", "-j docker")) ||
        (str_contains(lower, "established") && !str_contains(lower, "new")) ||
        !has_any(lower, LIST_OF("-j ", "-g ", "accept", "jump ", "goto ", "vmap ")))
        return false;
    const char *first = ports ? str_or(strchr(ports, ' '), "") : NULL;
    /* A range or a named set may hold the cluster's ports. */
    return !first || str_contains(first, "10250") || strpbrk(first, ":@") ||
           (strchr(first, '-') && strchr(first, '-')[-1] != ' ');
}

/* Flannel appends its rules to FORWARD, so a rule there can block them, but not the policy. */
static struct chain iptables_chain(const struct step_context *ctx, const char *name)
{
    struct chain chain = {.name = str_format("iptables' chain %s", name)};
    struct strlist rules = facts_found(ctx->facts, "iptables-rule");
    const char *start = str_format("-A %s ", name);
    STRLIST_EACH(rule, rules) {
        if (str_equal(name, "INPUT") && str_starts(rule, ":INPUT DROP"))
            chain.end = rule;
        if (!str_starts(rule, start))
            continue;
        if (str_starts(rule + strlen(start), "-j DROP") ||
            str_starts(rule + strlen(start), "-j REJECT")) {
            chain.end = rule;
            break;
        }
        chain.may_admit |= may_admit(rule);
    }
    return chain;
}

/* A packet must pass every one of nftables' chains. Each begins with the line that has its hook. */
static struct chain closed_nft_chain(const struct step_context *ctx)
{
    struct chain chain = {0};
    struct strlist rules = facts_found(ctx->facts, "nft-rule");
    STRLIST_EACH(rule, rules) {
        if (str_contains(rule, " hook ") && chain.end && !chain.may_admit)
            break;
        if (str_contains(rule, " hook "))
            chain =
                (struct chain){str_contains(rule, " hook input ") ? "an input chain of nftables"
                                                                  : "a forward chain of nftables",
                               str_contains(rule, "policy drop") ? rule : NULL, false};
        else if (str_equal(rule, "drop") || str_starts(rule, "reject"))
            chain.end = rule;
        else
            chain.may_admit |= may_admit(rule);
    }
    return chain;
}

int check_packet_filter(const struct step_context *ctx, struct error *err)
{
    const struct chain chains[] = {iptables_chain(ctx, "INPUT"), iptables_chain(ctx, "FORWARD"),
                                   closed_nft_chain(ctx)};
    for (const struct chain *chain = chains; chain < chains + LENGTH(chains); chain++)
        if (chain->end && !chain->may_admit)
            return found(err, chain->end,
                         str_format("accept the other hosts and the pod network %s there, now and "
                                    "in the saved rules; gkube edits only firewalld and ufw",
                                    ctx->target->pod_cidr),
                         "%s would drop the cluster's traffic", chain->name);
    return 0;
}
