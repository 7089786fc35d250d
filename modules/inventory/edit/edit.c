#include "inventory/edit.h"

#include "format/hostlist.h"
#include "format/yaml.h"
#include "format/yaml/edit.h"
#include "inventory/draft.h"
#include "inventory/inventory.h"
#include "inventory/names.h"
#include "inventory/source.h"

struct edit {
    const char *original;
    struct yaml_editor editor; /* without a byte order mark */
    struct field root;
    const struct cluster *before;
    const char *by_hand; /* the change in words, for the hint if it fails */
};

/* The difference that an edit may make. */
struct change {
    const struct host *added; /* as edit_try() resolves them, without inherited settings */
    size_t added_count;
    const struct host *removed; /* one of `before` */
    const char *plugin_version;
    const char *group; /* of machines, whose `count` is set */
    long count;
};

static size_t bom_length(const char *text)
{
    return (size_t)(source_skip_bom(text) - text);
}

static const char *missing_line_end(const char *text)
{
    return str_ends(text, "\n") ? "" : str_contains(text, "\r\n") ? "\r\n" : "\n";
}

static int edit_open(struct edit *edit, const char *text, const char *path, struct error *err)
{
    *edit = (struct edit){.original = text};
    if (source_is_utf16(text)) {
        error_set(err, ERROR_INVENTORY, "cannot edit %s: it is in UTF-16", path);
        return fail_hint(err, "save it as UTF-8, or edit it by hand");
    }
    edit->before = inventory_parse(text, path, err);
    edit->editor.text = str_format("%s%s", text + bom_length(text), missing_line_end(text));
    if (!edit->before || source_parse(edit->editor.text, path, &edit->root, err))
        return -1;
    edit->editor.root = edit->root.value;
    return 0;
}

const struct cluster *edit_try(const char *key, json_t *value, struct error *err)
{
    json_t *tree = json_pack("{s:s, s:O}", "masters", "master.invalid", key, value);
    struct error fault = {0};
    const struct cluster *cluster = inventory_parse(yaml_write(tree), "", &fault);
    if (cluster)
        return cluster;

    const char *cause = fault.message + strspn(fault.message, ":0123456789") + 1;
    const char *repeat = strstr(cause, " is already used on line");
    if (repeat)
        cause = str_format("%.*s is given twice", (int)(repeat - cause), cause);
    error_set(err, ERROR_USAGE, "%s", cause);
    error_set_hint(err, "%s", fault.hint);
    return NULL;
}

static bool has_nodes(const struct cluster *cluster)
{
    return !cluster->hosts[cluster->host_count - 1].is_master;
}

static bool same_host(const struct host *a, const struct host *b)
{
    SCRATCH(scratch);
    return json_equal(inventory_describe_host(a), inventory_describe_host(b)) &&
           ssh_settings_equal(&a->ssh, &b->ssh);
}

/* The rest of a new host's settings are inherited. */
static bool is_as_asked(const struct host *host, const struct host *asked)
{
    json_t *labels = json_copy(host->labels);
    json_object_update(labels, asked->labels);
    return str_equal(host->name, asked->name) && str_equal(host->address, asked->address) &&
           !host->is_master && json_equal(labels, host->labels) &&
           (!asked->ssh.user || str_equal(host->ssh.user, asked->ssh.user)) &&
           (!asked->ssh.port || host->ssh.port == asked->ssh.port);
}

static bool hosts_match(const struct cluster *before, const struct cluster *after,
                        struct change change)
{
    if (after->host_count + !!change.removed != before->host_count + change.added_count)
        return false;
    /* Masters run workloads while there are no nodes. */
    bool first = !has_nodes(before) && has_nodes(after);
    bool last = has_nodes(before) && !has_nodes(after);

    const struct host *next = after->hosts;
    for (size_t i = 0; i < before->host_count; i++) {
        struct host expected = before->hosts[i];
        if (&before->hosts[i] == change.removed)
            continue;
        if (expected.is_master && ((first && expected.is_node) || (last && !expected.is_node)))
            expected.is_node = next->is_node;
        if (!same_host(&expected, next++))
            return false;
    }
    for (size_t i = 0; i < change.added_count; i++)
        if (!is_as_asked(next++, &change.added[i]))
            return false;
    return true;
}

static json_t *settings_of(struct cluster cluster, struct change change)
{
    cluster.host_count = 0;
    cluster.plugin.version = str_or(change.plugin_version, cluster.plugin.version);
    json_t *settings = inventory_describe(&cluster);
    if (change.group)
        json_set_member(json_find(json_at(settings, "cloud.groups"), "name", change.group), "count",
                        json_integer(change.count));
    return settings;
}

