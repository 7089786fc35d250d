#include "cli/invocation.h"
#include "format/hostlist.h"
#include "workflows/workflows.h"

static bool has_work(const struct run_host *run_host, const struct run *run)
{
    EACH_TASK(task, run_host, run)
        if (task->predicted.count)
            return true;
    return false;
}

static bool is_adopted(const struct run_host *run_host)
{
    return run_host->facts && facts_adopted(run_host->facts);
}

static const char *adopted_down_listing(const struct run *run)
{
    struct strlist joined = {0}, evicted = {0}, left_without_plugin = {0};
    EACH_HOST(run_host, run) {
        if (run_host->stopped || !has_work(run_host, run))
            continue;
        if (!is_adopted(run_host))
            strlist_add(&joined, run_host->host->name);
        for (size_t i = 0; i < run_host->node.pod_count; i++) {
            const struct pod *pod = &run_host->node.pods[i];
            if (is_adopted(run_host) ? pod->gpus > 0 : pod->is_workload)
                strlist_add(is_adopted(run_host) ? &left_without_plugin : &evicted,
                            str_format("%s/%s", pod->namespace, pod->name));
        }
    }

    struct strbuf text = {0};
    strbuf_addf(&text,
                "This removes what gkube added from the adopted cluster %s, which keeps running.\n",
                run->cluster->name);
    if (joined.count)
        strbuf_addf(&text, "  It drains, resets and removes the nodes that gkube joined: %s.\n",
                    hostlist_fold(joined));
    if (evicted.count)
        strbuf_addf(&text, "  It evicts %s.\n", strlist_summary(evicted, 10));
    if (left_without_plugin.count && !run->target.adopted->had_plugin)
        strbuf_addf(&text, "  These keep their GPUs only until they next restart: %s.\n",
                    strlist_summary(left_without_plugin, 10));
    strbuf_addf(&text, "  It %s the drivers and toolkits that gkube installed.\n",
                run->options.step_options.purge ? "removes" : "keeps");
    return text.data;
}

static const char *workloads_of(const struct run *run)
{
    if (!run || !run->objects)
        return "any pods that run there";
    struct strlist pods = {0};
    EACH_HOST(run_host, run)
        for (size_t i = 0; i < run_host->node.pod_count; i++)
            if (run_host->node.pods[i].is_workload)
                strlist_add(&pods, str_format("%s/%s", run_host->node.pods[i].namespace,
                                              run_host->node.pods[i].name));
    return pods.count
               ? str_format("%s: %s", str_count(pods.count, "pod"), strlist_summary(pods, 10))
               : "no workload pods";
}

/* NULL if there is nothing to destroy. */
static const char *down_listing(const struct run *run)
{
    struct strlist hosts = {0};
    EACH_HOST(run_host, run)
        if (!run_host->stopped && has_work(run_host, run))
            strlist_add(&hosts, run_host->host->name);
    if (!hosts.count)
        return NULL;
    if (run->target.adopted)
        return adopted_down_listing(run);

    return str_format(
        "This destroys the cluster %s on %s.\n  It stops %s.\n  It deletes every "
        "Kubernetes object, etcd's snapshots, the certificates, and pods' local data.\n%s"
        "  It keeps the data in volumes, the container runtime%s.\n",
        run->cluster->name, hostlist_fold(hosts), workloads_of(run),
        run->options.step_options.purge
            ? "  It removes the drivers and toolkits that gkube installed.\n"
            : "",
        run->options.step_options.purge ? " and its images" : " and the drivers");
}

/* Only the nodes that leave an adopted cluster are drained. */
static int refuse_wait(const struct invocation *invocation, struct error *err)
{
    if (!invocation->options->wait_for_jobs || (invocation->run && invocation->run->target.adopted))
        return 0;
    error_set(err, ERROR_USAGE,
              "--wait-for-jobs: `gkube down` destroys this cluster without a drain, so it would "
              "stop the jobs");
    return fail_hint(err,
                     "run it without the flag when `gkube gpus` shows that they have finished");
}

