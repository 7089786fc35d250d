#include "inventory/edit/edit_proof.h"

#include "format/yaml.h"
#include "inventory/inventory.h"
#include "inventory/source.h"

static size_t marks_length(const char *text)
{
    return (size_t)(source_without_marks(text) - text);
}

static const char *missing_line_end(const char *text)
{
    return str_ends(text, "\n") ? "" : str_contains(text, "\r\n") ? "\r\n" : "\n";
}

int edit_open(struct edit *edit, const char *text, const char *path, struct error *err)
{
    *edit = (struct edit){.original = text};
    if (source_is_utf16(text)) {
        error_set(err, ERROR_INVENTORY, "cannot edit %s: it is in UTF-16", path);
        return fail_hint(err, "save it as UTF-8, or edit it by hand");
    }
    edit->before = inventory_parse(text, path, err);
    edit->editor.text = str_format("%s%s", text + marks_length(text), missing_line_end(text));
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
    /* Masters take workloads while there are no nodes. */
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
        json_object_set(json_find(json_at(settings, "cloud.groups"), "name", change.group), "count",
                        json_integer(change.count));
    return settings;
}

static const char *as_in_file(const char *original, const char *edited)
{
    size_t length = strlen(edited);
    if (*missing_line_end(original))
        length -= str_ends(edited, "\r\n") ? 2 : str_ends(edited, "\n");
    return str_format("%.*s%.*s", (int)marks_length(original), original, (int)length, edited);
}

const char *edit_prove(const struct edit *edit, const char *edited, struct change change)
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