static const char *as_in_file(const char *original, const char *edited)
{
    size_t length = strlen(edited);
    if (*missing_line_end(original))
        length -= str_ends(edited, "\r\n") ? 2 : str_ends(edited, "\n");
    return str_format("%.*s%.*s", (int)bom_length(original), original, (int)length, edited);
}

/* Returns `edited` as the file should hold it, if it differs by exactly `change`. Accepts NULL. */
static const char *edit_verify(const struct edit *edit, const char *edited, struct change change)
{
    const char *text = edited ? as_in_file(edit->original, edited) : NULL;
    struct error ignored = {0};
    const struct cluster *after = text ? inventory_parse(text, edit->root.file, &ignored) : NULL;
    if (after && (change.group || hosts_match(edit->before, after, change)) &&
        json_equal(settings_of(*edit->before, change), settings_of(*after, (struct change){0})))
        return text;

    error_set(edit->root.err, ERROR_INVENTORY,
              "cannot edit %s without changing something else in it, as happens with anchors",
              edit->root.file);
    error_set_hint(edit->root.err, "edit it by hand: %s", edit->by_hand);
    return NULL;
}

static json_t *typed_text(const char *text)
{
    return json_string(str_trim(str_printable(text)));
}

/* The addresses of a pattern; none if it is not valid. */
static struct strlist addresses_of(const char *pattern, struct endpoint *endpoint)
{
    struct strlist addresses = {0};
    struct error ignored = {0};
    if (!endpoint_parse(pattern, endpoint))
        hostlist_expand(endpoint->host, &addresses, &ignored);
    return addresses;
}

/* The shortest entry that describes the host. */
static json_t *entry_of(struct new_host host, struct error *err)
{
    json_t *pattern = typed_text(str_or(host.entry, "")), *entry = json_object();
    struct endpoint endpoint;
    size_t count = addresses_of(json_string_value(pattern), &endpoint).count;
    if (!json_string_length(pattern) || (host.name && !*str_trim(host.name))) {
        error_set(err, ERROR_USAGE, "a host's %s is empty",
                  json_string_length(pattern) ? "name" : "address");
        return NULL;
    }
    if (host.name && count > 1) {
        error_set(err, ERROR_USAGE, "%zu hosts cannot share one name", count);
        error_set_hint(err, "add them one at a time, or leave the name out");
        return NULL;
    }

    if (host.name)
        json_set(entry, "name", typed_text(host.name));
    if (count > 1)
        json_set(entry, "hosts", json_pack("[O]", pattern));
    else
        json_set(entry, "address", pattern);
    if (json_object_size(host.labels))
        json_set(entry, "labels", host.labels);
    return json_object_size(entry) > 1 ? entry : pattern;
}

const struct cluster *edit_try_host(struct new_host host, struct error *err)
{
    json_t *entry = entry_of(host, err);
    return entry ? edit_try("nodes", entry, err) : NULL;
}

static const char *place_of(const struct host *host, long inherited_port)
{
    return str_format("%s port %ld", host->address,
                      host->ssh.port ? host->ssh.port : inherited_port);
}

static int check_new(const struct edit *edit, struct change change, struct error *err)
{
    struct field field = field_at(&edit->root, "ssh.port");
    long port;
    if (!str_to_long(field_text(&field), &port))
        port = USUAL_SSH_PORT;

    json_t *owners = json_object();
    for (size_t i = 0; i < edit->before->host_count; i++) {
        const struct host *host = &edit->before->hosts[i];
        json_set_member(owners, host->name, json_string(host->name));
        json_set_member(owners, place_of(host, port), json_string(host->name));
    }
    for (size_t i = 0; i < change.added_count; i++) {
        const struct host *host = &change.added[i];
        const char *owner = json_member(owners, place_of(host, port));
        if (owner && !str_equal(owner, host->address))
            return fail(err, ERROR_USAGE, "%s is already in %s, as %s", host->address,
                        edit->root.file, owner);
        if (owner)
            return fail(err, ERROR_USAGE, "%s is already in %s", owner, edit->root.file);
        if (json_object_get(owners, host->name)) {
            error_set(err, ERROR_USAGE, "%s already has a host named %s", edit->root.file,
                      host->name);
            return fail_hint(err, "give the new host another name");
        }
    }
    return 0;
}

