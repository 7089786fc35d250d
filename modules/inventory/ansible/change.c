/*
 * gkube writes no Ansible inventory, since other tools depend on it. It says what to change, in
 * words rather than as a diff, because the lines around a change may hold passwords.
 */
#include "inventory/ansible/ansible.h"

#include "format/hostlist.h"
#include "inventory/ansible/translate.h"
#include "inventory/draft.h"

static struct group *node_group(struct ansible *ansible)
{
    for (size_t i = 0; i < ansible->groups.count; i++) {
        struct group *group = ansible->groups.items[i];
        if (group->is_declared && group_name_role(group->name) == ROLE_NODE)
            return group;
    }
    return group_named(ansible, "kube_node", &ansible->top);
}

/* An inherited ansible_ssh_user would override a new ansible_user, so its name is reused. */
static void set_variable(struct yaml_value *variables, const struct yaml_value *inherited,
                         const char *name, const struct yaml_value *value)
{
    if (!inherited || !str_equal(inherited->text, value->text))
        yaml_put(variables, inherited ? inherited->origin->name : name, value);
}

/* A host's node_labels replaces its group's, so it has to repeat them. */
static const struct yaml_value *labels_for(const struct scope *scope, const json_t *asked)
{
    struct yaml_value *labels = yaml_new(YAML_MAP, scope->host->place);
    const struct yaml_value *inherited = VARIABLE(scope, "node_labels");
    for (size_t i = 0; inherited && inherited->kind == YAML_MAP && i < inherited->count; i++) {
        const struct yaml_item *item = &inherited->items[i];
        if (!json_object_get(asked, item->key->text))
            yaml_add(labels, item->key,
                     yaml_new_text(labels, yaml_tree_is_null(item->value)
                                               ? ""
                                               : str_or(item->value->text, "")));
    }
    struct strlist keys = json_keys(asked);
    STRLIST_EACH(key, keys)
        yaml_add(labels, yaml_new_text(labels, key),
                 yaml_new_text(labels, json_member(asked, key)));
    return keys.count ? labels : NULL;
}

static const struct yaml_value *variables_for(const struct scope *scope, const struct host *asked)
{
    struct yaml_value *variables = yaml_new(YAML_MAP, scope->host->place);
    if (!str_equal(asked->address, asked->name))
        set_variable(variables, VARIABLE(scope, ADDRESS_NAMES), "ansible_host",
                     yaml_new_text(variables, asked->address));
    if (asked->ssh.user)
        set_variable(variables, VARIABLE(scope, USER_NAMES), "ansible_user",
                     yaml_new_text(variables, asked->ssh.user));
    if (asked->ssh.port)
        set_variable(variables, VARIABLE(scope, PORT_NAMES), "ansible_port",
                     yaml_new_plain(variables, str_format("%d", asked->ssh.port)));
    yaml_put(variables, "node_labels", labels_for(scope, asked->labels));
    return variables;
}

/* Names, addresses and labels hold no quotes and no backslashes. */
static const char *ini_line(const char *name, const struct yaml_value *variables)
{
    struct strbuf line = {0};
    strbuf_add(&line, name);
    for (size_t i = 0; i < variables->count; i++) {
        const struct yaml_value *value = variables->items[i].value;
        struct strlist pairs = {0};
        for (size_t j = 0; j < value->count; j++)
            strlist_add(&pairs, str_format("'%s': '%s'", value->items[j].key->text,
                                           value->items[j].value->text));
        strbuf_addf(&line, " %s=%s", variables->items[i].key->text,
                    value->text ? value->text : str_format("\"{%s}\"", strlist_join(pairs, ", ")));
    }
    return line.data;
}

/* A host that the inventory has outside the cluster keeps its name there, and its variables. */
static int add_host(struct ansible *ansible, const struct host *asked, const json_t *spellings,
                    struct strbuf *words)
{
    struct group *group = node_group(ansible);
    const char *name = str_or(json_member(spellings, asked->name), asked->name);
    const struct ansible_host *known = table_get(&ansible->hosts, name);
    if (known && known->roles & IN_CLUSTER)
        return fail(ansible->err, ERROR_USAGE, "%s already has a host named %s", ansible->path,
                    name);

    json_t *layer = json_object();
    if (hosts_add(ansible, group, yaml_new_text(group->place, name), layer))
        return -1;
    struct ansible_host *host = table_get(&ansible->hosts, name);
    if (group_resolve(ansible, group))
        return -1;
    host_resolve(ansible, host);
    struct scope scope = scope_of(ansible, host);
    const char *node_name = variable_text(&scope, VARIABLE(&scope, "kube_override_hostname"));
    if (node_name && !str_equal(str_lower(node_name), asked->name)) {
        error_set(ansible->err, ERROR_USAGE, "%s has %s as the Node %s", ansible->path, name,
                  node_name);
        return fail_hint(ansible->err,
                         "put it in the group %s, and run `gkube add-node` without it",
                         group->name);
    }
    const struct yaml_value *variables = variables_for(&scope, asked);
    for (size_t i = 0; i < variables->count; i++)
        layer_set(ansible, layer,
                  (struct variable){.key = variables->items[i].key,
                                    .written = variables->items[i].value});

    strbuf_addf(words, "    %s\n",
                ansible->is_ini ? ini_line(name, variables)
                                : str_format("%s:%s%s", yaml_spell(yaml_new_text(variables, name)),
                                             variables->count ? " " : "",
                                             variables->count ? yaml_spell(variables) : ""));
    return ansible->has_failed ? -1 : 0;
}

