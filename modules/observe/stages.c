/* Several workflows in one run. */
#include "observe/internal.h"

int run_continue(struct run *run, const struct workflow *workflow, const bool *selected,
                 struct error *err)
{
    run_set_workflow(run, workflow,
                     selected ? selected : NEW_ARRAY(bool, run->cluster->host_count));
    /* What the master's steps change here is the cluster's, so its maintenance does not matter. */
    run->master->selected |= !selected;
    if (run_read_api(run, err))
        return -1;
    EACH_HOST(run_host, run)
        if (run_host->selected && !run_host->stopped && run_host_refresh(run, run_host, err))
            return -1;

    run_predict(run);
    run_execute(run);

    EACH_HOST(run_host, run)
        EACH_TASK(task, run_host, run)
            run_host->changed_later |= task->outcome == OUTCOME_CHANGED;
    EACH_HOST(run_host, run) {
        EACH_TASK(task, run_host, run) {
            if (task->outcome == OUTCOME_FAILED) {
                *err = *task->error;
                return -1;
            }
        }
    }
    return deadline_check(run->options.deadline, "the next steps", err);
}

int run_interlude(struct run *run, int (*stages)(struct run *run, struct error *err),
                  struct error *err)
{
    const struct workflow *workflow = run->workflow;
    const struct cluster *cluster = run->cluster;
    struct run_host *before = NEW_ARRAY(struct run_host, cluster->host_count);
    for (size_t i = 0; i < cluster->host_count; i++)
        before[i] = (struct run_host){.selected = run->hosts[i].selected,
                                      .skipped = run->hosts[i].skipped,
                                      .tasks = run->hosts[i].tasks};
    int result = run_read_api(run, err) ? -1 : stages(run, err);
    run->workflow = workflow;
    run->cluster = cluster;
    run->acted = true;
    for (size_t i = 0; i < cluster->host_count; i++) {
        run->hosts[i].selected = before[i].selected;
        run->hosts[i].skipped = before[i].skipped;
        run->hosts[i].tasks = before[i].tasks;
    }
    return result;
}
