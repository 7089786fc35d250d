#include "workflows/machines.h"

#include "components/kubernetes/control_plane/control_plane.h"
#include "format/hostlist.h"
#include "format/template.h"
#include "observe/observe.h"
#include "workflows/workflows.h"

#define FIRST_BOOT MINUTES(6)

static const struct workflow hold_to_build = {NULL, 0, .purpose = TO_BUILD, .takes_lease = true};
static const struct workflow hold_to_destroy = {NULL, 0, .purpose = TO_DESTROY,
                                                .takes_lease = true};

static void emit(const struct fleet *fleet, enum event_type type, const struct host *host,
                 const char *message)
{
    SCRATCH(scratch);
    fleet->options.on_event(&(struct event){type, host, type == EVENT_ACTION ? "cloud" : NULL,
                                            .message = event_presentable(message)},
                            fleet->options.context);
}

static void report(const char *machine, const char *message, void *context)
{
    const struct fleet *fleet = context;
    const struct host *host = cluster_host(fleet->audience, machine);
    emit(fleet, EVENT_ACTION, host ? host : fleet->audience->hosts, message);
}

void fleet_attach(struct fleet *fleet, struct run_options options, const struct cluster *audience)
{
    fleet->options = options;
    fleet->audience = audience;
    fleet->cloud.report = report;
    fleet->cloud.context = fleet;
}

static struct run *run_on(const struct fleet *fleet, const struct workflow *workflow,
                          struct strlist names)
{
    const struct cluster *cluster = cloud_cluster(&fleet->cloud, (struct strlist){0});
    bool *selected = NEW_ARRAY(bool, cluster->host_count);
    for (size_t i = 0; i < cluster->host_count; i++)
        selected[i] = strlist_has(names, cluster->hosts[i].name);
    struct run_options options = fleet->options;
    options.selected = selected;
    return run_new(cluster, workflow, &options);
}

static struct strlist the_master(const struct fleet *fleet)
{
    return list_of(LIST_OF(fleet->cloud.cluster->hosts[0].name));
}

static bool has_master(const struct fleet *fleet)
{
    return cloud_machine(&fleet->cloud, the_master(fleet).items[0]);
}

static bool answers(struct remote_pool *pool, const struct host *host, struct error *err)
{
    SCRATCH(scratch);
    struct remote_output output;
    struct remote *remote = remote_open(pool, host, clock_now() + SECONDS(10), err);
    bool ran = remote && !remote_run(remote, template_text("host/await-first-boot.sh"),
                                     clock_now() + MINUTES(5), &output, err);
    remote_close(remote);
    return ran;
}

/* A failure leaves the keys as they were, which is no reason to delete the machine. */
static void follow_host_keys(struct fleet *fleet, struct host *host)
{
    struct error err = {0};
    if (cloud_reread_host_keys(&fleet->cloud, host->name, &err))
        report(host->name, err.message, fleet);
    host->ssh.fingerprints = cloud_machine(&fleet->cloud, host->name)->fingerprints;
}

/*
 * sshd may start before the login's key and sudo are in place, and the first boot may replace the
 * host keys that were published, before the first login or during it. A host that never answers is
 * reported by the run.
 */
static void await_login(struct fleet *fleet, struct remote_pool *pool, struct host *host,
                        millis deadline)
{
    for (const char *reported = NULL;; clock_sleep(SECONDS(1))) {
        struct error err = {0};
        bool answered = answers(pool, host, &err);
        bool mismatch = !answered && err.code == ERROR_HOST_KEY;
        if (mismatch && !host->ssh.fingerprints.count)
            return;
        const char *tried = strlist_join(host->ssh.fingerprints, " ");
        if (answered || mismatch)
            follow_host_keys(fleet, host);
        if (answered)
            return;
        if (deadline_check(deadline, "", &(struct error){0})) {
            if (mismatch && str_equal(tried, strlist_join(host->ssh.fingerprints, " ")))
                emit(fleet, EVENT_WARNING, NULL,
                     str_format("%s offers no host key that the cloud has published for it: its "
                                "image must publish the keys that sshd uses",
                                host->name));
            return;
        }
        const char *status = mismatch
                                 ? "wait for the cloud to publish the host key that sshd offers"
                                 : "wait for SSH, which only cloud.allow_from may reach";
        if (!str_equal(status, reported))
            report(host->name, status, fleet);
        reported = status;
    }
}

