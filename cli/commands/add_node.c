#include "cli/invocation.h"
#include "format/hostlist.h"
#include "inventory/edit.h"
#include "inventory/inventory.h"
#include "inventory/names.h"
#include "workflows/firewalls.h"
#include "workflows/workflows.h"

static json_t *parse_labels(struct strlist pairs, struct error *err)
{
    json_t *labels = json_object();
    STRLIST_EACH(pair, pairs) {
        const char *equals = strchr(pair, '=');
        if (!equals ||
            json_set_member(labels, str_split(pair, '=').items[0], json_string(equals + 1))) {
            error_set(err, ERROR_USAGE, "--label needs KEY=VALUE, not \"%s\"", pair);
            return NULL;
        }
    }
    return labels;
}

/* The inventory's host for one [user@]host[:port], or NULL. */
static const struct host *find_host(const struct cluster *cluster, const char *entry)
{
    struct endpoint wanted;
    if (endpoint_parse(entry, &wanted))
        return NULL;
    const char *address = str_lower(wanted.host);
    for (const struct host *host = cluster->hosts; host < cluster->hosts + cluster->host_count;
         host++)
        if ((str_equal(host->name, address) || str_equal(host->address, address)) &&
            (!wanted.port || wanted.port == remote_resolve(host).port))
            return host;
    return NULL;
}

static struct strlist expanded(const char *operand)
{
    struct error not_a_range = {0};
    struct strlist entries = {0};
    return hostlist_expand(operand, &entries, &not_a_range) ? list_of(LIST_OF(operand)) : entries;
}

/* The same command can be run again: a host that the inventory has is not added twice. */
static int check_listed(const struct host *host, struct new_host wanted, struct error *err)
{
    if (host->is_master)
        return fail(err, ERROR_USAGE, "%s is a control-plane node, which only `gkube up` adds",
                    host->name);
    if (host->maintenance) {
        error_set(err, ERROR_USAGE, "%s is in maintenance", host->name);
        return fail_hint(err, "remove `maintenance: true` from its entry");
    }
    if ((!wanted.name || str_equal(str_lower(wanted.name), host->name)) &&
        api_object_covers(host->labels, wanted.labels))
        return 0;
    error_set(err, ERROR_USAGE, "%s is in the inventory already, with another name or other labels",
              host->name);
    return fail_hint(err, "edit its entry there, and omit --name and --label");
}

static int find_additions(const struct invocation *invocation, struct inventory_change *additions,
                          struct error *err)
{
    const struct options *options = invocation->options;
    struct new_host wanted = {.name = options->name, .labels = parse_labels(options->labels, err)};
    if (!wanted.labels)
        return -1;
    if (options->operands.count ? options->limit != NULL : options->name || options->labels.count)
        return fail(err, ERROR_USAGE,
                    "--name and --label need hosts to add; --limit cannot be used with them");

    STRLIST_EACH(operand, options->operands) {
        struct strlist entries = expanded(operand), missing = {0};
        STRLIST_EACH(entry, entries) {
            const struct host *host = find_host(invocation->cluster, entry);
            if (host && check_listed(host, wanted, err))
                return -1;
            if (!host)
                strlist_add(&missing, entry);
        }
        if (missing.count == entries.count)
            missing = list_of(LIST_OF(operand));
        STRLIST_EACH(entry, missing) {
            wanted.entry = entry;
            APPEND(additions->added, additions->added_count) = wanted;
        }
    }
    return 0;
}

static bool *named_hosts(const struct cluster *cluster, struct strlist operands)
{
    bool *selected = NEW_ARRAY(bool, cluster->host_count);
    STRLIST_EACH(operand, operands) {
        struct strlist entries = expanded(operand);
        STRLIST_EACH(entry, entries) {
            const struct host *host = find_host(cluster, entry);
            if (host)
                selected[host - cluster->hosts] = true;
        }
    }
    return operands.count ? selected : NULL;
}

/* A mistyped name, or a host of another cluster, is not written to the inventory. */
static struct inventory_change accepted(const struct run *run, struct inventory_change all)
{
    struct inventory_change kept = {0};
    for (size_t i = 0; i < all.added_count; i++) {
        struct strlist entries = expanded(all.added[i].entry);
        bool any = false;
        STRLIST_EACH(entry, entries) {
            const struct host *host = find_host(run->cluster, entry);
            any |= host && !run->hosts[host - run->cluster->hosts].stopped;
        }
        if (any)
            APPEND(kept.added, kept.added_count) = all.added[i];
    }
    return kept;
}

