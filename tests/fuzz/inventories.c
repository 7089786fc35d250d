#include "tests/fuzz/fuzz.h"

#include "cloud/cloud.h"
#include "format/python_literal.h"
#include "format/shell_words.h"
#include "format/yaml/build.h"
#include "inventory/ansible/ansible.h"
#include "inventory/inventory.h"
#include "inventory/names.h"

enum {
    MOST_HOSTS_TO_EDIT = 200 /* more only slows the search */
};

/* Nothing that a shell or a manifest would trip over gets through. */
static void check_host(const struct host *host)
{
    HOLDS(is_node_name(host->name));
    HOLDS(address_normalize(host->address));
    HOLDS(host->is_master || host->is_node);
    HOLDS(!host->ssh.user || is_user_name(host->ssh.user));
    HOLDS(host->ssh.port >= 0 && host->ssh.port <= HIGHEST_PORT);
    struct strlist labels = json_keys(host->labels);
    STRLIST_EACH(label, labels)
        HOLDS(is_label_key(label) && is_label_value(json_member(host->labels, label)));
}

static const struct cluster *load_checked(const char *path)
{
    struct error err = {0};
    struct cluster *cluster = inventory_load(path, &err);
    if (!cluster || cloud_check(cluster, &err)) {
        HOLDS(err.code == ERROR_INVENTORY && *err.hint);
        HOLDS(str_starts(err.message, getenv("HOME")) && !strchr(err.message, '\n'));
        return NULL;
    }
    HOLDS(cluster->host_count && cluster->hosts[0].is_master);
    for (size_t i = 0; i < cluster->host_count; i++)
        check_host(&cluster->hosts[i]);
    HOLDS(json_parse(json_compact(inventory_describe(cluster)), "f", &err));
    return cluster;
}

bool fuzz_inventory(struct input input)
{
    return load_checked(fuzz_file("inventory", input));
}

static const struct cluster *reread(const char *edited, const struct error *refusal)
{
    struct error err;
    const struct cluster *cluster = edited ? inventory_parse(edited, "f", &err) : NULL;
    HOLDS(edited ? cluster != NULL : *refusal->message);
    return cluster;
}

/* An edit is refused, or gives a valid inventory with that change. */
bool fuzz_inventory_edit(struct input input)
{
    struct error err = {0};
    if (ansible_recognizes(input.text))
        return false;
    const struct cluster *before = inventory_parse(input.text, "f", &err), *after;
    if (!before || before->host_count > MOST_HOSTS_TO_EDIT)
        return false;

    struct new_host host = {.entry = "ops@192.0.2.99:2222", .name = input.length % 2 ? "z" : NULL};
    after = reread(inventory_add_node(input.text, "f", host, &err), &err);
    HOLDS(!after || after->host_count == before->host_count + 1);

    const char *name = before->hosts[input.length % before->host_count].name;
    after = reread(inventory_remove_node(input.text, "f", name, &err), &err);
    HOLDS(!after || after->host_count == before->host_count - 1);
    for (size_t i = 0; after && i < after->host_count; i++)
        HOLDS(!str_equal(after->hosts[i].name, name));

    after = reread(inventory_set_plugin_version(input.text, "f", "0.17.1", &err), &err);
    HOLDS(!after || str_equal(after->plugin.version, "0.17.1"));
    return true;
}

static void check_conversion(const char *text, const char *path, const struct cluster *cluster)
{
    struct error err = {0};
    struct strlist warnings;
    const char *native = ansible_convert(text, path, path, &warnings, &err);
    const struct cluster *converted = native ? inventory_parse(native, path, &err) : NULL;
    HOLDS(converted && json_equal(inventory_describe(converted), inventory_describe(cluster)));
    for (size_t i = 0; i < cluster->host_count; i++) {
        struct ssh_settings ssh = cluster->hosts[i].ssh;
        ssh.password.text = ssh.sudo_password.text = NULL;
        HOLDS(ssh_settings_equal(&ssh, &converted->hosts[i].ssh));
    }
}

static void check_change(const char *text, const char *path, const struct cluster *before)
{
    struct error err = {0};
    struct new_host host = {"ops@192.0.2.99:2222", "z", json_pack("{s:s}", "k", "v")};
    struct inventory_change change = {&host, 1, .plugin_version = "0.17.1"};
    strlist_add(&change.removed, before->hosts[before->host_count - 1].name);
    const char *by_hand;
    const struct cluster *after = ansible_change(text, path, &change, &by_hand, &err);
    HOLDS(after ? after->host_count >= before->host_count && *by_hand : *err.message);
    HOLDS(!after || !cluster_host(after, change.removed.items[0]));
}

static bool check_ansible(const char *text)
{
    const char *path = fuzz_file("inventory", fuzz_text(text));
    const struct cluster *cluster = ansible_recognizes(text) ? load_checked(path) : NULL;
    if (cluster && cluster->host_count <= MOST_HOSTS_TO_EDIT) {
        check_conversion(text, path, cluster);
        check_change(text, path, cluster);
    }
    return cluster;
}

bool fuzz_ansible(struct input input)
{
    return check_ansible(input.text);
}

bool fuzz_ansible_variables(struct input input)
{
    fuzz_file("group_vars/all.yml", input);
    return check_ansible("[kube-master]\nm\n");
}

/* A quoted text is one word again, and a literal can be written as YAML. */
bool fuzz_ansible_values(struct input input)
{
    struct shell_words split;
    HOLDS(!shell_words_split(shell_quote(input.text), true, &split) && split.words.count == 1);
    HOLDS(str_equal(split.words.items[0], input.text));
    shell_words_split(input.text, false, &split);

    struct yaml_problem problem;
    const struct yaml_value *literal = python_literal_parse(input.text, &(struct yaml_value){0});
    if (literal && json_string(input.text) && literal->weight < YAML_DEPTH_LIMIT &&
        input.length < 200)
        HOLDS(yaml_tree_parse_loosely(str_format("[%s]", yaml_spell(literal)), &problem));
    return literal;
}