static void await_logins(struct fleet *fleet)
{
    struct cluster *cluster = cloud_cluster(&fleet->cloud, (struct strlist){0});
    struct remote_pool *pool = remote_pool_new(fleet->options.credentials);
    millis deadline = MIN(clock_now() + FIRST_BOOT, fleet->options.deadline);
    for (struct host *host = cluster->hosts; host < cluster->hosts + cluster->host_count; host++) {
        const struct machine *machine = cloud_machine(&fleet->cloud, host->name);
        bool is_fresh = machine && (machine->is_booting || strlist_has(fleet->created, host->name));
        if (is_fresh && !machine->absence && !host->maintenance)
            await_login(fleet, pool, host, deadline);
    }
    remote_pool_free(pool);
}

static void note_deletions(struct fleet *fleet, struct strlist names)
{
    STRLIST_EACH(name, names)
        if (!cloud_machine(&fleet->cloud, name))
            strlist_add(&fleet->deleted, name);
}

static int apply_order(struct fleet *fleet, struct order order, struct error *err)
{
    int result = cloud_apply(&fleet->cloud, order, err);
    /* What another run is creating is not this one's to roll back. */
    if (result && err->code == ERROR_LOCKED)
        return -1;
    STRLIST_EACH(name, order.create)
        strlist_add(&fleet->created, name);
    note_deletions(fleet, order.remove);
    return result;
}

int fleet_delete_removed(struct fleet *fleet, const struct run *run, struct error *err)
{
    struct order order = {0};
    EACH_HOST(run_host, run)
        if (run_host->selected && run_host_outcome(run_host, run) <= OUTCOME_CHANGED &&
            cloud_machine(&fleet->cloud, run_host->host->name))
            strlist_add(&order.remove, run_host->host->name);
    return order.remove.count ? apply_order(fleet, order, err) : 0;
}

/* Consent to delete a machine covers its drain, but not the loss of pods' data. */
static int drain_and_delete(struct fleet *fleet, struct strlist names, struct error *err)
{
    struct run *run = run_on(fleet, &workflow_remove_node, names);
    int result = run_observe(run, err);
    if (!result) {
        run_predict(run);
        consent_confirm(run);
        run_obtain_consent(run);
        run_execute(run);
        result = fleet_delete_removed(fleet, run, err);
    }
    EACH_HOST(run_host, run) {
        if (result || !run_host->selected || !cloud_machine(&fleet->cloud, run_host->host->name))
            continue;
        result = run_host->error
                     ? fail(err, run_host->error->code,
                            "%s could not be drained, so its machine stays", run_host->host->name)
                     : deadline_check(0, "the drain", err);
    }
    run_free(run);
    return result;
}

static int apply_order_locked(struct fleet *fleet, struct order order, struct error *err)
{
    const struct machine *master = cloud_machine(&fleet->cloud, the_master(fleet).items[0]);
    /* After a partial creation there is no cluster to lock, and no route to the master. */
    if (!master ||
        (master->absence && cloud_has_key(&fleet->cloud) && fleet->cloud.resources.is_partial))
        return apply_order(fleet, order, err);
    struct run *run = run_on(fleet, &hold_to_build, the_master(fleet));
    int result = run_observe(run, err) ? -1 : apply_order(fleet, order, err);
    run_free(run);
    return result;
}

int fleet_provide(struct fleet *fleet, struct order order, struct error *err)
{
    const struct cloud_resources *resources = &fleet->cloud.resources;
    fleet->is_new = !resources->machine_count;
    /* The old rules may keep the operator from the master, and so from the lock. */
    if (has_master(fleet) && resources->network_differs && !resources->is_partial &&
        cloud_has_key(&fleet->cloud) && apply_order(fleet, (struct order){0}, err))
        return -1;
    await_logins(fleet);
    if (order.remove.count && drain_and_delete(fleet, order.remove, err))
        return -1;
    if (!order.create.count && !resources->network_differs && !resources->is_partial)
        return 0;
    if (apply_order_locked(fleet, (struct order){.create = order.create}, err))
        return -1;
    await_logins(fleet);
    return 0;
}

