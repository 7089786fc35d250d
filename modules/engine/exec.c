#include "engine/exec.h"

#include "base/crypto.h"
#include "base/parallel.h"
#include "base/secret.h"
#include "engine/internal.h"

struct execution {
    const struct exec_options *options;
    struct remote_pool *pool;
    struct exec_result *results;

    pthread_mutex_t lock; /* for events, and for all that follows */
    struct arena *arena;  /* the caller's, which waits meanwhile */
    json_t *texts;        /* by their hash */
    size_t bytes_kept;
};

static void emit(struct execution *execution, struct event event)
{
    pthread_mutex_lock(&execution->lock);
    if (execution->options->on_event)
        execution->options->on_event(&event, execution->options->context);
    pthread_mutex_unlock(&execution->lock);
}

static int run_on(struct execution *execution, const struct host *host,
                  struct remote_output *output, struct error *err)
{
    const struct exec_options *options = execution->options;
    if (deadline_check(options->deadline, "its turn", err))
        return -1;
    const char *note;
    struct remote *remote = pool_log_in(execution->pool, host, options->deadline, &note, err);
    if (!remote)
        return -1;
    if (note)
        emit(execution, (struct event){EVENT_NOTE, host, "connect", .message = note});

    struct remote_command command = {.script = options->script,
                                     .output_limit = EXEC_HOST_LIMIT,
                                     .as_login_user = !options->as_root,
                                     .can_be_stopped = !options->runs_to_end};
    int result = deadline_check(options->deadline, "its turn", err) ||
                 remote_run_command(remote, &command, options->deadline, output, err);
    remote_close(remote);
    return result ? -1 : 0;
}

/* NULL if there is no room for it. */
static const char *keep_text(struct execution *execution, const char *raw)
{
    const char *text = str_printable(secret_redact(raw)), *hash = sha256_hex(text);
    size_t length = strlen(text);
    pthread_mutex_lock(&execution->lock);
    const char *kept = json_member(execution->texts, hash);
    if (!kept && execution->bytes_kept + length <= execution->options->total_limit) {
        struct arena *own = arena_use(execution->arena);
        json_set_member(execution->texts, hash, json_string_nocheck(text));
        arena_use(own);
        execution->bytes_kept += length;
        kept = json_member(execution->texts, hash);
    }
    pthread_mutex_unlock(&execution->lock);
    return kept;
}

static void exec_on_host(size_t index, void *context)
{
    struct execution *execution = context;
    struct exec_result *result = &execution->results[index];
    SCRATCH(scratch);
    struct error err = {0};
    struct remote_output output = {.status = -1, .out = "", .errors = ""};
    bool failed = run_on(execution, result->host, &output, &err);
    const char *out = keep_text(execution, output.out);
    const char *errors = keep_text(execution, output.errors);
    if (!failed && !(out && errors)) {
        failed = true;
        error_set(
            &err, ERROR_COMMAND,
            "the command ended with status %d, but the hosts' output is more than %zu MB in all",
            output.status, execution->options->total_limit >> 20);
        error_set_hint(&err, "filter the output on the hosts, or select fewer hosts with --limit");
    }
    result->status = failed ? -1 : output.status;
    result->out = out ? out : "";
    result->errors = errors ? errors : "";
    if (failed) {
        pthread_mutex_lock(&execution->lock);
        arena_use(execution->arena);
        *(result->error = NEW(struct error)) = err;
        arena_use(scratch.own);
        pthread_mutex_unlock(&execution->lock);
    }
    emit(execution, (struct event){EVENT_HOST_DONE, result->host,
                                   .outcome = result->status ? OUTCOME_FAILED : OUTCOME_OK});
}

void exec_on_hosts(struct exec_result *results, size_t count, const struct exec_options *options)
{
    struct execution execution = {
        .options = options,
        .pool = remote_pool_new(options->credentials),
        .results = results,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .texts = json_object(),
    };
    SCRATCH(scratch);
    execution.arena = scratch.outer;
    parallel_for(count, options->parallel, exec_on_host, &execution);
    remote_pool_free(execution.pool);
}