static const struct machine_group *chosen_group(const struct invocation *invocation,
                                                struct error *err)
{
    const struct cloud_settings *cloud = invocation->cluster->cloud;
    struct strlist operands = invocation->options->operands, names = {0};
    for (size_t i = 1; i < cloud->group_count; i++) {
        strlist_add(&names, cloud->groups[i].name);
        if (operands.count ? operands.count == 1 && str_equal(operands.items[0], names.items[i - 1])
                           : cloud->group_count == 2)
            return &cloud->groups[i];
    }
    error_set(err, ERROR_USAGE, "--count needs one entry of `nodes` to add to");
    error_set_hint(err, "%s",
                   names.count ? str_format("name one of %s", strlist_join(names, ", "))
                               : "write `nodes: [{count: 0}]` in the inventory");
    return NULL;
}

/* The count is written last. Until then the same command asks for the same machines. */
static int grow_in_cloud(struct invocation *invocation, struct inventory_change *change,
                         struct error *err)
{
    const struct options *options = invocation->options;
    if (options->name || options->labels.count ||
        (options->count ? !!options->limit : !!options->operands.count)) {
        error_set(err, ERROR_USAGE, "in a cloud, machines are added by count");
        return fail_hint(err, "write `gkube add-node --count 1`");
    }
    if (options->count) {
        const struct machine_group *group = chosen_group(invocation, err);
        if (!group)
            return -1;
        if (group->count + (long)MIN(options->count, LARGEST_GROUP + 1) > LARGEST_GROUP)
            return fail(err, ERROR_USAGE, "an entry has at most %d machines", LARGEST_GROUP);
        change->counts =
            json_pack("{s:I}", group->name, (json_int_t)group->count + (json_int_t)options->count);
    }
    if (inventory_edit_in_memory(invocation, change, err) ||
        machines_provide(invocation, TO_GROW, err))
        return -1;
    return invocation_observe(invocation, &workflow_add_node, NULL, err);
}

static int grow_by_address(struct invocation *invocation, struct inventory_change *change,
                           struct error *err)
{
    if (invocation->options->count) {
        error_set(err, ERROR_USAGE, "--count needs an inventory with a `cloud`");
        return fail_hint(err, "name the hosts to add");
    }
    struct inventory_change additions = {0};
    if (find_additions(invocation, &additions, err) ||
        inventory_edit_in_memory(invocation, &additions, err) ||
        invocation_observe(invocation, &workflow_add_node,
                           named_hosts(invocation->cluster, invocation->options->operands), err))
        return -1;
    run_obtain_consent(invocation->run);
    if (invocation->run->was_refused)
        return invocation_verdict(invocation, err);
    *change = accepted(invocation->run, additions);
    return inventory_edit_on_disk(invocation, change, err);
}

int command_add_node(struct invocation *invocation, struct error *err)
{
    if (invocation_load(invocation, err))
        return -1;
    struct inventory_change additions = {0};
    bool master_was_schedulable = invocation->cluster->hosts[0].is_node;
    if ((invocation->fleet ? grow_in_cloud : grow_by_address)(invocation, &additions, err) ||
        firewalls_open(invocation->run, err))
        return -1;
    invocation_execute(invocation);

    json_t *summary = summary_json(invocation->run);
    json_object_update(invocation->result, summary);
    bool failed = invocation_verdict(invocation, err) ||
                  (invocation->fleet && inventory_edit_on_disk(invocation, &additions, err));
    size_t count = json_array_size(json_at(summary, "hosts"));
    if (count)
        invocation_print(invocation, "\n%s", summary_table(summary));
    else
        invocation_print(invocation, "Every host of the inventory is in the cluster already.\n");
    if (failed)
        return -1;
    if (count)
        invocation_print(
            invocation, "\n%s with %s in the cluster, in %s.\n", str_count(count, "node"),
            str_count((size_t)json_long(summary, "gpus"), "GPU"), invocation_elapsed(invocation));
    if (master_was_schedulable && !invocation->cluster->hosts[0].is_node)
        invocation_warn(invocation, "now that there are nodes, `gkube up` will keep new pods off "
                                    "the control-plane node, unless you list it under `nodes` too");
    return 0;
}
