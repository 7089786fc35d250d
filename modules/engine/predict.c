/* The dry run: every task is decided on the facts as they are, in the workflow's order. */
#include "engine/drift.h"
#include "engine/internal.h"

static bool changes(const struct task *task)
{
    return task->predicted.count && !task->step->is_check;
}

static void follow(struct task *task, const struct member *owner, const char *const *needs,
                   const struct run *run)
{
    for (; needs && *needs; needs++) {
        const struct task *needed = member_task(run, owner, *needs);
        if (!needed)
            continue;
        task->ahead |= needed->ahead || changes(needed);
        if (owner == task->member && needed->outcome >= OUTCOME_SKIPPED)
            task->outcome = OUTCOME_SKIPPED;
    }
}

static int decide(struct run *run, struct task *task, struct scene *scene, struct error *err)
{
    const struct step *step = task->step;
    if ((step->reads_node || step->objects) && !scene->api_answers && !scene->ahead)
        return fail_for_silent_api(run, err);
    if (scene->api_answers && drift_read(run->kube, step, scene, err))
        return -1;
    return plan_decide(&task->predicted, step, err);
}

static void predict_task(struct run *run, struct task *task, bool host_changes)
{
    struct member *member = task->member;
    const struct step *step = task->step;
    follow(task, member, step->needs, run);
    follow(task, run->master, step->needs_master, run);

    struct scene *scene = NEW(struct scene);
    *scene = member_scene(run, member);
    scene->ahead = task->ahead;
    scene->host_changed = host_changes;
    task->predicted.scene = scene;
    bool is_admitted = step->is_for_maintenance
                           ? !member->selected
                           : !run->workflow->admits || run->workflow->admits(step, scene);
    task->applies = is_admitted && (!step->applies || step->applies(scene));

    struct error err = {0};
    if (!task->applies || decide(run, task, scene, &err) == 0)
        return;
    task->predicted.count = 0;
    /* What follows from an earlier refusal is no news, and busy is no failure. */
    if (task->outcome == OUTCOME_SKIPPED || err.code == ERROR_BUSY)
        return;
    task->outcome = OUTCOME_FAILED;
    task->error = member_fail(run, member, step->name, &err);
    for (size_t i = 0; i < task->predicted.problem_count; i++)
        member_fail(run, member, step->name, &task->predicted.problems[i]);
    member->stopped |= !step->is_check;
}

static void predict_member(struct run *run, struct member *member)
{
    bool takes_part = member->selected && !member->stopped, host_changes = false;
    EACH_TASK(task, member, run) {
        if (takes_part ||
            (task->step->is_for_maintenance && str_equal(member->skipped, SKIPPED_IN_MAINTENANCE)))
            predict_task(run, task, host_changes);
        else
            task->outcome = OUTCOME_SKIPPED;
        host_changes |= changes(task);
    }
}

void run_predict(struct run *run)
{
    predict_member(run, run->master);
    EACH_MEMBER(member, run)
        if (member != run->master)
            predict_member(run, member);
}