static int check_room(const struct edit *edit, size_t added_count, struct error *err)
{
    struct cluster grown = *edit->before;
    grown.host_count += added_count;
    if (grown.host_count > HOSTLIST_LIMIT)
        return fail(err, ERROR_USAGE, "%s would have more than %d hosts", edit->root.file,
                    HOSTLIST_LIMIT);
    return check_subnets(&edit->root, &grown);
}

const char *inventory_add_node(const char *text, const char *path, struct new_host host,
                               struct error *err)
{
    struct edit edit;
    json_t *entry = edit_open(&edit, text, path, err) ? NULL : entry_of(host, err);
    const struct cluster *alone = entry ? edit_try("nodes", entry, err) : NULL;
    if (!alone)
        return NULL;
    struct change change = {.added = alone->hosts + 1, .added_count = alone->host_count - 1};
    if (check_new(&edit, change, err) || check_room(&edit, change.added_count, err))
        return NULL;

    edit.by_hand = str_format("add %s under `nodes`", json_compact(entry));
    return edit_verify(&edit, yaml_edit_append(&edit.editor, edit.root.value, "nodes", entry),
                       change);
}

/* A value, and the list or map that contains it. */
struct place {
    const struct yaml_value *parent;
    const struct yaml_item *item;
};

/* A lone value is a list of one. */
static size_t count_at(struct place place)
{
    return !place.item ? 0 : place.item->value->kind == YAML_LIST ? place.item->value->count : 1;
}

static struct place item_at(struct place place, size_t index)
{
    const struct yaml_value *list = place.item->value;
    return list->kind == YAML_LIST ? (struct place){list, &list->items[index]} : place;
}

static const char *text_of(const struct yaml_item *item)
{
    bool empty = !item || !item->value->text || yaml_tree_is_null(item->value);
    return empty ? "" : str_trim(item->value->text);
}

/* Where an entry's addresses are. */
static struct place patterns_of(struct place entry)
{
    const struct yaml_value *map = entry.item->value;
    if (map->kind != YAML_MAP)
        return entry;
    const struct yaml_item *address = yaml_tree_find(map, "address");
    return (struct place){map, *text_of(address) ? address : yaml_tree_find(map, "hosts")};
}

/* What is left of a pattern without the host: "" for nothing, and NULL if the host is not in it. */
static const char *pattern_without(const char *pattern, const char *name)
{
    struct endpoint endpoint;
    struct strlist addresses = addresses_of(pattern, &endpoint);
    for (size_t i = 0; i < addresses.count; i++) {
        const char *address = address_normalize(addresses.items[i]);
        if (!address || !str_equal(address_default_name(address), name))
            continue;
        if (addresses.count == 1)
            return "";
        return str_format("%s%s%s%s", str_or(endpoint.user, ""), endpoint.user ? "@" : "",
                          hostlist_without(endpoint.host, i),
                          endpoint.port ? str_format(":%ld", endpoint.port) : "");
    }
    return NULL;
}

/* The text without the host, or NULL if this entry does not name it. */
static const char *remove_from(const struct yaml_editor *editor, struct place entry,
                               const char *name)
{
    const char *own_name = str_lower(text_of(yaml_tree_find(entry.item->value, "name")));
    if (*own_name)
        return str_equal(own_name, name) ? yaml_edit_remove(editor, entry.parent, entry.item)
                                         : NULL;

    struct place patterns = patterns_of(entry);
    size_t filled = 0;
    for (size_t i = 0; i < count_at(patterns); i++)
        filled += *text_of(item_at(patterns, i).item) != '\0';
    for (size_t i = 0; i < count_at(patterns); i++) {
        struct place pattern = item_at(patterns, i), gone = filled > 1 ? pattern : entry;
        const char *left = pattern_without(text_of(pattern.item), name);
        if (left)
            return *left ? yaml_edit_replace(editor, pattern.parent, pattern.item, left)
                         : yaml_edit_remove(editor, gone.parent, gone.item);
    }
    return NULL;
}

static const char *remove_under(const struct yaml_editor *editor, const char *key, const char *name)
{
    struct place list = {editor->root, yaml_tree_find(editor->root, key)};
    const char *edited = NULL;
    for (size_t i = 0; i < count_at(list) && !edited; i++)
        edited = remove_from(editor, item_at(list, i), name);
    return edited;
}

