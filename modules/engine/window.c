/*
 * A host's maintenance window. The first action that needs a drain opens it: consent, a slot of
 * --max-unavailable, etcd's quorum, cordon, drain. Later steps find it open. The step that has
 * `closes_window` uncordons the node after its checks; in a workflow without one, the last step
 * that drains does. A failure leaves the window open, and its slot is given to no other node.
 *
 * A node's checks may need steps of a control-plane node, and those may need a slot too. So a node
 * asks for one only after such steps have gone as far as they can without it.
 *
 * The Node's annotations are its record, so the next run finds the window of one that was killed.
 * A task with effects also has its host to itself.
 */
#include "engine/internal.h"

#define RETURN_TIMEOUT MINUTES(10)

/* Rises whenever a task that waits may be able to go on. Never 0. */
static size_t progress_count(const struct run *run)
{
    return 1 + run->tasks_ended + run->wakeups;
}

static void wake_waiting_tasks(struct run *run)
{
    run->wakeups++;
    pthread_cond_broadcast(&run->progress);
}

/* With the lock held. Wakes now and then to notice an interruption or the run's deadline. */
static int await_progress(struct job *job, const char *awaited, struct error *err)
{
    struct run *run = job->run;
    job->task->waits_at = progress_count(run);
    clock_wait(&run->progress, &run->lock, SECONDS(1));
    job->task->waits_at = 0;
    if (!run->is_deadlocked)
        return deadline_check(run->options.deadline, awaited, err);
    error_set(err, ERROR_CONSENT,
              "not taken out of service, because one node's checks need a disruptive change on "
              "another, and they may not be out of service together");
    return fail_hint(err, "change one node at a time with `--limit`; start with any that gkube "
                          "has cordoned, and then the first control-plane node");
}

bool all_tasks_wait(const struct run *run)
{
    EACH_HOST(run_host, run) {
        if (!run_host->running)
            continue;
        size_t waiting = 0;
        EACH_TASK(task, run_host, run)
            waiting += task->waits_at == progress_count(run);
        if (waiting < run_host->running)
            return false;
    }
    return true;
}

/* With the lock held. A closing step that will never run keeps the window open. */
static const struct task *find_closer(const struct job *job)
{
    const struct task *closer = NULL;
    EACH_TASK(task, job->run_host, job->run) {
        bool is_pending = task->outcome == OUTCOME_PENDING;
        if (task == job->task || !task->applies)
            continue;
        if (task->step->closes_window && (is_pending || task->outcome >= OUTCOME_SKIPPED))
            return task;
        if (is_pending && plan_effects(&task->predicted) & DRAINING_EFFECTS)
            closer = task;
    }
    return closer;
}

/* Whether the task waits, directly or not, for one that a host other than `own` can run now. */
static bool awaits_another_host(const struct run *run, const struct task *task,
                                const struct run_host *own, bool *seen)
{
    bool is_ready = true;
    for (const struct task *const *each = task_needs(run, task); *each; each++) {
        const struct task *needed = *each;
        if (needed->outcome != OUTCOME_PENDING)
            continue;
        is_ready = false;
        bool *was_seen = &seen[(needed->run_host - run->hosts) * run->workflow->step_count +
                               (needed - needed->run_host->tasks)];
        if (*was_seen)
            continue;
        *was_seen = true;
        if (awaits_another_host(run, needed, own, seen))
            return true;
    }
    return is_ready && task->run_host != own;
}

static bool checks_await_another_host(const struct job *job)
{
    SCRATCH(scratch);
    const struct run *run = job->run;
    const struct task *closer = find_closer(job);
    bool *seen = NEW_ARRAY(bool, run->cluster->host_count * run->workflow->step_count);
    return closer && awaits_another_host(run, closer, job->run_host, seen);
}

static bool needs_slot(const struct job *job)
{
    const struct run_host *run_host = job->run_host;
    bool in_service = facts_joined(run_host->facts) || run_host->facts->workloads.count;
    return in_service && cluster_outlives_run(&job->ctx) &&
           !node_cordon_reason(run_host->node.node);
}

/* Masters go one at a time, and first: other nodes' checks may wait for their steps. */
static bool has_free_slot(const struct run *run, size_t slots, bool is_master)
{
    if (run->unavailable >= slots)
        return false;
    return is_master ? !run->lacks_a_master : run->lacks_a_master || !run->waiting_masters;
}

