/*
 * Which Node is which host. Those who joined a node by hand chose its name, and a name is not
 * enough: the Node must be the same machine. An annotation remembers the answer for when the host
 * cannot be asked.
 */
#include "observe/internal.h"

static void keep_node(const json_t *node, void *nodes)
{
    json_object_del(json_at(node, "metadata"), "managedFields");
    json_object_del(json_at(node, "status"), "images");
    json_push(nodes, json_deep_copy(node));
}

static json_t *list_nodes(struct run *run, struct error *err)
{
    json_t *nodes = json_array();
    return kube_list(run->kube, "/api/v1/nodes", keep_node, nodes, err) ? NULL : nodes;
}

static void assign(struct run *run, const struct run_host *run_host, const json_t *node)
{
    const char *name = json_text(node, "metadata.name");
    run->cluster->hosts[run_host - run->hosts].node_name =
        str_equal(name, run_host->host->name) ? NULL : name;
}

/* Cloned machines share a machine id, and a Node has its old boot id for a while after a reboot. */
bool node_is_host(const json_t *node, const struct facts *facts)
{
    json_t *info = json_at(node, "status.nodeInfo");
    if (facts->boot_id && str_equal(json_text(info, "bootID"), facts->boot_id))
        return true;
    return facts->machine_id && str_equal(json_text(info, "machineID"), facts->machine_id) &&
           node_address(node) && strlist_has(facts->addresses, node_address(node));
}

static const json_t *likely_node(const json_t *nodes, const struct host *host)
{
    const json_t *by_address = NULL;
    JSON_EACH(node, nodes) {
        const char *address = node_address(node), *owner = api_annotation(node, HOST_ANNOTATION);
        if (str_equal(owner, host->name))
            return node;
        if (!owner && address && str_equal(address, str_or(host->internal_address, host->address)))
            by_address = node;
    }
    return json_find(nodes, "metadata.name", host->name) ? NULL : by_address;
}

void node_names_guess(struct run *run, const json_t *nodes)
{
    EACH_HOST(run_host, run)
        assign(run, run_host, likely_node(nodes, run_host->host));
}

int node_names_recall(struct run *run, struct error *err)
{
    json_t *nodes = list_nodes(run, err);
    if (!nodes)
        return -1;
    node_names_guess(run, nodes);
    return 0;
}

static bool is_in_doubt(const struct run_host *run_host)
{
    if (!run_host->facts)
        return false;
    if (facts_adopted(run_host->facts))
        return !node_is_host(run_host->node.node, run_host->facts);
    /* Only its address led here, and another machine may have had that before. */
    return run_host->host->node_name &&
           !str_equal(api_annotation(run_host->node.node, HOST_ANNOTATION), run_host->host->name);
}

/* Of two Nodes for one machine, the one that it left behind is not Ready. */
static const json_t *own_node(const json_t *nodes, const struct facts *facts)
{
    const json_t *found = NULL;
    JSON_EACH(node, nodes)
        if (node_is_host(node, facts) && !node_is_ready(found))
            found = node;
    return found;
}

void node_names_settle(struct run *run, const json_t *nodes)
{
    EACH_HOST(run_host, run)
        if (is_in_doubt(run_host))
            assign(run, run_host,
                   facts_joined(run_host->facts) ? own_node(nodes, run_host->facts) : NULL);
}

int node_names_confirm(struct run *run, struct error *err)
{
    bool has_doubts = false;
    EACH_HOST(run_host, run)
        has_doubts |= is_in_doubt(run_host);
    if (!has_doubts || !run->objects)
        return 0;
    json_t *nodes = list_nodes(run, err);
    if (!nodes)
        return -1;
    node_names_settle(run, nodes);
    return run_read_api(run, err);
}
