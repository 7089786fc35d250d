/* The instances and firewall rules that gkube asks for. */
#include "base/defaults.h"
#include "cloud/gce/gce.h"
#include "format/template.h"

/* Both take precedence over the default network's own rules, one of which opens SSH to everyone. */
enum {
    ALLOW_PRIORITY = 900,
    DENY_PRIORITY = 901
};

static bool is_of_series(const char *type, const char *series)
{
    return strlist_has(str_words(series), str_split(type, '-').items[0]);
}

struct machine_kind gce_kind_of(const struct machine_group *group)
{
    struct machine_kind kind = group->kind;
    if (!kind.type && !group->pattern.is_master && group->pattern.gpu_count != 0)
        kind.accelerator = str_or(kind.accelerator, GCE_ACCELERATOR);
    kind.type = str_or(kind.type, kind.accelerator ? GCE_NODE_TYPE : GCE_MASTER_TYPE);
    kind.image = str_or(kind.image, GCE_IMAGE);
    kind.disk = kind.disk ? kind.disk : MACHINE_DISK_GB;
    /* These would get spinning disks, and newer series take only their own default. */
    if (is_of_series(kind.type, "n1 n2 n2d e2 a2 g2"))
        kind.disk_type = str_or(kind.disk_type, GCE_DISK_TYPE);
    return kind;
}

const char *gce_name(const struct cluster *cluster, const char *suffix)
{
    return str_format("%s-%s", cluster->name, suffix);
}

static const char *network_tag(const struct cloud *cloud)
{
    return str_format("gkube-%s", cloud->id);
}

static const char *network_of(const struct cloud_settings *settings)
{
    const char *name = str_or(settings->network, "default");
    return strchr(name, '/') ? name : str_format("global/networks/%s", name);
}

static const char *subnet_of(const struct cloud_settings *settings)
{
    if (!settings->subnet || strchr(settings->subnet, '/'))
        return settings->subnet;
    return str_format("regions/%.*s/subnetworks/%s", (int)strlen(settings->zone) - 2,
                      settings->zone, settings->subnet);
}

static const char *in_zone(const struct cloud *cloud, const char *kind, const char *name)
{
    return name ? str_format("projects/%s%s/%s", ((struct gce *)cloud->state)->project,
                             gce_zonal(cloud, kind), name)
                : NULL;
}

json_t *gce_instance(const struct cloud *cloud, const char *machine)
{
    const struct cloud_settings *settings = cloud->cluster->cloud;
    const struct machine_group *group = group_of(settings, machine);
    struct machine_kind kind = gce_kind_of(group);
    json_t *values = json_object();
    json_put(values, "name", gce_name(cloud->cluster, machine));
    json_put(values, "type", in_zone(cloud, "machineTypes", kind.type));
    json_set(values, "accelerators",
             !kind.accelerator ? json_null()
                               : json_pack("[{s:s, s:i}]", "acceleratorType",
                                           in_zone(cloud, "acceleratorTypes", kind.accelerator),
                                           "acceleratorCount", MAX(group->pattern.gpu_count, 1)));
    /* A machine with GPUs cannot be live-migrated. */
    bool has_gpus = kind.accelerator || is_of_series(kind.type, "g2 g4 a2 a3 a4 a4x");
    json_put(values, "maintenance", has_gpus ? "TERMINATE" : "MIGRATE");
    json_put(values, "image", kind.image);
    json_put(values, "disk", str_format("%ld", kind.disk));
    json_put(values, "disk_type", in_zone(cloud, "diskTypes", kind.disk_type));
    json_put(values, "network", network_of(settings));
    json_put(values, "subnet", subnet_of(settings));
    json_put(values, "tag", network_tag(cloud));
    json_set(values, "labels", cloud_tags(cloud));
    json_put(values, "labels." TAG_HOST, machine);
    json_put(values, "ssh_key",
             str_format("%s:%s gkube", cloud_login_user(cloud->cluster, &group->pattern),
                        cloud->public_key));
    return json_array_get(template_objects("cloud/gce-instance.yaml", values), 0);
}

static json_t *rule(const struct cloud *cloud, const char *suffix, int priority)
{
    json_t *tags = cloud_tags(cloud);
    json_put(tags, TAG_ZONE, cloud->cluster->cloud->zone);
    return json_pack("{s:s, s:s, s:s, s:s, s:i, s:[s], s:b}", "name",
                     gce_name(cloud->cluster, suffix), "description", json_compact(tags), "network",
                     network_of(cloud->cluster->cloud), "direction", "INGRESS", "priority",
                     priority, "targetTags", network_tag(cloud), "disabled", false);
}

json_t *gce_rules(const struct cloud *cloud)
{
    json_t *ports = json_pack("[{s:s, s:o}]", "IPProtocol", "tcp", "ports",
                              json_from_strlist(cloud_open_ports(cloud->cluster)));
    json_t *closed = rule(cloud, "gkube-closed", DENY_PRIORITY);
    json_set(closed, "denied", ports);
    json_set(closed, "sourceRanges", json_pack("[s]", WHOLE_INTERNET));
    json_t *open = rule(cloud, "gkube-open", ALLOW_PRIORITY);
    json_set(open, "allowed", ports);
    json_set(open, "sourceRanges", json_from_strlist(cloud->cluster->cloud->allow_from));
    json_t *inside = rule(cloud, "gkube-inside", ALLOW_PRIORITY);
    json_set(inside, "allowed", json_pack("[{s:s}]", "IPProtocol", "all"));
    json_set(inside, "sourceTags", json_pack("[s]", network_tag(cloud)));
    return json_pack("[o, o, o]", closed, open, inside);
}

json_t *gce_rule_tags(const json_t *rule)
{
    return json_loads(str_or(json_text(rule, "description"), ""), 0, NULL);
}
