/* Ansible's YAML format: groups with `hosts`, `children` and `vars`. */
#include "inventory/ansible/model.h"

static bool is_group(const struct yaml_item *item)
{
    const struct yaml_value *hosts = yaml_at(item->value, "hosts");
    return str_equal(item->key->text, "all") || group_name_role(item->key->text) ||
           (hosts && hosts->kind == YAML_MAP) || yaml_at(item->value, "children");
}

/* A group may be called `masters`, but it is a map then; so may a native inventory's one master. */
bool looks_like_groups(const struct yaml_value *root)
{
    const struct yaml_value *masters = yaml_at(root, "masters");
    if (root->kind != YAML_MAP ||
        (masters && !yaml_at(masters, "hosts") && !yaml_at(masters, "children")))
        return false;
    for (size_t i = 0; i < root->count; i++)
        if (!str_starts(root->items[i].key->text, "x-") && is_group(&root->items[i]))
            return true;
    return false;
}

static int expect_map(struct ansible *ansible, const struct yaml_item *item, const char *hint)
{
    if (item->value->kind == YAML_MAP || yaml_tree_is_empty(item->value))
        return 0;
    return refuse(ansible, item->value, hint, "%.120s must be a map", item->key->text);
}

static int read_host(struct ansible *ansible, struct group *group, const struct yaml_item *host)
{
    if (expect_map(ansible, host, "write its variables under it, as `ansible_host: 192.0.2.10`"))
        return -1;
    json_t *layer = json_object();
    for (size_t i = 0; i < host->value->count; i++) {
        const struct yaml_item *item = &host->value->items[i];
        if (ansible_check_memory(ansible, item->key) ||
            layer_set(ansible, layer, (struct variable){.key = item->key, .written = item->value}))
            return -1;
    }
    return hosts_add(ansible, group, host->key, layer);
}

static int read_variable(struct ansible *ansible, struct group *group, const struct yaml_item *item)
{
    if (ansible_check_memory(ansible, item->key))
        return -1;
    return group_set(ansible, group, (struct variable){.key = item->key, .written = item->value});
}

static int read_group(struct ansible *ansible, struct group *parent, const struct yaml_item *item);

static int read_section(struct ansible *ansible, struct group *group, const struct yaml_item *item)
{
    const char *name = item->key->text;
    int (*read)(struct ansible *, struct group *, const struct yaml_item *) =
        str_equal(name, "hosts")      ? read_host
        : str_equal(name, "children") ? read_group
        : str_equal(name, "vars")     ? read_variable
                                      : NULL;
    if (!read) {
        ansible_warn(ansible, item->key,
                     "\"%.120s\" in the group %.120s is skipped, as Ansible skips it: a group has "
                     "only hosts, children and vars",
                     name, group->name);
        return check_characters(ansible, item->key, name);
    }

    /* A single name is short for a map with one key. */
    const struct yaml_value *value = item->value;
    if (value->text && read != read_variable && !yaml_tree_is_empty(value)) {
        if (strpbrk(value->text, " \n"))
            return refuse(ansible, value, "end each name with a colon", "%s must be a map", name);
        return read(ansible, group,
                    &(struct yaml_item){.key = value, .value = yaml_new_plain(value, "")});
    }
    if (expect_map(ansible, item, "end each name with a colon, and put no dash before it"))
        return -1;
    for (size_t i = 0; i < value->count; i++)
        if ((read != read_variable && check_duplicate(ansible, value->items[i].key)) ||
            read(ansible, group, &value->items[i]))
            return -1;
    return 0;
}

static int read_group(struct ansible *ansible, struct group *parent, const struct yaml_item *item)
{
    if (ansible_check_memory(ansible, item->key))
        return -1;
    struct group *group = group_named(ansible, item->key->text, item->key);
    group->is_declared = true;
    if (parent)
        APPEND(group->parents, group->parent_count) = parent;

    /* Ansible skips other values, so they serve as a place for anchors. */
    if (item->value->kind != YAML_MAP && !group_name_role(group->name) && !parent)
        return 0;
    if (expect_map(ansible, item, "put `hosts:` under it, and the hosts under that"))
        return -1;
    for (size_t i = 0; i < item->value->count; i++) {
        const struct yaml_item *section = &item->value->items[i];
        if (check_duplicate(ansible, section->key) || read_section(ansible, group, section))
            return -1;
    }
    return ansible->has_failed ? -1 : 0;
}

int read_yaml(struct ansible *ansible, const struct yaml_value *root)
{
    for (size_t i = 0; i < root->count; i++) {
        const struct yaml_item *item = &root->items[i];
        bool holds_anchors = str_starts(item->key->text, "x-") && !is_group(item);
        if (!holds_anchors &&
            (check_duplicate(ansible, item->key) || read_group(ansible, NULL, item)))
            return -1;
    }
    return 0;
}
