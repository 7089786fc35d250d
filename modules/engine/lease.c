/*
 * The cluster's lock is a lease in a file on each master, so it works before the API exists. A run
 * holds it while more than half of the masters have granted it. A thread for each master renews its
 * grant, which runs out by itself if gkube is killed. While too few can be renewed (a master may be
 * rebooting), new actions wait; once another run has had the lock, they fail.
 *
 * A run that finds nothing to change needs no lock. So a run may gather facts first and lock
 * afterwards. The facts are valid if nobody has held the lease since it began to gather them.
 */
#include <stdatomic.h>

#include "base/crypto.h"
#include "base/parallel.h"
#include "base/retry.h"
#include "engine/chain.h"
#include "engine/internal.h"
#include "format/template.h"

enum {
    LEASE_SECONDS = 20,
    HELD_BY_ANOTHER = 75
};
#define RENEW_EVERY SECONDS(4)

struct grant {
    struct lease *lease;
    struct run_host *run_host;
    _Atomic millis valid_until; /* 0 until it is given */
    struct error refusal;
    bool has_thread;
    pthread_t thread;
};

struct lease {
    struct run *run;
    const char *id;
    struct grant *grants;
    size_t grant_count, needed;
    atomic_bool lost;
    bool ending;
    pthread_mutex_t lock;
    pthread_cond_t ended;
};

/* When the run began to gather facts, by that master's clock; if anything, too early. */
static const char *uptime_at_start(const struct run *run, const struct facts *facts)
{
    long uptime = 0;
    str_to_long(strlist_join(facts_found(facts, "uptime"), ""), &uptime);
    return str_format("%ld", uptime - (long)((facts->read_at - run->looked_at) / 1000) - 1);
}

static int ask(struct grant *grant, int seconds, struct error *err)
{
    SCRATCH(scratch);
    struct run *run = grant->lease->run;
    millis asked = clock_now();
    const struct facts *seen = run->lease || grant->valid_until ? NULL : grant->run_host->facts;
    json_t *variables =
        json_pack("{s:s, s:s, s:i, s:b, s:s?, s:s?}", "id", grant->lease->id, "holder",
                  str_or(run->options.holder, "gkube"), "seconds", seconds, "renewing",
                  grant->valid_until != 0, "looked_at", seen ? uptime_at_start(run, seen) : NULL,
                  "boot_id", seen ? seen->boot_id : NULL);
    struct remote_output output;
    millis timeout = grant->valid_until ? SECONDS(10) : SECONDS(30);
    if (run_host_script(run, grant->run_host, template_script("host/lease.sh", variables),
                        asked + timeout, &output, err))
        return -1;
    if (output.status == HELD_BY_ANOTHER) {
        error_set(err, ERROR_LOCKED, "the cluster is locked by %s", str_trim(output.out));
        return fail_hint(err,
                         "wait for that run with `--lock-timeout 30m`; if it was killed, the lock "
                         "expires within %d seconds",
                         LEASE_SECONDS);
    }
    if (output.status) {
        error_set(err, ERROR_COMMAND, "could not lock the cluster");
        error_set_detail(err, output.errors);
        return -1;
    }
    /* The host counts whole seconds. */
    grant->valid_until = seconds ? asked + SECONDS(seconds - 1) : 0;
    return 0;
}

static size_t count_valid(const struct lease *lease)
{
    size_t count = 0;
    for (size_t i = 0; i < lease->grant_count; i++)
        count += clock_now() < lease->grants[i].valid_until;
    return count;
}

static bool sleeps_until_renewal(struct lease *lease)
{
    pthread_mutex_lock(&lease->lock);
    if (!lease->ending)
        clock_wait(&lease->ended, &lease->lock, RENEW_EVERY);
    bool goes_on = !lease->ending && !lease->lost;
    pthread_mutex_unlock(&lease->lock);
    return goes_on;
}

static void *keep_renewing(void *context)
{
    struct grant *grant = context;
    struct lease *lease = grant->lease;
    SCRATCH(scratch);
    struct error err = {0};
    while (sleeps_until_renewal(lease)) {
        if (!ask(grant, LEASE_SECONDS, &err) || err.code != ERROR_LOCKED)
            continue;
        /* Another run can get a master that has rebooted, but not the lock while the others hold.
         */
        grant->valid_until = 0;
        if (count_valid(lease) < lease->needed)
            lease->lost = true;
    }
    return NULL;
}

static void ask_first(size_t index, void *context)
{
    struct grant *grant = &((struct lease *)context)->grants[index];
    const struct run_host *run_host = grant->run_host;
    grant->refusal =
        run_host->read_error && !run_host->facts ? *run_host->read_error : (struct error){0};
    if (!grant->refusal.code)
        ask(grant, LEASE_SECONDS, &grant->refusal);
}

static void join_threads(struct lease *lease)
{
    for (struct grant *grant = lease->grants; grant < lease->grants + lease->grant_count; grant++) {
        if (grant->has_thread)
            pthread_join(grant->thread, NULL);
        grant->has_thread = false;
    }
}

