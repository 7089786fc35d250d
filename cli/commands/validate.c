#include "cli/invocation.h"
#include "inventory/inventory.h"

struct resolved {
    const struct cluster *cluster;
    const struct remote_target *targets;
};

static json_t *resolved_host(size_t index, const void *context)
{
    const struct resolved *resolved = context;
    const struct cluster *cluster = resolved->cluster;
    struct remote_target target = resolved->targets[index];
    json_t *host = inventory_describe_host(&cluster->hosts[index]);
    json_put(host, "user",
             cluster->cloud ? cloud_login_user(cluster, &cluster->hosts[index]) : target.user);
    json_set(host, "port", json_integer(target.port));
    return host;
}

static void print_resolved(const struct cluster *cluster)
{
    struct cluster without_hosts = *cluster;
    without_hosts.host_count = 0;
    json_print_long_result(inventory_describe(&without_hosts), "hosts", cluster->host_count,
                           resolved_host, &(struct resolved){cluster, remote_resolve_all(cluster)});
}

int command_validate(struct invocation *invocation, struct error *err)
{
    const struct options *options = invocation->options;
    struct cluster *cluster = inventory_check(options->inventory, err);
    if (!cluster || cloud_check(cluster, err) || check_addon_files(cluster, err))
        return -1;

    STRLIST_EACH(warning, cluster->warnings)
        invocation_warn(invocation, warning);
    size_t nodes = 0;
    for (size_t i = 0; i < cluster->host_count; i++)
        nodes += cluster->hosts[i].is_node;
    invocation->result = NULL;
    if (options->json)
        print_resolved(cluster);
    else if (!options->quiet)
        printf("%s is valid: cluster %s, %s and %s.\n", options->inventory, cluster->name,
               str_count(cluster_master_count(cluster), "control-plane node"),
               str_count(nodes, "node"));
    return 0;
}
