/* Runs an action's script. It waits for an earlier run's script, and retries transient errors. */
#include "base/retry.h"
#include "cluster/access.h"
#include "engine/internal.h"
#include "format/template.h"

enum {
    STEP_IS_RUNNING = 76, /* locked.sh's status */
    NETWORK_ATTEMPTS = 6,
    LONGEST_BACKOFF = SECONDS(15),
    LOCK_TIMEOUT = MINUTES(20),
};

/* As apt, dpkg, dnf and curl put it. */
static const char *const lock_errors[] = {"Could not get lock", "locked by another process", NULL};
static const char *const network_errors[] = {"returned error: 429",
                                             "returned error: 50",
                                             " 429  ",
                                             " 500  ",
                                             " 502  ",
                                             " 503  ",
                                             " 504  ",
                                             "Status code: 429",
                                             "Status code: 50",
                                             "Connection reset",
                                             "Connection failed",
                                             "Failed to connect",
                                             "Could not connect",
                                             "Temporary failure",
                                             "timed out",
                                             "Empty reply",
                                             "transfer closed",
                                             "end of response",
                                             "unexpected eof",
                                             "Operation too slow",
                                             NULL};
/* Someone else's broken source is named in these outputs too, and is not the cause. */
static const char *const permanent_errors[] = {"dpkg: error processing", "Sub-process",
                                               "wrong checksum", NULL};

static const char *line_with(const char *output, const char *const *patterns)
{
    struct strlist lines = str_lines(output);
    for (size_t i = lines.count; i--;)
        for (const char *const *pattern = patterns; *pattern; pattern++)
            if (str_contains(lines.items[i], *pattern))
                return lines.items[i];
    return NULL;
}

const char *transient_error(const char *output, bool *is_lock)
{
    output = output_of_last_command(output);
    const char *tail = str_last_lines(output, 12), *lock = line_with(tail, lock_errors);
    *is_lock = lock;
    return lock                                  ? lock
           : line_with(output, permanent_errors) ? NULL
                                                 : line_with(tail, network_errors);
}

static int await_earlier_run(struct job *job, struct run_host *run_host, struct error *err)
{
    struct remote_output output;
    job_note(job, "wait for this step of an earlier connection, which still runs on the host");
    const char *script =
        template_script("host/await-step.sh", json_pack("{s:s}", "lock", job->task->step->name));
    if (run_host_watch(job->run, run_host, script, run_deadline(job->run, MINUTES(90)), &output,
                       err)) {
        error_prefix(err, "waiting for the step that still runs");
        return -1;
    }
    run_emit(job->run, (struct event){EVENT_OUTPUT, job->run_host->host, job->task->step->name,
                                      .detail = output.out});
    return fail(err, ERROR_CONFLICT, "the step of an earlier connection has ended");
}

int job_run_script(struct job *job, const struct action *action, const char *script,
                   millis deadline, struct remote_output *output, struct error *err)
{
    const char *step = job->task->step->name;
    const char *locked = template_script("host/locked.sh", json_pack("{s:s}", "lock", step));
    struct run_host *run_host = action->on_the_master ? job->run->master : job->run_host;
    if (run_host_feed(job->run, run_host, str_format("%s%s", locked, script), action->input,
                      deadline, output, err))
        return -1;
    if (output->status == STEP_IS_RUNNING &&
        str_starts(output->out, "gkube: the step is still running"))
        return await_earlier_run(job, run_host, err);
    output->out = str_format("%s%s", output->out, output->errors);
    if (*output->out)
        run_emit(job->run,
                 (struct event){EVENT_OUTPUT, job->run_host->host, step, .detail = output->out});
    return 0;
}

int job_run_with_retries(struct job *job, const struct action *action, const char *script,
                         millis deadline, struct remote_output *output, struct error *err)
{
    millis lock_deadline = MIN(deadline, clock_now() + LOCK_TIMEOUT);
    struct retry retry = {deadline, SECONDS(1), LONGEST_BACKOFF};
    for (int failures = 0;;) {
        if (job_run_script(job, action, script, deadline, output, err))
            return -1;
        bool is_lock = false;
        const char *cause = output->status ? transient_error(output->out, &is_lock) : NULL;
        failures += !is_lock;
        if (!cause || failures == NETWORK_ATTEMPTS)
            return 0;
        job_note(job, str_format("trying again in %s: %.200s", duration_text(retry.pause), cause));
        retry.deadline = is_lock ? lock_deadline : deadline;
        if (retry_wait(&retry, is_lock ? "the package lock" : "the server", err)) {
            error_set_detail(err, cause);
            return -1;
        }
    }
}

const char *action_script(const struct action *action, const struct step_context *ctx)
{
    if (!action->uses_network && action->kind != ACTION_FETCH && action->kind != ACTION_PACKAGES)
        return action->script;
    struct site_proxy proxy = proxy_for(ctx);
    if (!proxy.url || (proxy.is_the_package_managers && action->kind == ACTION_PACKAGES))
        return action->script;
    json_t *variables =
        json_pack("{s:s, s:s}", "http_proxy", proxy.url, "no_proxy", no_proxy_list(ctx));
    return str_format("%s%s", template_script("host/proxy.sh", variables), action->script);
}
