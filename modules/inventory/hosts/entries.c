/* The entries under `masters` and `nodes`, each of which describes one or more hosts. */
#include "inventory/draft.h"

#include "format/hostlist.h"
#include "inventory/hosts/settings.h"
#include "inventory/names.h"
#include "inventory/starter.h"

#define ADDRESS_HINT "write an IP address or a host name, as in ubuntu@192.0.2.10:22"

struct entry {
    json_t *settings;
    const char *name;
    struct field address, hosts; /* `value` is NULL when they are not set */
    struct draft *draft;
    bool is_master;
    struct field count, kind_key; /* likewise */
    struct machine_kind kind;
};

enum {
    LONGEST_GROUP_NAME = 20
};

static int add_host(const struct field *field, const struct entry *entry, const char *address,
                    json_t *settings)
{
    struct draft *draft = entry->draft;
    struct listed_host host = {settings,
                               entry->name,
                               address,
                               entry->is_master,
                               !entry->is_master,
                               *field,
                               entry->count.value != NULL};
    if (MAX(draft->master_count, draft->node_count) > HOSTLIST_LIMIT)
        return reject(field, "split it into several clusters",
                      "the inventory has more than %d hosts", HOSTLIST_LIMIT);
    if (entry->is_master)
        APPEND(draft->masters, draft->master_count) = host;
    else
        APPEND(draft->nodes, draft->node_count) = host;
    return 0;
}

static json_t *settings_with(const struct entry *entry, struct endpoint endpoint)
{
    json_t *settings = entry->settings;
    if (entry->hosts.value && (endpoint.user || endpoint.port))
        settings = json_copy(settings);
    if (endpoint.user)
        json_set_member(settings, "ssh.user", json_string(endpoint.user));
    if (endpoint.port)
        json_set_member(settings, "ssh.port", json_integer(endpoint.port));
    return settings;
}

/* Adds the hosts of [user@]host[:port], where the host may be a range. */
static int read_pattern(const struct field *field, void *target)
{
    const struct entry *entry = target;
    if (field->value->kind != YAML_SCALAR)
        return reject(field, "put quotes around an address that begins with '['",
                      "expected an address, not %s", field_shown(field));
    if (starter_refuse_placeholder(field))
        return -1;

    struct endpoint endpoint;
    const char *fault = endpoint_parse(field_text(field), &endpoint);
    if (fault)
        return reject(field, ADDRESS_HINT, "in %s, %s", field_shown(field), fault);
    struct strlist addresses = {0};
    if (hostlist_expand(endpoint.host, &addresses, field->err))
        return reject(field, field->err->hint, "%s", field->err->message);
    if (entry->address.value && addresses.count > 1)
        return reject_value(field, "one address", "put a range under `hosts`");

    json_t *settings = settings_with(entry, endpoint);
    STRLIST_EACH(written, addresses) {
        const char *address = address_normalize(written);
        if (!address)
            return reject(field, ADDRESS_HINT, "\"%.120s\" is not a valid address", written);
        if (add_host(field, entry, address, settings))
            return -1;
    }
    return 0;
}

static int read_name(const struct field *field, void *target)
{
    struct entry *entry = target;
    entry->name = str_lower(field_text(field));
    if (is_node_name(entry->name))
        return 0;
    return reject_value(field, "a valid Node name",
                        strchr(entry->name, '[')
                            ? "put a range under `hosts`"
                            : "use at most 63 letters, digits, '-' and '.', with a letter or "
                              "digit at each end");
}

static int read_kind(const struct field *field, void *target)
{
    struct entry *entry = target;
    entry->kind_key = *field;
    return read_machine_kind(field, &entry->kind);
}

/* A setting that is also valid at the top level, and that many entries may get from one alias. */
static int read_setting(const struct field *field, void *target)
{
    struct entry *entry = target;
    return settings_read_shared(field, top_keys, entry->settings, &entry->draft->shared);
}

const struct key entry_keys[] = {
    {"name", .read = read_name},
    {"address", .type = KEY_FIELD, INTO(entry, address)},
    {"hosts", .type = KEY_FIELD, INTO(entry, hosts)},
    {"internal_address", .type = KEY_TEXT, .setting = "internal_address", .is_valid = is_ipv4,
     .expected = "an IPv4 address",
     .hint = "write the address at which the other hosts reach this one"},
    {"maintenance", .type = KEY_BOOLEAN, .setting = "maintenance"},
    {"ssh", .read = read_setting},
    {"gpu", .read = read_setting},
    {"driver", .read = read_setting},
    {"toolkit", .read = read_setting},
    {"labels", .read = read_setting},
    {"taints", .read = read_setting},
    {"data_dir", .read = read_setting},
    {"rdma", .read = read_setting},
    {"count", .type = KEY_FIELD, INTO(entry, count)},
    {"type", .read = read_kind},
    {"accelerator", .read = read_kind},
    {"image", .read = read_kind},
    {"disk", .read = read_kind},
    {"disk_type", .read = read_kind},
    {0},
};

static int read_group(const struct field *field, struct entry entry)
{
    struct machine_group group = {
        .name = str_or(entry.name, group_default_name(entry.is_master)),
        .kind = entry.kind,
        .pattern = {.is_master = entry.is_master, .is_node = !entry.is_master},
        .field = *field,
        .settings = entry.settings,
    };
    if (entry.address.value || entry.hosts.value || json_member(entry.settings, "internal_address"))
        return reject_key(&entry.count, "the cloud gives each machine its addresses",
                          "`count` cannot be combined with address, hosts or internal_address");
    if (!is_dns_label(group.name) || !strchr(LOWER_CASE, *group.name) ||
        strlen(group.name) > LONGEST_GROUP_NAME)
        return reject(field, "use at most 20 letters, digits and '-', with a letter first",
                      "machine names cannot begin with %s", group.name);
    if (field_number(&entry.count, entry.is_master, LARGEST_GROUP, &group.count))
        return -1;
    for (long number = 1; number <= group.count; number++) {
        entry.name = machine_name(&group, number);
        if (add_host(field, &entry, NULL, entry.settings))
            return -1;
    }
    APPEND(entry.draft->groups, entry.draft->group_count) = group;
    return 0;
}

static int read_entry(const struct field *field, void *list)
{
    struct entry entry = *(const struct entry *)list;
    entry.settings = json_object();
    if (field->value->kind != YAML_MAP)
        return read_pattern(field, &entry);
    if (settings_check_size(field) || field_map(field, entry_keys, &entry))
        return -1;

    if (entry.count.value)
        return read_group(field, entry);
    if (entry.kind_key.value)
        return reject_key(&entry.kind_key, "add `count`, or leave the key out",
                          "%s is for machines that a cloud creates", entry.kind_key.name);

    bool single = entry.name || entry.address.value;
    if (entry.hosts.value && (single || json_object_get(entry.settings, "internal_address")))
        return reject_key(&entry.hosts, "give that host an entry of its own",
                          "`hosts` cannot be combined with name, address or internal_address");
    if (entry.hosts.value)
        return field_list(&entry.hosts, read_pattern, &entry);
    if (entry.address.value)
        return read_pattern(&entry.address, &entry);
    if (entry.name)
        return add_host(field, &entry, NULL, entry.settings);
    return reject(field, "add `address`, `name` or `hosts`; only an entry's first key has a dash",
                  "this entry names no host");
}

int read_masters(const struct field *field, void *draft)
{
    return field_list(field, read_entry, &(struct entry){.draft = draft, .is_master = true});
}

int read_nodes(const struct field *field, void *draft)
{
    return field_list(field, read_entry, &(struct entry){.draft = draft});
}
