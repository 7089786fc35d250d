/*
 * The stack's template. A machine that exists keeps its definition unchanged, whatever the
 * inventory says now: ROS would wipe its disk to apply a new image.
 */
#include "format/template.h"
#include "base/defaults.h"
#include "cloud/aliyun/aliyun.h"
#include "inventory/names.h"

/* Where a load balancer's health checks come from. */
#define HEALTH_CHECKS "100.64.0.0/10"

/* All else stays as it was created. */
static const char *const updatable[] = {"SecurityGroup", "Balancer", "Backends", "Sources",
                                        "Listener"};

struct machine_kind aliyun_kind_of(const struct machine_group *group)
{
    const struct machine_kind *kind = &group->kind;
    return (struct machine_kind){
        .type =
            str_or(kind->type, group->pattern.is_master ? ALIYUN_MASTER_TYPE : ALIYUN_NODE_TYPE),
        .image = str_or(kind->image, ALIYUN_IMAGE),
        .disk_type = str_or(kind->disk_type, ALIYUN_DISK_TYPE),
        .disk = kind->disk ? kind->disk : MACHINE_DISK_GB,
    };
}

/* Resources' names have only letters and digits, and machines' names no capitals. */
static const char *resource_of(const char *machine)
{
    return strlist_join(str_split(machine, '-'), "X");
}

const char *ros_machine_of(const char *resource)
{
    const char *name = strlist_join(str_split(str_or(resource, ""), 'X'), "-");
    return is_dns_label(name) ? name : NULL;
}

static json_t *fill(const char *name, const json_t *values)
{
    return json_array_get(template_objects(name, values), 0);
}

static json_t *rule(const char *protocol, const char *port, const char *source)
{
    return json_pack("{s:s, s:s, s:s, s:s}", "IpProtocol", protocol, "PortRange",
                     str_format("%s/%s", port, port), "SourceCidrIp", source, "NicType",
                     "intranet");
}

static json_t *network(const struct cloud *cloud)
{
    const struct cluster *cluster = cloud->cluster;
    const struct cloud_settings *settings = cluster->cloud;
    const struct aliyun *aliyun = cloud->state;
    const char *subnet = str_or(json_text(aliyun->existing, "VSwitch.Properties.CidrBlock"),
                                str_or(settings->subnet, ALIYUN_SUBNET));
    bool has_balancer = cluster->exposed_port.balancer_key;

    json_t *rules = json_pack("[o]", rule("all", "-1", subnet)), *sources = json_array();
    struct strlist ports = cloud_open_ports(cluster);
    STRLIST_EACH(source, settings->allow_from) {
        json_push(sources, json_pack("{s:s}", "Entry", source));
        STRLIST_EACH(port, ports)
            json_push(rules, rule("tcp", port, source));
    }
    if (has_balancer)
        json_push(rules, rule("tcp", ports.items[ports.count - 1], HEALTH_CHECKS));

    json_t *values = json_pack("{s:s, s:s, s:s, s:s?, s:o, s:o, s:s}", "name",
                               str_format("gkube-%s", cloud->id), "subnet", subnet, "zone",
                               settings->zone, "public_key", cloud->public_key, "rules", rules,
                               "sources", sources, "master", resource_of(cluster->hosts[0].name));
    json_t *resources = fill("cloud/ros-network.yaml", values);
    if (has_balancer) {
        json_set(values, "node_port", json_integer(cluster->exposed_port.number));
        json_object_update(resources, fill("cloud/ros-balancer.yaml", values));
    }
    return resources;
}

static json_t *machine(const struct cloud *cloud, const char *name)
{
    const struct cloud_settings *settings = cloud->cluster->cloud;
    struct machine_kind kind = aliyun_kind_of(group_of(settings, name));
    json_t *tags = cloud_tags(cloud), *pairs = json_array();
    struct strlist keys = json_keys(tags);
    STRLIST_EACH(key, keys)
        json_push(pairs, json_pack("{s:s, s:s}", "Key", key, "Value", json_member(tags, key)));
    return fill("cloud/ros-machine.yaml",
                json_pack("{s:s, s:s, s:s, s:s, s:s, s:I, s:s, s:o}", "host", name, "name",
                          str_format("%s-%s", cloud->cluster->name, name), "type", kind.type,
                          "image", kind.image, "disk_type", kind.disk_type, "disk",
                          (json_int_t)kind.disk, "zone", settings->zone, "tags", pairs));
}

static json_t *attribute(const char *resource, const char *name)
{
    return json_pack("{s:[s, s]}", "Fn::GetAtt", resource, name);
}

/* One output holds all machines, since a stack may have only so many. */
static json_t *template_of(json_t *resources)
{
    json_t *addresses = json_object();
    struct strlist names = json_keys(resources);
    STRLIST_EACH(name, names)
        if (ros_machine_of(name))
            json_set_member(addresses, name,
                            json_pack("{s:o, s:o}", "Public", attribute(name, "PublicIp"),
                                      "Private", attribute(name, "PrivateIp")));
    json_t *template =
        json_pack("{s:s, s:s, s:o}", "ROSTemplateFormatVersion", "2015-09-01", "Description",
                  "A Kubernetes cluster. Change it only with gkube.", "Resources", resources);
    json_set(template, "Outputs.Addresses.Value", addresses);
    if (json_at(resources, "Balancer"))
        json_set(template, "Outputs.Balancer.Value", attribute("Balancer", "IpAddress"));
    return template;
}

static json_t *existing(const struct cloud *cloud)
{
    json_t *resources = ((const struct aliyun *)cloud->state)->existing;
    return resources ? json_copy(resources) : json_object();
}

json_t *ros_template(const struct cloud *cloud, struct order order, bool keeps_all)
{
    json_t *resources = network(cloud), *kept = existing(cloud);
    for (size_t i = 0; i < LENGTH(updatable) && !keeps_all; i++)
        json_object_del(kept, updatable[i]);
    json_object_update(resources, kept);
    STRLIST_EACH(name, order.create)
        json_set_member(resources, resource_of(name), machine(cloud, name));
    for (size_t i = 0; i < order.remove.count && !keeps_all; i++)
        json_object_del(resources, resource_of(order.remove.items[i]));
    return template_of(resources);
}

static bool differs(const json_t *wanted, const json_t *kept, const char *name)
{
    json_t *a = json_object_get(wanted, name), *b = json_object_get(kept, name);
    return (a || b) && !json_equal(a, b);
}

bool ros_network_differs(const struct cloud *cloud)
{
    const json_t *wanted = network(cloud), *kept = existing(cloud);
    for (size_t i = 0; i < LENGTH(updatable); i++)
        if (differs(wanted, kept, updatable[i]))
            return true;
    return false;
}

json_t *ros_template_without_listener(const struct cloud *cloud)
{
    json_t *wanted = network(cloud), *kept = existing(cloud);
    if (!json_at(wanted, "Listener") || !json_at(kept, "Sources") ||
        !(differs(wanted, kept, "Listener") || differs(wanted, kept, "Sources")))
        return NULL;
    json_object_del(kept, "Listener");
    json_object_del(kept, "Sources");
    return template_of(kept);
}