/* How this run's attempt to uncordon the node stands. */
static enum outcome closing_outcome(const struct run *run, const struct run_host *run_host)
{
    EACH_TASK(task, run_host, run)
        if (task->applies && task->step->closes_window)
            return task->outcome;
    return OUTCOME_SKIPPED;
}

/* Nodes that an earlier run took out of service count, until this one has brought them back. */
static size_t count_slots(struct run *run)
{
    size_t slots = run->options.max_unavailable, hopeless = 0;
    EACH_HOST(run_host, run) {
        if (run_host->host->maintenance ||
            !str_equal(node_cordon_reason(run_host->node.node), CORDONED_TO_DRAIN))
            continue;
        enum outcome outcome = closing_outcome(run, run_host);
        slots -= slots && outcome != OUTCOME_OK && outcome != OUTCOME_CHANGED;
        if (outcome > OUTCOME_CHANGED && ++hopeless == run->options.max_unavailable)
            run->left_broken = run_host->host;
    }
    return slots;
}

static int take_slot(struct job *job, struct error *err)
{
    struct run *run = job->run;
    bool is_master = job->run_host->host->is_master;
    int result = 0;
    run->waiting_masters += is_master;
    while (!result && !has_free_slot(run, count_slots(run), is_master) && !run->left_broken)
        result = await_progress(job, "another node to come back", err);
    run->waiting_masters -= is_master;
    if (result)
        return -1;
    if (run->left_broken) {
        error_set(err, ERROR_CONSENT, "not taken out of service, because %s did not come back",
                  run->left_broken->name);
        return fail_hint(err, "fix that node first, or set `maintenance: true` on it");
    }
    run->unavailable++;
    run->lacks_a_master |= is_master;
    job->run_host->window.holds_slot = true;
    return 0;
}

int window_reserve(struct job *job, struct error *err)
{
    struct run *run = job->run;
    struct run_host *run_host = job->run_host;
    int result = 0;
    pthread_mutex_lock(&run->lock);
    run_host->working--;
    wake_waiting_tasks(run);
    bool drains = plan_effects(&job->plan) & DRAINING_EFFECTS;
    /* The host's other steps still start meanwhile, since the other hosts may need them. */
    while (!result && drains && job->ctx.node.node && needs_slot(job) &&
           !(run_host->window.holds_slot && run_host->window.is_open) &&
           checks_await_another_host(job))
        result = await_progress(job, "the steps of a control-plane node", err);
    run_host->want_to_be_alone++;
    while (run_host->working && !result)
        result = await_progress(job, "the host's other steps", err);
    run_host->working++;
    job->alone = true;

    if (!result && needs_slot(job) && !run_host->window.holds_slot)
        result = take_slot(job, err);
    run_host->window.is_draining = run_host->window.holds_slot && drains;
    pthread_mutex_unlock(&run->lock);
    return result;
}

static int patch_node(struct job *job, const char *summary, const json_t *patch, struct error *err)
{
    job_announce(job, summary, NULL);
    return kube_patch(job->run->kube, node_path(node_name(job->run_host->host)), patch, err);
}

/* A node that the operator cordoned stays cordoned, whatever becomes of the window. */
static int cordon(struct job *job, struct error *err)
{
    struct window *window = &job->run_host->window;
    const json_t *node = job->ctx.node.node;
    const char *reason = node_is_cordoned(node) ? node_cordon_reason(node) : NULL;
    if (node_is_cordoned(node) && !reason)
        return 0;
    if (!window->is_open)
        window->earlier_cordon = reason;
    window->is_open = true;
    if (str_equal(reason, CORDONED_TO_DRAIN))
        return 0;
    json_t *patch = cordon_patch(CORDONED_TO_DRAIN);
    const char *owner =
        str_format("%s, to %s", str_or(job->run->options.holder, "gkube"), plan_causes(&job->plan));
    json_object_update_recursive(patch, annotation_patch(CORDON_OWNER, str_printable(owner)));
    return patch_node(job, "cordon the node", patch, err);
}