static void release_grants(struct lease *lease)
{
    for (size_t i = 0; i < lease->grant_count; i++)
        if (clock_now() < lease->grants[i].valid_until)
            ask(&lease->grants[i], 0, &(struct error){0});
}

/* One master that another run holds stops this run: an older inventory may list only that one. */
static int ask_all(struct lease *lease, struct error *err)
{
    parallel_for(lease->grant_count, lease->grant_count, ask_first, lease);
    for (struct grant *grant = lease->grants; grant < lease->grants + lease->grant_count; grant++) {
        bool fails_late = lease->run->options.looks_first && grant->run_host->facts;
        if (grant->refusal.code == ERROR_LOCKED || (grant->refusal.code && fails_late)) {
            release_grants(lease);
            *err = grant->refusal;
            return -1;
        }
    }
    return 0;
}

static int ask_until_timeout(struct lease *lease, struct error *err)
{
    struct run *run = lease->run;
    millis deadline = run_deadline(run, run->options.lock_timeout);
    for (bool first = true; ask_all(lease, err); first = false) {
        run->was_overtaken = run->options.looks_first;
        if (run->was_overtaken || clock_now() >= deadline || interrupt_requested())
            return -1;
        if (first)
            run_emit(run, (struct event){EVENT_NOTE,
                                         .message = str_format("waiting: %s", err->message)});
        /* A random delay, so that two runs that each got some of the masters do not collide again.
         */
        clock_sleep(500 + (unsigned char)*random_text(1) % 32 * 30);
    }
    return 0;
}

int lease_acquire(struct run *run, struct error *err)
{
    struct lease *lease = NEW(struct lease);
    size_t masters = cluster_master_count(run->cluster), granted = 0;
    *lease = (struct lease){run, random_text(16), NEW_ARRAY(struct grant, masters), masters,
                            .needed = masters / 2 + 1};
    for (size_t i = 0; i < masters; i++)
        lease->grants[i] = (struct grant){lease, &run->hosts[i], .valid_until = 0};
    millis asked = clock_now();
    if (ask_until_timeout(lease, err))
        return -1;
    if (run->options.lock_timeout)
        chain_add(run, "lock", asked);
    for (struct grant *grant = lease->grants; grant < lease->grants + masters; grant++) {
        granted += grant->valid_until != 0;
        if (!grant->valid_until)
            run_host_set_read_error(grant->run_host, &grant->refusal);
    }
    /* What is left of a cluster can be taken down however little it is. */
    if (has_purpose(run, TO_DESTROY))
        lease->needed = MIN(lease->needed, granted);

    pthread_mutex_init(&lease->lock, NULL);
    pthread_cond_init(&lease->ended, NULL);
    run->lease = lease;
    for (struct grant *grant = lease->grants; grant < lease->grants + masters; grant++)
        if (grant->valid_until &&
            !(grant->has_thread = !pthread_create(&grant->thread, NULL, keep_renewing, grant)))
            return fail(err, ERROR_COMMAND, "cannot start a thread");
    return granted < lease->needed && masters > 1 ? masters_refuse_minority(run, err) : 0;
}

int lease_after_looking(struct run *run, struct error *err)
{
    bool is_due = false;
    EACH_HOST(run_host, run)
        is_due |=
            run_host->host->is_master &&
            (run_host->facts ? facts_found(run_host->facts, "lease").count : run_host->stopped);
    return is_due && run->options.looks_first && !run->lease ? lease_acquire(run, err) : 0;
}

int run_lock_for_changes(struct run *run, struct error *err)
{
    bool may_change = !run->objects;
    EACH_HOST(run_host, run)
        EACH_TASK(task, run_host, run)
            may_change |= task->predicted.count || task->error;
    return may_change && run->options.looks_first && !run->lease ? lease_acquire(run, err) : 0;
}

int lease_check(struct run *run, struct error *err)
{
    const struct lease *lease = run->lease;
    if (!lease && run->options.looks_first) {
        error_set(err, ERROR_CHECK, "the cluster changed while gkube was gathering facts");
        return fail_hint(err, "run the command again");
    }
    struct retry retry = {run_deadline(run, MINUTES(30)), .pause = 200};
    while (lease && !lease->lost && count_valid(lease) < lease->needed)
        if (retry_wait(&retry, "the control-plane node, to renew the cluster's lock", err))
            return -1;
    if (!lease || !lease->lost)
        return 0;
    error_set(err, ERROR_LOCKED, "another run has taken the cluster's lock");
    return fail_hint(err, "run the command again when it has finished");
}

void lease_release(struct run *run)
{
    struct lease *lease = run->lease;
    if (!lease)
        return;
    pthread_mutex_lock(&lease->lock);
    lease->ending = true;
    pthread_cond_broadcast(&lease->ended);
    pthread_mutex_unlock(&lease->lock);
    join_threads(lease);
    release_grants(lease);
    run->lease = NULL;
}
