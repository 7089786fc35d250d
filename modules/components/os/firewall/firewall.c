/* Opens what the cluster needs in firewalld or ufw, which stay on. */
#include "components/os/firewall/firewall.h"

#include "cluster/peers.h"
#include "components/kubernetes/membership/membership.h"
#include "components/kubernetes/node/node.h"
#include "components/network/network.h"
#include "components/os/packages/packages.h"
#include "host/firewall.h"
#include "inventory/names.h"

#define RECORD STATE_DIR "/firewall"
#define ZONES "/etc/firewalld/zones/"
#define ANYWHERE "0.0.0.0/0"
/* gkube 0.1.0 allowed the whole private range that a host is in. */
#define PRIVATE_RANGES "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10"

/*
 * A rule is a line "TOOL WHAT SOURCE", as firewall.sh and the record have it. WHAT is
 * PORT/PROTOCOL, `input` or `forward`.
 */
static const char *rule_of(const char *tool, const char *what, const char *source)
{
    return str_format("%s %s %s", tool, what, source);
}

static struct strlist recorded_rules(const struct step_context *ctx)
{
    return str_lines(facts_text(ctx->facts, RECORD));
}

/* NULL unless the rule is one for the other nodes. */
static const char *peer_source_of(const char *rule)
{
    struct strlist words = str_words(rule);
    struct strlist masters_ports = str_words(str_format("%d/tcp 2379/tcp 2380/tcp", API_PORT));
    bool has_port = words.count == 3 && str_contains(words.items[1], "/");
    return has_port && !strlist_has(masters_ports, words.items[1]) ? words.items[2] : NULL;
}

static bool is_private_range(const char *source)
{
    return strlist_has(str_words(PRIVATE_RANGES), source);
}

static bool is_still_needed(const struct peers *peers, const char *source)
{
    struct subnet subnet;
    if (!subnet_or_address_parse(source, &subnet))
        return false;
    bool is_range = is_private_range(source);
    for (const struct peer *peer = peers->items; peer < peers->items + peers->count; peer++)
        if (is_range ? str_equal(peer->subnet, source)
                     : subnet_holds(subnet, peer->address) ||
                           (peer->is_master && subnet_holds(subnet, peer->default_address)))
            return true;
    return !peers->is_complete;
}

static void add_source(struct strlist *sources, const char *source)
{
    struct subnet wanted, known;
    if (!subnet_or_address_parse(source, &wanted))
        return;
    STRLIST_EACH(other, *sources)
        if (subnet_or_address_parse(other, &known) && known.prefix <= wanted.prefix &&
            subnets_overlap(known, wanted))
            return;
    strlist_add(sources, source);
}

/*
 * An allowed source stays while it has a host, so that runs which read different hosts agree. A
 * host that was not read is known only by its address.
 */
static struct strlist peer_sources(const struct step_context *ctx)
{
    const struct peers *peers = &ctx->target->peers;
    const char *own = subnet_around(ctx->facts, ctx->address);
    struct strlist sources = {0}, recorded = recorded_rules(ctx);
    STRLIST_EACH(rule, recorded) {
        const char *source = peer_source_of(rule);
        if (source && !strlist_has(sources, source) &&
            (str_equal(source, own) || is_still_needed(peers, source)))
            strlist_add(&sources, source);
    }
    add_source(&sources, own);
    for (const struct peer *peer = peers->items; peer < peers->items + peers->count; peer++) {
        if (peer->is_master || !sources_hold(sources, peer->address))
            add_source(&sources, str_or(peer->subnet, peer->address));
        /* Its API server may call a kubelet in another subnet from there. */
        if (peer->is_master && !sources_hold(list_of(LIST_OF(own)), peer->address))
            add_source(&sources, peer->default_address);
    }
    return sources;
}

