/* Checks which cluster each host belongs to. No flag overrides what is refused here. */
#include "base/crypto.h"
#include "engine/internal.h"
#include "format/stored.h"
#include "host/other_kubernetes.h"
#include "observe/internal.h"

/* An empty object for a host that has no record. */
json_t *host_record(const struct facts *facts, struct error *err)
{
    const char *text = facts_text(facts, HOST_RECORD);
    if (!text)
        return json_object();
    json_t *record = json_parse(text, HOST_RECORD, err);
    if (!json_text(record, "cluster_id") || !json_text(record, "cluster_name")) {
        error_set(err, ERROR_IDENTITY, HOST_RECORD " is damaged");
        error_set_hint(err, "copy it from another host of its cluster, and correct \"node\" in it");
        return NULL;
    }
    return host_record_migrate(record, HOST_RECORD, err) ? NULL : record;
}

static bool has_been_in_a_cluster(const struct facts *facts)
{
    return facts_joined(facts) || facts_has_path(facts, JOINED_MARK);
}

static int check_role(const struct run_host *run_host, bool is_master, struct error *err)
{
    /* A host that is removed after the inventory has dropped it has no role there. */
    if (is_master == run_host->host->is_master || !run_host->host->address)
        return 0;
    error_set(err, ERROR_IDENTITY, "this host joined the cluster as %s",
              is_master ? "a control-plane node" : "a worker");
    return fail_hint(err, "list it under `%s`", is_master ? "masters" : "nodes");
}

/* A host that someone else joined has no record at first, so the API must confirm it. */
static int check_adopted(const struct run *run, const struct run_host *run_host, struct error *err)
{
    const struct facts *facts = run_host->facts;
    if (facts_joined(facts) &&
        check_role(run_host, facts_has_path(facts, API_SERVER_MANIFEST), err))
        return -1;
    /* Without the API, the master's trouble is reported as that. */
    if (node_is_host(run_host->node.node, facts) || (run_host == run->master && !run->objects) ||
        (facts_has_path(facts, HOST_RECORD) && !run_host->node.node))
        return 0;
    error_set(err, ERROR_IDENTITY,
              "this host is in a Kubernetes cluster, but is not a Node of the one on %s",
              run->master->host->name);
    return fail_hint(err, "check the address; if it is of this cluster, start its kubelet; if its "
                          "cluster is no longer needed, run `kubeadm reset` on the host");
}

static bool is_listed(const struct run *run, const char *name)
{
    EACH_HOST(run_host, run)
        if (run_host->host->address && str_equal(run_host->host->name, name))
            return true;
    return false;
}

/* Joining under a Node's name takes that Node over, and removing it would remove another host. */
static int check_node_is_free(const struct run *run, const struct run_host *run_host,
                              struct error *err)
{
    const json_t *node = run_host->node.node;
    const char *owner = api_annotation(node, HOST_ANNOTATION), *name = run_host->host->name;
    if (owner && !run_host->host->address && is_listed(run, owner)) {
        error_set(err, ERROR_IDENTITY, "the inventory calls this node %s", owner);
        return fail_hint(err, "use that name");
    }
    if (!node_address(node) || has_been_in_a_cluster(run_host->facts) ||
        strlist_has(run_host->facts->addresses, node_address(node)) || !identity_is_adopted(run))
        return 0;
    error_set(err, ERROR_IDENTITY, "the cluster already has a Node %s, at %s",
              node_name(run_host->host), node_address(node));
    return fail_hint(err,
                     "give this host a `name` other than %s, or delete that Node if its "
                     "machine is gone",
                     name);
}

