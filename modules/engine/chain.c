/* The slowest chain: from the task that ended last, back through whatever each waited longest for.
 */
#include "engine/chain.h"

#include "engine/internal.h"

enum {
    PROMPTLY = 20, /* a task that starts later than this after its needs has waited for more */
    SHORTEST_GAP = SECONDS(1), /* a shorter one counts towards a neighbouring link */
};

static const struct task *later(const struct task *one, const struct task *other)
{
    return !one || (other && other->ended > one->ended) ? other : one;
}

static const struct task *last_of(const struct run *run, const struct task *task,
                                  const struct run_host *owner, const struct step *const *needs)
{
    const struct task *last = NULL;
    for (; needs && *needs; needs++) {
        const struct task *needed = run_host_task(run, owner, *needs);
        if (needed && needed->ended < task->ended)
            last = later(last, needed);
    }
    return last;
}

static const struct task *awaited_longest(const struct run *run, const struct task *task)
{
    const struct step *step = task->step;
    const struct task *last = last_of(run, task, task->run_host, task->needs);
    if (!task->applies)
        return last;
    last = later(last, last_of(run, task, run->master, step->needs_master));
    EACH_HOST(run_host, run) {
        if (run_host->host->is_master)
            last = later(last, last_of(run, task, run_host, step->needs_masters));
        last = later(last, last_of(run, task, run_host, STEPS(step->follows)));
    }
    return last;
}

static millis end_of(const struct task *task)
{
    return task->began + task->duration;
}

/* `newest_first` has the tasks that ran, by how many ended after them. */
static const struct task *held_up_by(const struct run *run, const struct task *task,
                                     const struct task *const *newest_first, size_t count)
{
    const struct task *need = awaited_longest(run, task);
    while (need && !need->began)
        need = awaited_longest(run, need);
    if (need && task->began - end_of(need) <= PROMPTLY)
        return need;
    /* It waited for its turn, under --parallel or behind a step that must be alone. */
    for (size_t at = run->tasks_ended - task->ended + 1; at < count; at++)
        if (newest_first[at] && end_of(newest_first[at]) <= task->began)
            return newest_first[at];
    return need;
}

void chain_extend(struct run *run)
{
    size_t count = run->cluster->host_count * run->workflow->step_count, length = 0;
    const struct task **newest_first = NEW_ARRAY(const struct task *, count), *last = NULL;
    EACH_HOST(run_host, run) {
        EACH_TASK(task, run_host, run) {
            if (!task->began)
                continue;
            newest_first[run->tasks_ended - task->ended] = task;
            last = later(last, task);
        }
    }

    struct chain_link *links = NULL;
    for (const struct task *task = last; task; task = held_up_by(run, task, newest_first, count))
        if (task->duration)
            APPEND(links, length) = (struct chain_link){task->run_host->host, task->step->name,
                                                        task->duration, task->began};
    while (length--)
        APPEND(run->chain, run->chain_length) = links[length];
}

void chain_add(struct run *run, const char *what, millis began)
{
    APPEND(run->chain, run->chain_length) =
        (struct chain_link){NULL, what, clock_now() - began, began};
}

void chain_continue(struct run *run, const struct run *previous)
{
    struct chain_link *links = NULL;
    size_t length = 0;
    for (size_t i = 0; i < previous->chain_length; i++)
        APPEND(links, length) = previous->chain[i];
    for (size_t i = 0; i < run->chain_length; i++)
        APPEND(links, length) = run->chain[i];
    run->chain = links;
    run->chain_length = length;
}

void chain_span(struct run *run, millis began, millis ended)
{
    struct chain_link *links = NULL;
    size_t length = 0;
    millis reached = began;
    for (size_t i = 0; i < run->chain_length; i++) {
        struct chain_link link = run->chain[i];
        if (link.began - reached >= SHORTEST_GAP) {
            APPEND(links, length) =
                (struct chain_link){NULL, i ? "wait" : "prepare", link.began - reached, reached};
            reached = link.began;
        }
        /* Gathering facts includes the wait for the lock, which has its own link before it. */
        millis duration = MAX(link.began + link.duration - reached, 0);
        APPEND(links, length) = (struct chain_link){link.host, link.step, duration, reached};
        reached += duration;
    }
    if (length && ended - reached < SHORTEST_GAP)
        links[length - 1].duration += ended - reached;
    else
        APPEND(links, length) = (struct chain_link){NULL, "finish", ended - reached, reached};
    run->chain = links;
    run->chain_length = length;
}
