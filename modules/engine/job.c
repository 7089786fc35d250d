/* One task: observe, decide, act. If the host or the cluster changes meanwhile, it starts over. */
#include "base/retry.h"
#include "engine/internal.h"
#include "format/template.h"

enum {
    MOST_ATTEMPTS = 40,
    MOST_RECONNECTIONS = 3,
    RECONNECTION_TIMEOUT = MINUTES(2),
};

static int decide(struct job *job, bool afresh, struct error *err)
{
    if (job_observe(job, afresh, err))
        return -1;
    job->plan = (struct plan){.ctx = &job->ctx};
    return plan_decide(&job->plan, job->task->step, err);
}

static bool is_held_back(const struct job *job)
{
    return job->run_host->stopped && job->plan.count && !job->task->step->is_for_maintenance;
}

static int attempt(struct job *job, bool afresh, struct error *err)
{
    if (decide(job, afresh, err))
        return -1;
    if (is_held_back(job))
        return 0;

    if (plan_effects(&job->plan) && !job->alone) {
        /* The wait can be long, and consent must be checked against the current workloads. */
        if (window_reserve(job, err) || decide(job, true, err))
            return -1;
    }
    if (plan_effects(&job->plan) && window_enter(job, err))
        return -1;
    return plan_execute(job, err);
}

/* What the host was doing goes on meanwhile, unless it lost power. Either way its facts are
 * gathered again. */
static bool reconnects(struct job *job, const struct error *loss)
{
    job_note(job, str_format("connecting again: %s", loss->message));
    run_host_disconnect(job->run, job->run_host);
    struct retry retry = {run_deadline(job->run, RECONNECTION_TIMEOUT), .pause = SECONDS(1)};
    struct error err = {0};
    do {
        SCRATCH(scratch);
        struct remote_output output;
        if (!run_host_script(job->run, job->run_host, template_text("host/await-boot.sh"),
                             run_deadline(job->run, MINUTES(3)), &output, &err))
            return true;
    } while (err.code != ERROR_HOST_KEY && retry_again(&retry));
    return false;
}

static int attempt_with_retries(struct job *job, struct error *err)
{
    int reconnections = 0;
    struct retry retry = {job->run->options.deadline, 200, SECONDS(3)};
    for (job->attempts = 1;; job->attempts++) {
        if (attempt(job, job->attempts > 1, err) == 0)
            return 0;
        if (err->code == ERROR_UNREACHABLE && reconnections++ < MOST_RECONNECTIONS &&
            reconnects(job, err))
            continue;
        if (err->code != ERROR_CONFLICT || job->attempts >= MOST_ATTEMPTS)
            return -1;
        run_emit(job->run, (struct event){EVENT_OUTPUT, job->run_host->host, job->task->step->name,
                                          .detail = str_format("trying again: %s", err->message)});
        if (retry_wait(&retry, "another attempt", err))
            return -1;
    }
}

enum outcome job_perform(struct job *job, struct error *err)
{
    const struct step *step = job->task->step;
    int result = attempt_with_retries(job, err);
    if (window_leave(job, result == 0, err))
        result = -1;

    STRLIST_EACH(note, job->plan.notes)
        run_emit(job->run,
                 (struct event){EVENT_WARNING, job->run_host->host, step->name, .message = note});

    if (result && err->code == ERROR_BUSY && !job->run->options.strict)
        return OUTCOME_BUSY;
    if (result)
        return OUTCOME_FAILED;
    if (is_held_back(job))
        return OUTCOME_SKIPPED;
    return job->acted && !step->is_check ? OUTCOME_CHANGED : OUTCOME_OK;
}