static const struct host *find_node(const struct cluster *cluster, const char *name,
                                    struct error *err)
{
    struct strlist names = {0};
    for (size_t i = 0; i < cluster->host_count; i++) {
        const struct host *host = &cluster->hosts[i];
        strlist_add(&names, host->name);
        if (!str_equal(host->name, name))
            continue;
        if (!host->is_master || cluster_master_count(cluster) > 1)
            return host;
        error_set(err, ERROR_USAGE, "%s is the only master", name);
        return NULL;
    }
    error_set(err, ERROR_USAGE, "%s has no host named \"%.120s\"", cluster->path, name);
    error_set_hint(err, "%s", suggestion(name, names, "`gkube validate --json` lists the names"));
    return NULL;
}

const char *inventory_remove_node(const char *text, const char *path, const char *name,
                                  struct error *err)
{
    struct edit edit;
    const struct host *host =
        edit_open(&edit, text, path, err) ? NULL : find_node(edit.before, str_lower(name), err);
    if (!host)
        return NULL;

    const char *edited = remove_under(&edit.editor, "nodes", host->name);
    if (host->is_master) {
        /* One that runs workloads may be in both lists. */
        struct yaml_editor rest = edit.editor;
        struct field root;
        if (edited && source_parse(edited, path, &root, &(struct error){0}) == 0)
            rest = (struct yaml_editor){.text = edited, .root = root.value};
        edited = remove_under(&rest, "masters", host->name);
    }
    edit.by_hand =
        str_format("remove %s from `%s`", host->name, host->is_master ? "masters" : "nodes");
    return edit_verify(&edit, edited, (struct change){.removed = host});
}

const char *edit_try_plugin_version(const struct cluster *cluster, const char *version,
                                    struct error *err)
{
    json_t *plugin = json_object_get(inventory_describe(cluster), "plugin");
    json_set(plugin, "version", typed_text(version));
    const struct cluster *alone = edit_try("plugin", plugin, err);
    if (alone && !alone->plugin.version)
        error_set(err, ERROR_USAGE, "the plugin's version is empty");
    return alone ? alone->plugin.version : NULL;
}

const char *inventory_set_plugin_version(const char *text, const char *path, const char *version,
                                         struct error *err)
{
    struct edit edit;
    version = edit_open(&edit, text, path, err)
                  ? NULL
                  : edit_try_plugin_version(edit.before, version, err);
    if (!version)
        return NULL;
    if (str_equal(version, edit.before->plugin.version))
        return text;

    const struct yaml_item *plugin = yaml_tree_find(edit.root.value, "plugin");
    const char *edited =
        plugin && plugin->value->kind == YAML_MAP
            ? yaml_edit_set(&edit.editor, plugin->value, "version", json_string(version))
            : yaml_edit_set(&edit.editor, edit.root.value, "plugin",
                            json_pack("{s:s}", "version", version));
    edit.by_hand = str_format("set `version: %s` under `plugin`", version);
    return edit_verify(&edit, edited, (struct change){.plugin_version = version});
}

const char *inventory_set_count(const char *text, const char *path, const char *group, long count,
                                struct error *err)
{
    struct edit edit;
    if (edit_open(&edit, text, path, err))
        return NULL;
    struct place nodes = {edit.root.value, yaml_tree_find(edit.root.value, "nodes")};
    const char *edited = NULL;
    for (size_t i = 0; i < count_at(nodes) && !edited; i++) {
        const struct yaml_value *entry = item_at(nodes, i).item->value;
        const char *name = str_lower(text_of(yaml_tree_find(entry, "name")));
        if (yaml_tree_find(entry, "count") &&
            str_equal(str_or(name, group_default_name(false)), group))
            edited = yaml_edit_set(&edit.editor, entry, "count", json_integer(count));
    }
    edit.by_hand = str_format("set `count: %ld` for %s under `nodes`", count, group);
    return edit_verify(&edit, edited, (struct change){.group = group, .count = count});
}

const char *inventory_apply(const char *text, const char *path,
                            const struct inventory_change *change, struct error *err)
{
    for (size_t i = 0; text && i < change->added_count; i++)
        text = inventory_add_node(text, path, change->added[i], err);
    for (size_t i = 0; text && i < change->removed.count; i++)
        text = inventory_remove_node(text, path, change->removed.items[i], err);
    struct strlist groups = json_keys(change->counts);
    for (size_t i = 0; text && i < groups.count; i++)
        text = inventory_set_count(text, path, groups.items[i],
                                   json_long(change->counts, groups.items[i]), err);
    if (text && change->plugin_version)
        text = inventory_set_plugin_version(text, path, change->plugin_version, err);
    return text;
}
