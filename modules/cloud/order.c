/* From the inventory's counts and the cloud's machines to hosts, and to what must change. */
#include "cloud/provider.h"
#include "format/hostlist.h"

const struct machine *cloud_machine(const struct cloud *cloud, const char *name)
{
    for (size_t i = 0; i < cloud->resources.machine_count; i++)
        if (str_equal(cloud->resources.machines[i].name, name))
            return &cloud->resources.machines[i];
    return NULL;
}

/* node-9 comes before node-10. */
static int by_number(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

static struct strlist sorted(struct strlist names)
{
    if (names.count)
        qsort(names.items, names.count, sizeof(*names.items), by_number);
    return names;
}

struct strlist cloud_machine_names(const struct cloud *cloud)
{
    struct strlist names = {0};
    for (size_t i = 0; i < cloud->resources.machine_count; i++)
        strlist_add(&names, cloud->resources.machines[i].name);
    return sorted(names);
}

struct order cloud_order(const struct cloud *cloud)
{
    const struct cloud_settings *settings = cloud->cluster->cloud;
    struct order order = {0};
    struct strlist names = cloud_machine_names(cloud);
    long *kept = NEW_ARRAY(long, settings->group_count);
    STRLIST_EACH(name, names) {
        const struct machine_group *group = group_of(settings, name);
        if (group && (kept[group - settings->groups] < group->count || group->pattern.maintenance))
            kept[group - settings->groups]++;
        else
            strlist_add(&order.remove, name);
    }
    for (size_t i = 0; i < settings->group_count; i++) {
        const struct machine_group *group = &settings->groups[i];
        for (long number = 1; kept[i] < group->count && !group->pattern.maintenance; number++) {
            if (cloud_machine(cloud, machine_name(group, number)))
                continue;
            strlist_add(&order.create, machine_name(group, number));
            kept[i]++;
        }
    }
    return order;
}

/* A machine that no longer has an entry uses the master's SSH settings. */
static struct host host_for(const struct cloud *cloud, const char *name)
{
    const struct machine_group *group = group_of(cloud->cluster->cloud, name);
    const struct machine *machine = cloud_machine(cloud, name);
    struct host host = group ? group->pattern
                             : (struct host){.is_node = true,
                                             .ssh = cloud->cluster->hosts[0].ssh,
                                             .gpu_count = GPU_COUNT_ANY,
                                             .labels = json_object(),
                                             .taints = json_array()};
    host.name = host.address = name;
    host.ssh.user = cloud_login_user(cloud->cluster, &host);
    host.ssh.absence = machine ? machine->absence : NO_MACHINE_YET;
    if (!machine)
        return host;
    host.address = str_or(machine->public_address, name);
    host.internal_address = machine->private_address;
    host.ssh.fingerprints = machine->fingerprints;
    host.ssh.key_alias = machine->id;
    return host;
}

struct cluster *cloud_cluster(const struct cloud *cloud, struct strlist planned)
{
    struct strlist names = cloud_machine_names(cloud);
    STRLIST_EACH(name, planned)
        if (!cloud_machine(cloud, name))
            strlist_add(&names, name);
    names = sorted(names);

    struct cluster *cluster = NEW(struct cluster);
    *cluster = *cloud->cluster;
    cluster->id = cloud->id;
    cluster->balancer_address = cloud->resources.balancer_address;
    cluster->hosts = NEW_ARRAY(struct host, names.count + 1);
    cluster->hosts[0] = host_for(cloud, cloud->cluster->hosts[0].name);
    cluster->host_count = 1;
    STRLIST_EACH(name, names)
        if (!str_equal(name, cluster->hosts[0].name))
            cluster->hosts[cluster->host_count++] = host_for(cloud, name);
    return cluster;
}

bool cloud_has_key(const struct cloud *cloud)
{
    return cloud->public_key && str_equal(cloud_key_hash(cloud), cloud->resources.key_hash);
}

bool cloud_needs_balancer(const struct cloud *cloud)
{
    return cloud->cluster->exposed_port.balancer_key && !cloud->resources.balancer_address;
}

static void add_change(json_t *changes, const char *action, struct strlist names,
                       const char *summary)
{
    json_push(changes, json_pack("{s:s, s:o, s:s}", "action", action, "names",
                                 json_from_strlist(names), "summary", summary));
}

static void add_creations(const struct cloud *cloud, struct order order, json_t *changes)
{
    const struct cloud_settings *settings = cloud->cluster->cloud;
    for (const struct machine_group *group = settings->groups;
         group < settings->groups + settings->group_count; group++) {
        struct strlist names = {0};
        STRLIST_EACH(name, order.create)
            if (group_of(settings, name) == group)
                strlist_add(&names, name);
        struct machine_kind kind = cloud->provider->kind_of(group);
        const char *gpus =
            kind.accelerator
                ? str_format(" with %d x %s", MAX(group->pattern.gpu_count, 1), kind.accelerator)
                : "";
        if (names.count)
            add_change(changes, "create", names,
                       str_format("create %s: %s%s, %ld GB, from %s", hostlist_fold(names),
                                  kind.type, gpus, kind.disk, kind.image));
    }
}

json_t *cloud_changes(const struct cloud *cloud, struct order order)
{
    json_t *changes = json_array();
    if (order.remove.count)
        add_change(changes, "delete", order.remove,
                   str_format("drain and delete %s", hostlist_fold(order.remove)));
    add_creations(cloud, order, changes);
    if (cloud_needs_balancer(cloud))
        add_change(changes, "balancer", (struct strlist){0}, "create a load balancer for jupyter");
    if (cloud->resources.network_differs || !cloud->resources.machine_count)
        add_change(changes, "network", (struct strlist){0},
                   str_format("open the ports %s to %s, and to nobody else",
                              strlist_join(cloud_open_ports(cloud->cluster), ", "),
                              strlist_join(cloud->cluster->cloud->allow_from, ", ")));
    return changes;
}

const char *cloud_place(const struct cloud *cloud)
{
    return str_format("%s %s", cloud->provider->name, cloud->cluster->cloud->zone);
}