/* Machines that this process created, and that did not become working nodes. */
struct failed_machines {
    struct strlist idle;
    struct strlist joined; /* these may have pods by now, and go as any node does */
};

/* The API may be down by now, and so know of no Node. */
static bool has_joined(const struct run_host *run_host, const struct run *run)
{
    EACH_TASK(task, run_host, run)
        if (task->step == &step_join && task->outcome == OUTCOME_CHANGED)
            return true;
    return run_host->node.node;
}

static struct failed_machines find_failed(const struct fleet *fleet, const struct run *run)
{
    struct failed_machines failed = {0};
    STRLIST_EACH(name, fleet->created) {
        const struct host *host = run ? cluster_host(run->cluster, name) : NULL;
        const struct run_host *run_host = host ? &run->hosts[host - run->cluster->hosts] : NULL;
        if (!run_host || !has_joined(run_host, run))
            strlist_add(&failed.idle, name);
        else if (!host->is_master && run_host_outcome(run_host, run) > OUTCOME_BUSY)
            strlist_add(&failed.joined, name);
    }
    return failed;
}

static int delete_failed(struct fleet *fleet, struct failed_machines failed, struct error *err)
{
    /* The run's deadline may have cut the wait for an operation short. */
    if (cloud_wait(&fleet->cloud, err))
        return -1;
    if (fleet->is_new) {
        emit(fleet, EVENT_NOTE, NULL, "rolling back: deleting all that this run created");
        return fleet_destroy(fleet, err);
    }
    struct order order = {0};
    STRLIST_EACH(name, failed.idle)
        if (cloud_machine(&fleet->cloud, name))
            strlist_add(&order.remove, name);
    if (order.remove.count || failed.joined.count)
        emit(fleet, EVENT_NOTE, NULL, "rolling back: deleting the new machines that failed");
    if (order.remove.count && apply_order(fleet, order, err))
        return -1;
    return failed.joined.count ? drain_and_delete(fleet, failed.joined, err) : 0;
}

void fleet_roll_back(struct fleet *fleet, struct run *run, const struct error *failure)
{
    struct failed_machines failed = find_failed(fleet, run);
    run_free(run);
    if (!fleet->created.count || fleet->is_verified)
        return;
    fleet->cloud.deadline = fleet->options.deadline = NEVER;
    struct error err = {0};
    bool rolls_back = fleet->cloud.cluster->cloud->rollback && failure->code != ERROR_LOCKED &&
                      !interrupt_requested();
    if (rolls_back && delete_failed(fleet, failed, &err) == 0) {
        if (fleet->is_new)
            emit(fleet, EVENT_WARNING, NULL, "rolled back: nothing is left in the cloud");
        else if (failed.idle.count || failed.joined.count)
            emit(fleet, EVENT_WARNING, NULL, "rolled back: the new machines that failed are gone");
        return;
    }
    if (rolls_back)
        emit(fleet, EVENT_WARNING, NULL, str_format("the rollback failed: %s", err.message));
    emit(fleet, EVENT_WARNING, NULL,
         str_format("whatever was created of %s is kept, and is billed: the same command resumes "
                    "with it, and "
                    "`gkube down` deletes the whole cluster",
                    hostlist_fold(fleet->created)));
}

int fleet_destroy(struct fleet *fleet, struct error *err)
{
    struct strlist names = cloud_machine_names(&fleet->cloud);
    int result = cloud_destroy(&fleet->cloud, err);
    note_deletions(fleet, names);
    return result;
}

int fleet_confirm_owner(struct fleet *fleet, struct run **run, struct error *err)
{
    *run = NULL;
    if (has_master(fleet)) {
        *run = run_on(fleet, &hold_to_destroy, the_master(fleet));
        if (run_observe(*run, err))
            return -1;
    }
    if ((*run && (*run)->master->facts) || cloud_has_key(&fleet->cloud) ||
        fleet->options.allowed & EFFECT_DELETE_MACHINES)
        return 0;
    error_set(err, ERROR_IDENTITY,
              "nothing was changed: the cloud's cluster %s was created with another SSH key, and "
              "its control-plane node refuses your login",
              fleet->cloud.cluster->name);
    return fail_hint(err,
                     "it may be someone else's; if it is yours, add `--allow delete-machines`");
}