static void report(const struct invocation *invocation)
{
    const struct run *run = invocation->run;
    struct strlist reset = {0}, released = {0}, left = {0};
    json_t *hosts = json_array();
    EACH_HOST(run_host, run) {
        bool is_done = run_host_outcome(run_host, run) <= OUTCOME_CHANGED,
             adopted = is_adopted(run_host);
        strlist_add(!is_done ? &left : adopted ? &released : &reset, run_host->host->name);
        json_push(hosts, json_pack("{s:s, s:b, s:b, s:o}", "name", run_host->host->name, "reset",
                                   is_done && !adopted, "adopted", adopted, "error",
                                   json_error(run_host->error)));
    }
    if (reset.count)
        invocation_print(invocation, "Reset: %s.\n", hostlist_fold(reset));
    if (released.count)
        invocation_print(invocation, "Left as gkube found them%s: %s.\n",
                         run->options.step_options.purge ? ""
                                                         : ", but for GPU drivers and toolkits",
                         hostlist_fold(released));
    if (left.count)
        invocation_print(invocation, "Not %s: %s.\n", run->target.adopted ? "finished" : "reset",
                         hostlist_fold(left));
    json_set(invocation->result, "hosts", hosts);
}

/* Nothing is reset on a machine that is about to be deleted. */
static int down_in_cloud(struct invocation *invocation, struct error *err)
{
    struct fleet *fleet = invocation->fleet;
    json_set(invocation->result, "hosts", json_array());
    if (refuse_wait(invocation, err) || machines_start(invocation, err))
        return -1;
    if (!fleet->cloud.resources.id) {
        invocation_print(invocation, "The cluster has nothing in %s.\n",
                         cloud_place(&fleet->cloud));
        return 0;
    }
    struct strlist names = cloud_machine_names(&fleet->cloud);
    if (fleet_confirm_owner(fleet, &invocation->run, err))
        return -1;
    const char *listing =
        str_format("This destroys the cluster %s in %s.\n  It stops %s.\n  It deletes its network, "
                   "and these machines with their disks: %s.\n",
                   invocation->cluster->name, cloud_place(&fleet->cloud),
                   workloads_of(invocation->run), names.count ? hostlist_fold(names) : "none");
    if (invocation_confirm(invocation, listing, "destroying", err))
        return -1;

    const char *admin_conf = admin_conf_of(invocation->run);
    /* The lock is on a machine that is about to be deleted. */
    run_free(invocation->run);
    invocation->run = NULL;
    int result = fleet_destroy(fleet, err);
    invocation_end_progress(invocation);
    STRLIST_EACH(name, names) {
        bool is_gone = strlist_has(fleet->deleted, name);
        json_push(json_at(invocation->result, "hosts"),
                  json_pack("{s:s, s:b, s:b, s:o}", "name", name, "reset", is_gone, "adopted",
                            false, "error", json_error(is_gone ? NULL : err)));
    }
    if (result)
        return -1;
    remove_default_kubeconfig(invocation->cluster, admin_conf);
    invocation_print(invocation, "Deleted all of the cluster's resources in %s.\n",
                     cloud_place(&fleet->cloud));
    return 0;
}

int command_down(struct invocation *invocation, struct error *err)
{
    if (invocation_load(invocation, err) || invocation_check_name(invocation, err))
        return -1;
    if (invocation->fleet)
        return down_in_cloud(invocation, err);
    if (invocation_observe(invocation, &workflow_down, NULL, err) || refuse_wait(invocation, err) ||
        invocation_confirm(invocation, down_listing(invocation->run),
                           invocation->run->target.adopted ? "leaving" : "destroying", err))
        return -1;

    /* There may be no API to read afterwards. */
    struct run *run = invocation->run;
    const char *admin_conf = admin_conf_of(run);
    consent_confirm(run);
    run_obtain_consent(run);
    run_execute(run);
    invocation_end_progress(invocation);

    if (run_host_outcome(run->master, run) == OUTCOME_CHANGED)
        remove_default_kubeconfig(run->cluster, admin_conf);
    report(invocation);
    return invocation_verdict(invocation, err);
}
