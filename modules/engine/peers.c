#include "engine/peers.h"

#include <arpa/inet.h>

#include "engine/internal.h"
#include "host/firewall.h"
#include "inventory/names.h"

const char *subnet_around(const struct facts *facts, const char *address)
{
    STRLIST_EACH(network, facts->networks) {
        struct subnet subnet;
        if (!str_starts(network, str_format("%s/", address)) || !subnet_parse(network, &subnet) ||
            subnet.prefix == 32)
            continue;
        uint32_t first = htonl(subnet.address & subnet.mask);
        char text[INET_ADDRSTRLEN];
        inet_ntop(AF_INET, &first, text, sizeof(text));
        return str_format("%s/%ld", text, subnet.prefix);
    }
    return address;
}

bool sources_hold(struct strlist sources, const char *address)
{
    SCRATCH(scratch);
    STRLIST_EACH(source, sources) {
        struct subnet subnet;
        if (subnet_or_address_parse(source, &subnet) && subnet_holds(subnet, address))
            return true;
    }
    return false;
}

bool peer_shuts_out(const struct peer *peer, const char *address)
{
    SCRATCH(scratch);
    return peer->admits && !str_equal(peer->address, address) &&
           !sources_hold(str_words(peer->admits), address);
}

static bool was_read(const struct member *member)
{
    return member->facts && member->address && !member->stopped;
}

/* Every firewall admits the masters' subnets, so a run that grows within them, by hosts without a
 * firewall, need not know the other nodes. */
static bool growth_needs_nodes(const struct run *run)
{
    struct strlist open = {0};
    EACH_MEMBER(member, run)
        if (member->host->is_master && was_read(member))
            strlist_add(&open, subnet_around(member->facts, member->address));
    EACH_MEMBER(member, run)
        if (member->selected && was_read(member) &&
            (active_firewalls(member->facts).count || !sources_hold(open, member->address)))
            return true;
    return false;
}

static void add_peer(struct peers *peers, struct peer peer, const json_t *node)
{
    uint32_t number;
    peer.admits = api_annotation(node, FIREWALL_ANNOTATION);
    if (peer.address && ipv4_parse(peer.address, &number))
        APPEND(peers->items, peers->count) = peer;
    else if (node)
        peers->is_complete = false;
}

static void add_member(struct run *run, const struct member *member, const json_t *node)
{
    const struct host *host = member->host;
    struct peers *peers = &run->target.peers;
    struct peer peer = {.name = host->name,
                        .address = node_address(node),
                        .is_master = host->is_master,
                        .is_selected = member->selected,
                        .is_in_service = node_is_ready(node) && !host->maintenance};
    if (was_read(member)) {
        peer.address = member->address;
        peer.subnet = subnet_around(member->facts, member->address);
        peer.default_address = member->facts->default_address;
    } else if (host->is_master) {
        peers->is_complete = false;
    }
    /* What `add-node` could not take may be a mistyped address. */
    if (!peer.address && !(member->stopped && has_purpose(run, TO_GROW)))
        peer.address = str_or(host->internal_address, host->address);
    add_peer(peers, peer, node);
}

int peers_resolve(struct run *run, struct error *err)
{
    struct strlist names = {0};
    struct node_facts *nodes = NEW_ARRAY(struct node_facts, run->cluster->host_count);
    EACH_MEMBER(member, run) {
        strlist_add(&names, node_name(member->host));
        nodes[member - run->members] = member->node;
    }
    json_t *strays = run->strays;
    bool grows = has_purpose(run, TO_GROW);
    bool is_listed =
        run->objects && !has_purpose(run, TO_SHRINK) && (!grows || growth_needs_nodes(run));
    if (grows && is_listed &&
        node_facts_list_nodes(run->kube, names, nodes, strays = json_array(), err))
        return -1;

    run->target.peers = (struct peers){.is_complete = is_listed};
    EACH_MEMBER(member, run)
        add_member(run, member, nodes[member - run->members].node);
    JSON_EACH(node, strays)
        add_peer(
            &run->target.peers,
            (struct peer){.name = json_text(node, "metadata.name"), .address = node_address(node)},
            node);
    return 0;
}
