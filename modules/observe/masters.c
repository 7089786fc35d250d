/* Several masters: which of them a run talks to, and what keeps their etcd alive. */
#include "base/secret.h"
#include "cluster/encryption.h"
#include "engine/internal.h"
#include "inventory/names.h"
#include "observe/internal.h"

int masters_refuse_blind_start(struct run *run, struct error *err)
{
    struct strlist silent =
        facts_in_cluster(run->master->facts) ? (struct strlist){0} : masters_report_silent(run);
    if (!silent.count)
        return 0;
    error_set(err, ERROR_UNREACHABLE,
              "nothing was changed: %s did not answer, and may hold this cluster's control plane",
              strlist_summary(silent, 5));
    return fail_hint(err,
                     "a new control plane is started only when every control-plane node answers");
}

/* 0 for a master that has nothing of a control plane. */
static int suitability(const struct run *run, const struct run_host *run_host)
{
    const struct facts *facts = run_host->stopped ? NULL : run_host->facts;
    if (!facts || !(facts_adopted(facts) ||
                    (facts_has_path(facts, CLUSTER_CA_KEY) && facts_has_path(facts, ETCD_DATA))))
        return 0;
    if (!facts_in_cluster(facts))
        return 1;
    bool leaves = has_purpose(run, TO_SHRINK) && run_host->selected;
    return leaves || run_host->host->maintenance ? 2 : 3;
}

static void talk_to(struct run *run, struct run_host *run_host)
{
    kube_free(run->kube);
    tunnel_free(run->tunnel);
    run->kube = NULL;
    run->master = run_host;
    run->tunnel = tunnel_new(run->pool, run_host->host);
}

void masters_elect(struct run *run)
{
    struct run_host *best = NULL;
    for (int wanted = 3; wanted > 0; wanted--) {
        EACH_MASTER(run_host, run) {
            if (suitability(run, run_host) != wanted)
                continue;
            best = best ? best : run_host;
            /* One that has not finished joining may lead only where none has. */
            if (wanted == 1 && run_host != best)
                continue;
            talk_to(run, run_host);
            run_observe_api(run);
            if (run->objects)
                return;
        }
    }
    EACH_MASTER(run_host, run)
        if (!best && !run_host->stopped)
            best = run_host;
    talk_to(run, best ? best : run->hosts);
}

static const char *address_of(const struct run *run, const struct run_host *run_host)
{
    uint32_t number;
    const struct host *host = run_host->host;
    const char *listed = str_or(host->internal_address, host->address);
    return str_or(str_or(run_host->address, json_member(run->target.masters, host->name)),
                  ipv4_parse(listed, &number) ? listed : NULL);
}

void masters_resolve(struct run *run)
{
    struct target *target = &run->target;
    if (!has_purpose(run, TO_BUILD) || target->adopted)
        return;
    target->endpoint = str_or(str_or(run->cluster->kubernetes.endpoint, target->endpoint),
                              has_several_masters(run) ? API_PROXY_ENDPOINT : NULL);
    json_t *masters = json_object();
    EACH_MASTER(run_host, run)
        if (address_of(run, run_host))
            json_set_member(masters, run_host->host->name, json_string(address_of(run, run_host)));
    /* An older inventory must not cut the nodes off from masters that it does not know. */
    JSON_EACH(node, run->unlisted_nodes) {
        const char *name = json_text(node, "metadata.name");
        if (node_is_master(node) && json_member(target->masters, name))
            json_set_member(masters, name, json_object_get(target->masters, name));
    }
    target->masters = target->endpoint ? masters : NULL;
}

static const char *config_on(const struct run_host *run_host)
{
    return run_host->facts ? facts_text(run_host->facts, ENCRYPTION_CONFIG) : NULL;
}

void encryption_resolve(struct run *run)
{
    if (!strlist_has(run->query->files, ENCRYPTION_CONFIG))
        return;
    const char *config = config_on(run->master);
    bool has_data = run->options.step_options.backup || run->target.adopted;
    EACH_HOST(run_host, run) {
        bool is_live =
            run_host->facts && !run_host->stopped && facts_has_path(run_host->facts, ETCD_DATA);
        if (encryption_key(config_on(run_host)))
            secret_register(encryption_key(config_on(run_host)));
        has_data |= is_live;
        config = config || !is_live ? config : config_on(run_host);
    }
    bool starts = !has_data && has_purpose(run, TO_BUILD);
    run->target.encryption = !config && starts ? encryption_config(NULL, true) : config;
}