static int check_host(const struct run *run, const struct run_host *run_host, struct error *err)
{
    json_t *record = host_record(run_host->facts, err);
    if (!record || refuse_other_kubernetes(run_host->facts, err))
        return -1;
    const char *id = json_text(record, "cluster_id"), *name = json_text(record, "cluster_name");
    const char *node = json_text(record, "node");

    /* It may be the site's own etcd, which `kubeadm reset` would erase. */
    if (!id && !facts_joined(run_host->facts) && facts_has_path(run_host->facts, ETCD_DATA)) {
        error_set(err, ERROR_IDENTITY,
                  ETCD_DATA " holds the data of an etcd that gkube has no record of");
        return fail_hint(
            err, "check the address; if that etcd is no longer needed, move the directory away");
    }
    if (!id && !facts_adopted(run_host->facts) && facts_joined(run_host->facts)) {
        error_set(err, ERROR_IDENTITY,
                  "this host is in a Kubernetes cluster that gkube has no record of");
        return fail_hint(err, "check the address; if that cluster is no longer needed, run "
                              "`kubeadm reset` on the host");
    }
    if (id && (!str_equal(id, run->target.id) || !str_equal(name, run->cluster->name))) {
        error_set(err, ERROR_IDENTITY,
                  "this host belongs to the cluster %s (id %s), not to this one", name, id);
        return fail_hint(err, "check its address and the inventory's `name`; to move it, run "
                              "`gkube remove-node` or `gkube down` with that cluster's inventory");
    }
    const char *ca = facts_text(run_host->facts, CLUSTER_CA);
    const char *master_ca = run->master->facts ? facts_text(run->master->facts, CLUSTER_CA) : NULL;
    if (facts_joined(run_host->facts) && ca && master_ca &&
        !str_contains(ca, str_trim(master_ca))) {
        error_set(err, ERROR_IDENTITY, "this host %s a cluster with another CA certificate",
                  id ? "has since joined" : "is in");
        return fail_hint(err,
                         "remove it from the inventory; if that cluster is no longer needed, run "
                         "`kubeadm reset` on the host");
    }
    if (check_node_is_free(run, run_host, err))
        return -1;
    if (facts_adopted(run_host->facts))
        return check_adopted(run, run_host, err);
    if (!id || !has_been_in_a_cluster(run_host->facts))
        return 0;
    if (!str_equal(node, run_host->host->name)) {
        error_set(err, ERROR_IDENTITY, "this host joined the cluster as %s",
                  str_or(node, "another node"));
        return fail_hint(err,
                         "a node cannot be renamed: check its address, or give it that `name`");
    }
    return check_role(run_host, json_is_true(json_at(record, "master")), err);
}

const char *identity_former_name(const struct run *run, const struct run_host *run_host)
{
    if (!run_host->facts || facts_adopted(run_host->facts) ||
        !has_been_in_a_cluster(run_host->facts))
        return NULL;
    json_t *record = host_record(run_host->facts, &(struct error){0});
    const char *name = json_text(record, "node");
    return str_equal(json_text(record, "cluster_id"), run->target.id) &&
                   !str_equal(name, run_host->host->name)
               ? name
               : NULL;
}

/* A host that did not answer, or was not asked, is known by its address. */
const struct run_host *run_renamed_host(const struct run *run, const json_t *node)
{
    const char *address = node_address(node);
    EACH_HOST(run_host, run) {
        const struct host *host = run_host->host;
        if (run_host->facts
                ? str_equal(identity_former_name(run, run_host), json_text(node, "metadata.name"))
                : address && !run_host->node.node &&
                      str_equal(str_or(host->internal_address, host->address), address))
            return run_host;
    }
    return NULL;
}

/* Whether a host says that it is of this cluster: by the cluster's name, or by its master. */
static bool claims_this_cluster(const struct run *run, const json_t *record)
{
    return str_equal(json_text(record, "cluster_name"), run->cluster->name) ||
           str_equal(json_text(record, "master_address"), run->master->address);
}

int run_check_control_plane(const struct run *run, struct error *err)
{
    const struct facts *master = run->master->facts;
    if (!master || facts_adopted(master) ||
        (facts_has_path(master, ETCD_DATA) && facts_has_path(master, CLUSTER_CA_KEY)))
        return 0;

    struct strlist joined = {0};
    EACH_HOST(run_host, run)
        if (run_host->facts && has_been_in_a_cluster(run_host->facts) &&
            (run_host != run->master || facts_has_path(master, JOINED_MARK)) &&
            claims_this_cluster(run, host_record(run_host->facts, err)))
            strlist_add(&joined, run_host->host->name);
    if (!joined.count)
        return 0;

    error_set(err, ERROR_IDENTITY,
              "the control plane's data is gone from %s, but %s joined this cluster before; a "
              "new control plane would be another cluster",
              run->master->host->name, strlist_summary(joined, 5));
    return fail_hint(
        err, "check the control-plane node's address, or restore the cluster with `gkube restore`; "
             "to start again, run `gkube down`");
}

/* For when the master has no record. Only a run that builds nothing may go by its SSH address. */
static bool names_this_master(const struct run *run, const json_t *record)
{
    bool by_login = run->workflow->purpose != TO_BUILD &&
                    str_equal(json_text(record, "master_ssh_address"), run->master->host->address);
    return str_equal(json_text(record, "cluster_name"), run->cluster->name) &&
           (by_login || (run->master->address &&
                         str_equal(json_text(record, "master_address"), run->master->address)));
}

