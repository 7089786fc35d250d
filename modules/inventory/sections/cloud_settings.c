#include "inventory/sections/cloud_settings.h"

#include "inventory/draft.h"
#include "inventory/hosts/settings.h"
#include "inventory/names.h"

enum {
    MOST_SOURCES = 50, /* what a load balancer's list can hold */
    LONGEST_NAME = 200,
};

/* These go into URL paths. */
static int read_name(const struct field *field, void *target)
{
    const char *key = field->key->text, *name = field_text(field);
    const char *extra = str_equal(key, "image")                                  ? "/:"
                        : str_equal(key, "network") || str_equal(key, "subnet")  ? "/"
                        : str_equal(key, "project") || str_equal(key, "profile") ? ":"
                                                                                 : "";
    *(const char **)target = name;
    if (made_of(name, str_format(ALPHANUMERIC "-_.%s", extra)) && strchr(ALPHANUMERIC, *name) &&
        strlen(name) <= LONGEST_NAME && !str_contains(name, ".."))
        return 0;
    return reject_value(field, "a name", "copy it as the cloud's own tools print it");
}

int read_machine_kind(const struct field *field, void *kind)
{
    static const struct key keys[] = {
        {"type", .read = read_name, INTO(machine_kind, type)},
        {"accelerator", .read = read_name, INTO(machine_kind, accelerator)},
        {"image", .read = read_name, INTO(machine_kind, image)},
        {"disk", .type = KEY_NUMBER, INTO(machine_kind, disk), .min = 40, .max = 2048},
        {"disk_type", .read = read_name, INTO(machine_kind, disk_type)},
        {0},
    };
    return field_by_key(field, keys, kind);
}

static int read_source(const struct field *field, void *target)
{
    struct strlist *sources = target;
    const char *text = field_text(field);
    const char *cidr = strchr(text, '/') ? text : str_format("%s/32", text);
    struct subnet subnet;
    if (!str_equal(cidr, WHOLE_INTERNET) &&
        (!subnet_parse(cidr, &subnet) || subnet.address & ~subnet.mask))
        return reject_value(field, "an IPv4 address or subnet",
                            "write your public address, or its subnet as in 203.0.113.0/24");
    if (sources->count == MOST_SOURCES)
        return reject(field, "join them into wider subnets", "%s has more than %d entries",
                      field->name, MOST_SOURCES);
    strlist_add_once(sources, cidr);
    return 0;
}

static int read_timeout(const struct field *field, void *target)
{
    millis *timeout = target;
    if (duration_parse(field_text(field), timeout) && *timeout >= MINUTES(10) &&
        *timeout <= MINUTES(1440))
        return 0;
    return reject_value(field, "a duration from 10m to 24h", "write it with its unit, as in 45m");
}

int read_cloud(const struct field *field, void *draft)
{
    static const struct key keys[] = {
        {"provider", .type = KEY_CHOICE, INTO(cloud_settings, provider), .choices = "aliyun gce"},
        {"region", .read = read_name, INTO(cloud_settings, region)},
        {"zone", .read = read_name, INTO(cloud_settings, zone)},
        {"project", .read = read_name, INTO(cloud_settings, project)},
        {"profile", .read = read_name, INTO(cloud_settings, profile)},
        {"allow_from", .read = read_source, KEY_LIST, INTO(cloud_settings, allow_from)},
        {"network", .read = read_name, INTO(cloud_settings, network)},
        {"subnet", .read = read_name, INTO(cloud_settings, subnet)},
        {"image", .read = read_machine_kind, INTO(cloud_settings, kind)},
        {"disk", .read = read_machine_kind, INTO(cloud_settings, kind)},
        {"disk_type", .read = read_machine_kind, INTO(cloud_settings, kind)},
        {"timeout", .read = read_timeout, INTO(cloud_settings, timeout)},
        {"rollback", .type = KEY_BOOLEAN, INTO(cloud_settings, rollback)},
        {0},
    };
    struct cloud_settings *cloud = NEW(struct cloud_settings);
    *cloud = (struct cloud_settings){.timeout = MINUTES(60), .rollback = true};
    if (field_map(field, keys, cloud))
        return -1;
    if (!cloud->provider || !cloud->zone)
        return reject_key(field, "for example, write {provider: gce, zone: us-central1-a, ...}",
                          "cloud needs a %s", cloud->provider ? "zone" : "provider");
    if (!cloud->allow_from.count)
        return reject_key(field, "list your public address, as in `allow_from: [203.0.113.7]`",
                          "cloud needs allow_from: who may reach SSH and the API server");

    struct cluster *cluster = ((struct draft *)draft)->cluster;
    cluster->cloud = cloud;
    if (strlist_has(cloud->allow_from, WHOLE_INTERNET))
        strlist_add(&cluster->warnings, "cloud.allow_from opens the cluster to the whole internet");
    return 0;
}