/* NodePorts need no rule: they are forwarded, not received. */
static void add_rules(const struct step_context *ctx, const char *tool, struct strlist sources,
                      struct strlist ports, struct strlist *rules)
{
    if (ctx->host->is_master)
        strlist_add(rules, rule_of(tool, str_format("%d/tcp", API_PORT), ANYWHERE));
    struct strlist masters = json_keys(ctx->host->is_master ? ctx->target->masters : NULL);
    STRLIST_EACH(name, masters) {
        const char *address = json_member(ctx->target->masters, name);
        if (str_equal(name, ctx->host->name))
            continue;
        strlist_add(rules, rule_of(tool, "2379/tcp", address));
        strlist_add(rules, rule_of(tool, "2380/tcp", address));
    }
    STRLIST_EACH(source, sources)
        STRLIST_EACH(port, ports)
            strlist_add(rules, rule_of(tool, port, source));
    strlist_add(rules, rule_of(tool, "input", ctx->target->pod_cidr));
    if (str_equal(tool, "ufw"))
        strlist_add(rules, rule_of(tool, "forward", ctx->target->pod_cidr));
}

static bool zone_has(const char *zone, struct strlist what, const char *source)
{
    const char *address = str_format("address=\"%s\"", source), *rule = strstr(zone, "<rule");
    /* A zone lists its sources before its rules. */
    if (what.count == 1)
        return str_contains(rule ? str_copy_bytes(zone, (size_t)(rule - zone)) : zone, address);
    for (; rule; rule = strstr(rule + 1, "<rule")) {
        const char *end = strstr(rule, "</rule>");
        const char *text = end ? str_copy_bytes(rule, (size_t)(end - rule)) : "";
        if (str_contains(text, address) && str_contains(text, "<accept") &&
            str_contains(text, str_format("port=\"%s\"", what.items[0])) &&
            str_contains(text, str_format("protocol=\"%s\"", what.items[1])))
            return true;
    }
    return false;
}

static bool ufw_has(const struct facts *facts, struct strlist what, const char *source)
{
    const char *match = what.count == 2 ? str_format("allow %s %s", what.items[1], what.items[0])
                        : str_equal(what.items[0], "forward") ? "route:allow any any"
                                                              : "allow any any";
    const char *tuple = str_format("### tuple ### %s " ANYWHERE " any %s in", match, source);
    const char *rules = facts_text(facts, UFW_RULES);
    return str_contains(rules, str_format("%s\n", tuple)) ||
           str_contains(rules, str_format("%s comment=", tuple));
}

static bool is_in_force(const struct facts *facts, const char *rule)
{
    struct strlist words = str_words(rule), what = str_split(words.items[1], '/');
    if (str_equal(words.items[0], "ufw"))
        return ufw_has(facts, what, words.items[2]);
    for (size_t i = 0; i < facts->file_count; i++)
        if (str_starts(facts->files[i].path, ZONES) &&
            zone_has(facts->files[i].text, what, words.items[2]))
            return true;
    return false;
}

static void plan_rules(struct plan *plan, const char *verb, struct strlist rules,
                       struct strlist kept)
{
    struct strlist shown = {0};
    STRLIST_EACH(rule, rules) {
        struct strlist words = str_words(rule);
        if (words.count == 3)
            strlist_add(&shown, str_format("%s from %s", words.items[1], words.items[2]));
    }
    if (!shown.count)
        return;
    const char *summary = str_format("%s in %s: %s", verb, str_words(rules.items[0]).items[0],
                                     strlist_summary(shown, 5));
    plan_script(plan, summary, "steps/os/firewall.sh",
                json_pack("{s:s, s:o, s:o, s:s?, s:s}", "verb", verb, "rules",
                          json_from_strlist(rules), "kept", json_from_strlist(kept), "address",
                          plan->ctx->address, "record", RECORD))
        ->hint = "fix the error that the firewall command reports above";
}

/* A new node that the others shut out would take pods that reach nothing on them. */
static int check_others_admit(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    const struct peers *peers = &ctx->target->peers;
    struct strlist left_out = {0}, absent = {0};
    for (const struct peer *peer = peers->items; peer < peers->items + peers->count; peer++)
        if (!peer->is_selected && peer_shuts_out(peer, ctx->address))
            strlist_add(peer->is_in_service ? &left_out : &absent, peer->name);
    if (absent.count)
        plan_note(plan,
                  "the firewall of %s does not allow %s; run `gkube up` once that is in service "
                  "and in the inventory",
                  strlist_summary(absent, 5), ctx->address);
    /* `add-node` opens them itself. */
    if (!left_out.count || ctx->purpose == TO_GROW)
        return 0;
    error_set(err, ERROR_CHECK, "the firewall of %s does not allow %s, and is left out of this run",
              strlist_summary(left_out, 5), ctx->address);
    return fail_hint(err, "run `gkube up` without `--limit`");
}