/* Another of an adopted cluster's masters may have come first before. */
static const char *adopted_id(const struct run *run)
{
    json_t *data = json_at(json_object_get(run->objects, CLUSTER_RECORD), "data");
    bool is_ours =
        json_text(data, "adopted") && str_equal(json_text(data, "name"), run->cluster->name);
    return is_ours && facts_adopted(run->master->facts) ? json_text(data, "id") : NULL;
}

/* The backup's or the cloud's id; else the master's, its API's, or the one that its nodes agree on;
 * else a new one.
 */
static const char *cluster_id(const struct run *run)
{
    struct error ignored = {0};
    struct strlist ids = {0};
    if (run->options.step_options.backup)
        return json_text(run->options.step_options.backup->manifest, "record.cluster_id");
    if (run->cluster->id)
        return run->cluster->id;
    EACH_HOST(run_host, run) {
        json_t *record = run_host->facts ? host_record(run_host->facts, &ignored) : NULL;
        const char *id = json_text(record, "cluster_id");
        if (id && run_host == run->master)
            return id;
        if (id && names_this_master(run, record) && !strlist_has(ids, id))
            strlist_add(&ids, id);
    }
    return str_or(adopted_id(run), ids.count == 1 ? ids.items[0] : random_text(20));
}

/* Without the master, the nodes' records decide. */
bool identity_is_adopted(const struct run *run)
{
    const struct facts *master = run->master->facts;
    if (master && facts_in_cluster(master))
        return facts_adopted(master);
    struct error ignored = {0};
    EACH_HOST(run_host, run) {
        json_t *record = run_host->facts ? host_record(run_host->facts, &ignored) : NULL;
        if (json_is_true(json_at(record, "adopted")) &&
            str_equal(json_text(record, "cluster_id"), run->target.id))
            return true;
    }
    return false;
}

/* Two entries that reach one machine would make it two nodes at once. */
static int check_distinct(const struct run_host *run_host, json_t *names_by_boot, struct error *err)
{
    const char *boot = run_host->facts->boot_id;
    const char *other = boot ? json_member(names_by_boot, boot) : NULL;
    if (boot && !other)
        json_set_member(names_by_boot, boot, json_string(run_host->host->name));
    if (!other)
        return 0;
    error_set(err, ERROR_IDENTITY, "this is the same machine as %s", other);
    return fail_hint(err,
                     "list each machine once, or under one name in both `masters` and `nodes`");
}

int identity_check_hosts(struct run *run, struct error *err)
{
    run->target.id = cluster_id(run);
    if (run->master->facts && check_host(run, run->master, err)) {
        error_prefix(err, str_format("%s: identity", run->master->host->name));
        return -1;
    }
    enum purpose purpose = run->workflow->purpose;
    if (purpose != TO_DESTROY && purpose != TO_REPORT && !run->options.step_options.backup &&
        run_check_control_plane(run, err))
        return -1;

    json_t *names_by_boot = json_object();
    EACH_HOST(run_host, run) {
        if (run_host->stopped || !run_host->facts ||
            !(run_host->selected || run_host == run->master))
            continue;
        if (check_host(run, run_host, err) || check_distinct(run_host, names_by_boot, err))
            run_host_set_read_error(run_host, err);
    }
    return 0;
}

int identity_check_api(const struct run *run, struct error *err)
{
    json_t *record = json_object_get(run->objects, CLUSTER_RECORD);
    if (!record)
        return 0;
    static const struct stored_format format = {CLUSTER_FORMAT, .refusal = ERROR_IDENTITY};
    if (stored_migrate_text(&format, json_text(record, "data.format"), record,
                            "the ConfigMap kube-system/gkube", err))
        return -1;
    if (str_equal(json_text(record, "data.id"), run->target.id))
        return 0;
    if (!facts_has_path(run->master->facts, HOST_RECORD)) {
        error_set(err, ERROR_IDENTITY,
                  "%s: identity: gkube knows this cluster as %s, and the host has no record of it",
                  run->master->host->name, str_or(json_text(record, "data.name"), "?"));
        return fail_hint(
            err, "check the inventory's `name`; if gkube built the cluster, restore " STATE_DIR
                 " on the host");
    }
    error_set(err, ERROR_IDENTITY,
              "%s: identity: its API server is that of cluster %s, but the host is of cluster %s",
              run->master->host->name, str_or(json_text(record, "data.id"), "?"), run->target.id);
    return fail_hint(err,
                     "if etcd was restored from another cluster's backup, restore this cluster's");
}
