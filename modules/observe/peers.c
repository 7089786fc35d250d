/* Where the cluster's hosts are, also those that a run does not read. */
#include <arpa/inet.h>

#include "cluster/peers.h"
#include "host/firewall.h"
#include "inventory/names.h"
#include "observe/internal.h"

static bool was_read(const struct run_host *run_host)
{
    return run_host->facts && run_host->address && !run_host->stopped;
}

/* Every firewall admits the masters' subnets, so a run that grows within them, by hosts without a
 * firewall, need not know the other nodes. */
static bool growth_needs_nodes(const struct run *run)
{
    struct strlist open = {0};
    EACH_HOST(run_host, run)
        if (run_host->host->is_master && was_read(run_host))
            strlist_add(&open, subnet_around(run_host->facts, run_host->address));
    EACH_HOST(run_host, run)
        if (run_host->selected && was_read(run_host) &&
            (active_firewalls(run_host->facts).count || !sources_hold(open, run_host->address)))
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

static void add_host(struct run *run, const struct run_host *run_host, const json_t *node)
{
    const struct host *host = run_host->host;
    struct peers *peers = &run->target.peers;
    struct peer peer = {.name = host->name,
                        .address = node_address(node),
                        .is_master = host->is_master,
                        .is_selected = run_host->selected,
                        .is_in_service = node_is_ready(node) && !host->maintenance};
    if (was_read(run_host)) {
        peer.address = run_host->address;
        peer.subnet = subnet_around(run_host->facts, run_host->address);
        peer.default_address = run_host->facts->default_address;
    } else if (host->is_master) {
        peers->is_complete = false;
    }
    /* What `add-node` could not take may be a mistyped address. */
    if (!peer.address && !(run_host->stopped && has_purpose(run, TO_GROW)))
        peer.address = str_or(host->internal_address, host->address);
    add_peer(peers, peer, node);
}

int peers_resolve(struct run *run, struct error *err)
{
    struct strlist names = {0};
    struct node_facts *nodes = NEW_ARRAY(struct node_facts, run->cluster->host_count);
    EACH_HOST(run_host, run) {
        strlist_add(&names, node_name(run_host->host));
        nodes[run_host - run->hosts] = run_host->node;
    }
    json_t *unlisted_nodes = run->unlisted_nodes;
    bool grows = has_purpose(run, TO_GROW);
    bool is_listed =
        run->objects && !has_purpose(run, TO_SHRINK) && (!grows || growth_needs_nodes(run));
    if (grows && is_listed &&
        node_facts_list_nodes(run->kube, names, nodes, unlisted_nodes = json_array(), err))
        return -1;

    run->target.peers = (struct peers){.is_complete = is_listed};
    EACH_HOST(run_host, run)
        add_host(run, run_host, nodes[run_host - run->hosts].node);
    JSON_EACH(node, unlisted_nodes)
        add_peer(
            &run->target.peers,
            (struct peer){.name = json_text(node, "metadata.name"), .address = node_address(node)},
            node);
    return 0;
}
