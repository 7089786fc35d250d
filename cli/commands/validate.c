#include "cli/cli.h"
#include "cli/render/render.h"
#include "cloud/cloud.h"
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

int command_validate(const struct options *options)
{
    struct error err = {0};
    struct cluster *cluster = inventory_check(options->inventory, &err);
    if (!cluster || cloud_check(cluster, &err))
        return exit_with(options, &err);

    print_warnings(options, cluster->warnings);
    size_t masters = 0, nodes = 0;
    for (size_t i = 0; i < cluster->host_count; i++) {
        masters += cluster->hosts[i].is_master;
        nodes += cluster->hosts[i].is_node;
    }
    if (options->json)
        print_resolved(cluster);
    else if (!options->quiet)
        printf("%s is valid: cluster %s, %s and %s.\n", options->inventory, cluster->name,
               str_count(masters, "master"), str_count(nodes, "node"));
    return EXIT_DONE;
}