int window_enter(struct job *job, struct error *err)
{
    struct strlist affected;
    unsigned effects = plan_effects_on_workloads(&job->plan, &job->ctx, &affected);
    if (effects & ~job->run_host->approved)
        return refuse_effects(effects, &job->plan, affected, err);
    struct strlist outside = job->ctx.facts->workloads;
    if (!outside.count && job->run_host->will_reboot)
        outside = job->ctx.facts->logins;
    if (effects && job->run_host->only_drains && outside.count)
        return refuse_effects(EFFECT_DISRUPT, &job->plan, outside, err);

    if (plan_effects(&job->plan) & EFFECT_DISRUPT && masters_check_quorum(job, err))
        return -1;

    json_t *node = job->ctx.node.node;
    if (!node || !job->ctx.api_answers || !cluster_outlives_run(&job->ctx) ||
        !(plan_effects(&job->plan) & DRAINING_EFFECTS))
        return 0;
    if (lease_check(job->run, err) || cordon(job, err) || drain_node(job, err))
        return -1;
    job->drained = true;
    return 0;
}

static int await_return(struct job *job, struct error *err)
{
    job_announce(job, "wait for the node to come back", NULL);
    const struct facts *facts = run_host_read_facts(job->run, job->run_host, err);
    if (!facts)
        return -1;
    bool has_rebooted = !str_equal(facts->boot_id, job->ctx.facts->boot_id);
    if (has_rebooted && facts_check_boot(facts, err))
        return -1;

    json_t *node;
    struct kube_wait wait = {node_path(node_name(job->run_host->host)),
                             "the node to be Ready again", node_is_ready_since_boot, facts->boot_id,
                             run_deadline(job->run, RETURN_TIMEOUT)};
    return kube_wait(job->run->kube, &wait, &node, err);
}

/* Without changes, the node goes back to how it was found. */
static int close_window(struct job *job, struct error *err)
{
    struct window *window = &job->run_host->window;
    const char *reason = window->has_changes ? NULL : window->earlier_cordon;
    window->is_open = window->has_changes = false;
    if (str_equal(reason, CORDONED_TO_DRAIN))
        return 0;
    return patch_node(job, reason ? "keep the node cordoned" : "uncordon the node",
                      cordon_patch(reason), err);
}

int window_leave(struct job *job, bool succeeded, struct error *err)
{
    struct run *run = job->run;
    struct window *window = &job->run_host->window;
    bool leaves = job->drained && leaves_the_cluster(&job->ctx);
    /* One that was not Ready before may need the steps that follow this one. */
    bool returns = succeeded && job->drained && !leaves && !run->workflow->only_evicts &&
                   node_is_ready(job->ctx.node.node);
    int result = returns ? await_return(job, err) : 0;

    pthread_mutex_lock(&run->lock);
    bool takes_part = job->alone || window->closer == job->task;
    if (takes_part) {
        bool failed = result || (!succeeded && err->code != ERROR_BUSY);
        window->is_broken |= failed && (job->acted || window->has_changes);
        window->is_open &= !leaves && !job->task->step->closes_window;
        window->has_changes = window->is_open && (window->has_changes || job->acted);
        window->closer = window->has_changes ? find_closer(job) : NULL;
    }
    bool closes = takes_part && window->is_open && !window->is_broken && !window->closer;
    pthread_mutex_unlock(&run->lock);
    if (closes && close_window(job, succeeded ? err : &(struct error){0}))
        result = -1;

    pthread_mutex_lock(&run->lock);
    job->run_host->want_to_be_alone -= job->alone;
    window->is_draining &= !job->alone;
    pthread_mutex_unlock(&run->lock);
    return result;
}

void window_review(struct run *run, struct run_host *run_host)
{
    struct window *window = &run_host->window;
    enum outcome closing = window->closer ? window->closer->outcome : OUTCOME_OK;
    bool is_broken = window->is_broken || closing >= OUTCOME_SKIPPED;
    if (!window->holds_slot)
        return;
    if (!is_broken && (run_host->want_to_be_alone || closing == OUTCOME_PENDING))
        return;
    window->holds_slot = false;
    if (is_broken) {
        run->left_broken = run_host->host;
    } else {
        run->unavailable--;
        run->lacks_a_master &= !run_host->host->is_master;
    }
    wake_waiting_tasks(run);
}