static int add_hosts(struct ansible *ansible, const struct inventory_change *change,
                     struct strbuf *words)
{
    if (!change->added_count)
        return 0;
    json_t *spellings = json_object();
    for (size_t i = 0; i < ansible->hosts.count; i++) {
        const struct ansible_host *host = ansible->hosts.items[i];
        json_set_member(spellings, str_lower(host->name), json_string(host->name));
    }

    const struct group *group = node_group(ansible);
    const char *where = ansible->is_ini ? str_format("[%s]", group->name)
                                        : str_format("the hosts of %s", group->name);
    strbuf_addf(words, "%s: add under %s%s:\n",
                group->is_declared ? place_text(ansible, group->place) : ansible->path, where,
                group->is_declared ? "" : ", a new group");
    for (size_t i = 0; i < change->added_count; i++) {
        const struct cluster *alone = edit_try_host(change->added[i], ansible->err);
        if (!alone)
            return -1;
        for (size_t j = 1; j < alone->host_count; j++)
            if (add_host(ansible, &alone->hosts[j], spellings, words))
                return -1;
    }
    return 0;
}

/* Ansible has neither commas nor dashes in its ranges. */
static struct strlist as_patterns(struct strlist names, long port)
{
    struct strlist patterns = {0}, families = hostlist_split(hostlist_fold(names));
    const char *ending = port ? str_format(":%ld", port) : "";
    STRLIST_EACH(family, families) {
        size_t open = strcspn(family, "["), close = strcspn(family, "]");
        if (!family[open]) {
            strlist_add(&patterns, str_format("%s%s", family, ending));
            continue;
        }
        struct strlist ranges = str_split(str_copy_bytes(family + open + 1, close - open - 1), ',');
        STRLIST_EACH(range, ranges) {
            struct strlist ends = str_split(range, '-');
            strlist_add(
                &patterns,
                str_format("%.*s%s%s%s", (int)open, family,
                           ends.count > 1 ? str_format("[%s]", strlist_join(ends, ":")) : range,
                           family + close + 1, ending));
        }
    }
    return patterns;
}

static void describe_removal(const struct ansible *ansible, const struct mention *mention,
                             const json_t *removed, struct strbuf *words)
{
    struct strlist gone = {0}, left = {0};
    STRLIST_EACH(name, mention->names)
        strlist_add(json_object_get(removed, name) ? &gone : &left, name);
    if (!gone.count)
        return;
    strbuf_addf(words, "%s: remove %s from %s", place_text(ansible, mention->place),
                hostlist_fold(gone), mention->group->name);
    if (left.count)
        strbuf_addf(words, "; in place of %s list these, with the same variables:\n    %s",
                    mention->pattern, strlist_join(as_patterns(left, mention->port), "\n    "));
    strbuf_add(words, "\n");
}

static void describe_removals(const struct ansible *ansible, struct strlist node_names,
                              struct strbuf *words)
{
    json_t *asked = json_object(), *removed = json_object();
    STRLIST_EACH(name, node_names)
        json_set_member(asked, name, json_true());
    for (size_t i = 0; i < ansible->hosts.count; i++) {
        const struct ansible_host *host = ansible->hosts.items[i];
        if (host->node_name && json_object_get(asked, host->node_name))
            json_set_member(removed, host->name, json_true());
    }
    for (size_t i = 0; i < ansible->mention_count; i++)
        if (ansible->mentions[i]->group->roles & (ROLE_NODE | ROLE_CLUSTER))
            describe_removal(ansible, ansible->mentions[i], removed, words);
}

static int set_plugin_version(const struct ansible *ansible, const struct yaml_value *root,
                              struct cluster *cluster, const char *version, struct strbuf *words)
{
    version = edit_try_plugin_version(cluster, version, ansible->err);
    if (!version)
        return -1;
    const struct yaml_value *old = yaml_at(root, "plugin.version");
    if (old && !str_equal(version, cluster->plugin.version))
        strbuf_addf(words, "%s: set %s to %s\n", place_text(ansible, old), old->origin->name,
                    version);
    else if (!old && ansible->is_ini)
        strbuf_addf(words, "%s: add under [all:vars]:\n    " PLUGIN_VERSION_NAME "=%s\n",
                    ansible->path, version);
    else if (!old)
        strbuf_addf(words, "%s: add under the vars of all:\n    " PLUGIN_VERSION_NAME ": %s\n",
                    ansible->path, version);
    cluster->plugin.version = version;
    return 0;
}

struct cluster *ansible_change(const char *text, const char *path,
                               const struct inventory_change *change, const char **by_hand,
                               struct error *err)
{
    struct strbuf words = {0};
    struct ansible *ansible = ansible_read(text, path, err);
    const struct yaml_value *root =
        ansible && !add_hosts(ansible, change, &words) ? translate(ansible) : NULL;
    struct cluster *cluster = root ? validate_translation(ansible, root) : NULL;
    if (!cluster || (change->plugin_version &&
                     set_plugin_version(ansible, root, cluster, change->plugin_version, &words)))
        return NULL;
    apply_own_labels_and_taints(cluster);
    describe_removals(ansible, change->removed, &words);
    size_t kept = 0;
    for (size_t i = 0; i < cluster->host_count; i++)
        if (!strlist_has(change->removed, cluster->hosts[i].name))
            cluster->hosts[kept++] = cluster->hosts[i];
    cluster->host_count = kept;
    *by_hand = str_printable(strbuf_text(&words));
    return cluster;
}