const char *group_default_name(bool is_master)
{
    return is_master ? "master" : "node";
}

const char *machine_name(const struct machine_group *group, long number)
{
    return str_format("%s-%ld", group->name, number);
}

const struct machine_group *group_of(const struct cloud_settings *cloud, const char *machine)
{
    const char *dash = strrchr(machine, '-');
    long found;
    if (!dash || !str_to_long(dash + 1, &found))
        return NULL;
    for (size_t i = 0; i < cloud->group_count; i++)
        if (str_equal(machine_name(&cloud->groups[i], found), machine))
            return &cloud->groups[i];
    return NULL;
}

static int add_group(struct draft *draft, struct machine_group group)
{
    struct cloud_settings *cloud = draft->cluster->cloud;
    if (group_of(cloud, machine_name(&group, 1)))
        return reject(&group.field, "give this entry a `name` of its own",
                      "the machines of another entry are called %s too", group.name);
    group.kind.image = str_or(group.kind.image, cloud->kind.image);
    group.kind.disk_type = str_or(group.kind.disk_type, cloud->kind.disk_type);
    group.kind.disk = group.kind.disk ? group.kind.disk : cloud->kind.disk;

    /* The master may also be listed under `nodes`, with more settings. */
    if (group.pattern.is_master)
        group.pattern = draft->cluster->hosts[0];
    else
        settings_apply(draft->settings, group.settings, &draft->shared, &group.pattern);
    const struct ssh_settings *ssh = &group.pattern.ssh;
    if (ssh->is_local || ssh->fingerprints.count || (ssh->port && ssh->port != USUAL_SSH_PORT))
        return reject(&group.field, "leave them out",
                      "ssh.port, ssh.fingerprint and ssh.connection do not apply to new machines");
    APPEND(cloud->groups, cloud->group_count) = group;
    return 0;
}

int resolve_groups(const struct field *root, struct draft *draft)
{
    struct cloud_settings *cloud = draft->cluster->cloud;
    if (!cloud)
        return !draft->group_count ? 0
                                   : reject(&draft->groups[0].field,
                                            "add a `cloud` section, or list the hosts' addresses",
                                            "`count` asks for machines, and there is no cloud");
    cloud->root = *root;
    if (draft->master_count > 1)
        return reject(&draft->masters[1].field, "write `masters: [{count: 1}]`",
                      "gkube cannot create more than one master in a cloud");
    for (int masters = 1; masters >= 0; masters--)
        for (size_t i = 0; i < draft->group_count; i++)
            if (draft->groups[i].pattern.is_master == masters && add_group(draft, draft->groups[i]))
                return -1;

    for (size_t i = 0; i < draft->master_count + draft->node_count; i++) {
        const struct listed_host *host =
            i < draft->master_count ? &draft->masters[i] : &draft->nodes[i - draft->master_count];
        bool names_the_master =
            !host->is_master && !host->name && str_equal(host->address, draft->masters[0].name);
        if (!host->is_counted && !names_the_master)
            return reject(&host->field, "write {count: N} in its place",
                          "a cluster in a cloud has only machines that gkube creates");
    }
    for (size_t i = 0; i < draft->cluster->host_count; i++)
        draft->cluster->hosts[i].ssh.absence = NO_MACHINE_YET;
    return 0;
}

static json_t *describe_group(const struct machine_group *group)
{
    const struct machine_kind *kind = &group->kind;
    return json_pack(
        "{s:s, s:s, s:I, s:s?, s:s?, s:s?, s:o, s:s?}", "name", group->name, "role",
        group_default_name(group->pattern.is_master), "count", (json_int_t)group->count, "type",
        kind->type, "accelerator", kind->accelerator, "image", kind->image, "disk",
        kind->disk ? json_integer(kind->disk) : json_null(), "disk_type", kind->disk_type);
}

json_t *cloud_describe(const struct cloud_settings *cloud)
{
    if (!cloud)
        return json_null();
    json_t *groups = json_array(), *out = json_object();
    for (size_t i = 0; i < cloud->group_count; i++)
        json_push(groups, describe_group(&cloud->groups[i]));
    json_put(out, "provider", cloud->provider);
    json_put(out, "region", cloud->region);
    json_put(out, "zone", cloud->zone);
    json_put(out, "project", cloud->project);
    json_put(out, "profile", cloud->profile);
    json_put(out, "network", cloud->network);
    json_put(out, "subnet", cloud->subnet);
    json_set(out, "allow_from", json_from_strlist(cloud->allow_from));
    json_set(out, "timeout_ms", json_integer(cloud->timeout));
    json_set(out, "rollback", json_boolean(cloud->rollback));
    json_set(out, "groups", groups);
    return out;
}
