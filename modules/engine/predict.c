/* The dry run: every task is decided on the facts as they are, in the workflow's order. */
#include "engine/drift.h"
#include "engine/internal.h"

bool task_has_changes(const struct task *task)
{
    return task->predicted.count && !task->step->is_check;
}

static void follow(struct task *task, const struct run_host *owner, const struct step *const *needs,
                   const struct run *run)
{
    for (; needs && *needs; needs++) {
        const struct task *needed = run_host_task(run, owner, *needs);
        if (!needed)
            continue;
        task->ahead |= needed->ahead || task_has_changes(needed);
        if (owner == task->run_host && needed->outcome >= OUTCOME_SKIPPED)
            task->outcome = OUTCOME_SKIPPED;
    }
}

static int decide(struct run *run, struct task *task, struct step_context *ctx, struct error *err)
{
    const struct step *step = task->step;
    ctx->declared_objects = step->more_objects ? NULL : task->objects;
    if ((step->reads_node || step->objects) && !ctx->api_answers && !ctx->ahead)
        return fail_for_unreadable_api(run, err);
    if (ctx->api_answers &&
        (step_read_more(run->kube, step, ctx, err) || drift_read(run->kube, step, ctx, err)))
        return -1;
    return plan_decide(&task->predicted, step, err);
}

/* An earlier step may fix what this one fails on. An early failure spares the node a drain, but on
 * a node that is cordoned already it would only block a resumed upgrade or a rollback. A check's
 * failure stops no drain. */
static bool is_decided_later(const struct run *run, const struct task *task)
{
    return run->workflow->is_serial && task->ahead &&
           (task->step->is_check || node_is_cordoned(task->run_host->node.node));
}

static void predict_task(struct run *run, struct task *task, bool host_changes)
{
    struct run_host *run_host = task->run_host;
    const struct step *step = task->step;
    follow(task, run_host, task->needs, run);
    follow(task, run->master, step->needs_master, run);

    struct step_context *ctx = NEW(struct step_context);
    *ctx = host_context(run, run_host);
    ctx->ahead = task->ahead;
    ctx->host_changed = host_changes;
    task->predicted.ctx = ctx;
    bool is_admitted = step->is_for_maintenance
                           ? !run_host->selected
                           : !run->workflow->admits || run->workflow->admits(step, ctx);
    task->applies = is_admitted && (!step->applies || step->applies(ctx));

    struct error err = {0};
    if (!task->applies || decide(run, task, ctx, &err) == 0)
        return;
    task->predicted.count = 0;
    /* An error that follows from an earlier one is not reported, and busy is not a failure. */
    if (task->outcome == OUTCOME_SKIPPED || err.code == ERROR_BUSY || is_decided_later(run, task))
        return;
    task->outcome = OUTCOME_FAILED;
    task->error = run_host_fail(run, run_host, step->name, &err);
    for (size_t i = 0; i < task->predicted.problem_count; i++)
        run_host_fail(run, run_host, step->name, &task->predicted.problems[i]);
    run_host->stopped |= !step->is_check;
}

static void predict_host(struct run *run, struct run_host *run_host)
{
    bool takes_part = run_host->selected && !run_host->stopped, host_changes = false;
    EACH_TASK(task, run_host, run) {
        if (takes_part || (task->step->is_for_maintenance &&
                           str_equal(run_host->skipped, SKIPPED_IN_MAINTENANCE)))
            predict_task(run, task, host_changes);
        else
            task->outcome = OUTCOME_SKIPPED;
        host_changes |= task_has_changes(task);
    }
}

void run_predict(struct run *run)
{
    predict_host(run, run->master);
    EACH_HOST(run_host, run)
        if (run_host != run->master)
            predict_host(run, run_host);
}