static struct strlist surplus_rules(const struct step_context *ctx, struct strlist tools,
                                    struct strlist sources)
{
    struct strlist surplus = {0}, recorded = recorded_rules(ctx);
    STRLIST_EACH(rule, recorded)
        if (peer_source_of(rule) && !strlist_has(sources, peer_source_of(rule)) &&
            strlist_has(tools, str_words(rule).items[0]))
            strlist_add(&surplus, rule);
    return surplus;
}

/* The new rules come first, so that no node is shut out in between. */
static int decide_firewall(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    if (!facts_joined(ctx->facts) && ctx->purpose != TO_REPORT &&
        check_others_admit(ctx, plan, err))
        return -1;
    struct strlist tools = active_firewalls(ctx->facts);
    if (!tools.count)
        return 0;

    struct strlist sources = peer_sources(ctx), wanted = {0}, missing = {0};
    struct strlist ports = host_requirements(ctx).peer_ports;
    STRLIST_EACH(tool, tools)
        add_rules(ctx, tool, sources, ports, &wanted);
    STRLIST_EACH(rule, wanted)
        if (!is_in_force(ctx->facts, rule))
            strlist_add(&missing, rule);
    plan_rules(plan, "allow", missing, (struct strlist){0});
    plan_rules(plan, "revoke", surplus_rules(ctx, tools, sources), wanted);

    if (missing.count && (!network_ports(ctx).count || ctx->target->adopted))
        plan_note(plan, "%s is on: open the ports of your own pod network yourself",
                  tools.items[0]);
    STRLIST_EACH(source, sources)
        if (is_private_range(source) && !ctx->target->peers.is_complete &&
            !str_equal(source, subnet_around(ctx->facts, ctx->address)))
            plan_note(plan,
                      "%s allows all of %s until `gkube up` can read every control-plane node and "
                      "list the Nodes",
                      tools.items[0], source);
    return 0;
}

bool firewall_is_too_open(const struct step_context *ctx)
{
    struct strlist tools = active_firewalls(ctx->facts);
    return tools.count && surplus_rules(ctx, tools, peer_sources(ctx)).count;
}

static int undo_firewall(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    plan_rules(plan, "revoke", recorded_rules(ctx), (struct strlist){0});
    return 0;
}

static bool needs_annotation(const struct step_context *ctx)
{
    return active_firewalls(ctx->facts).count ||
           api_annotation(ctx->node.node, FIREWALL_ANNOTATION);
}

/* Tells a run that does not read this host whether a new node would get through. */
static int decide_annotation(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    const char *summary = "record on the Node which sources its firewall allows";
    if (!ctx->node.node)
        return ctx->ahead ? plan_defer(plan, summary) : 0;
    struct strlist sources =
        active_firewalls(ctx->facts).count ? peer_sources(ctx) : (struct strlist){0};
    strlist_sort(sources);
    const char *admits = str_or(strlist_join(sources, " "), NULL);
    if (!str_equal(api_annotation(ctx->node.node, FIREWALL_ANNOTATION), admits))
        plan_patch(plan, summary, node_path(node_name(ctx->host)),
                   annotation_patch(FIREWALL_ANNOTATION, admits));
    return 0;
}

const struct step step_firewall = {
    .name = "firewall",
    .decide = decide_firewall,
    .needs = STEPS(&step_tools),
    .files = LIST_OF(RECORD, ZONES "*.xml", UFW_SETTINGS, UFW_RULES),
    .services = LIST_OF("firewalld.service"),
};

const struct step step_firewall_annotation = {
    .name = "firewall-annotation",
    .applies = needs_annotation,
    .decide = decide_annotation,
    .needs = STEPS(&step_firewall, &step_node),
    .files = LIST_OF(RECORD, UFW_SETTINGS, UFW_RULES),
    .services = LIST_OF("firewalld.service"),
    .reads_node = true,
};

const struct step step_undo_firewall = {
    .name = "undo-firewall",
    .decide = undo_firewall,
    .needs = STEPS(&step_reset),
    .files = LIST_OF(RECORD),
};
