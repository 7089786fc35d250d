/*
 * Such commands renew a certificate or log in somewhere, so they take turns, with each other and
 * with gkube's own questions. One that takes long keeps running but gives up its turn, so that it
 * holds up only the hosts that need its answer.
 */
#include "ssh/config/match_exec.h"

#include <sys/wait.h>
#include <unistd.h>

#include "base/json.h"
#include "base/retry.h"
#include "ssh/process.h"
#include "ssh/prompt.h"

enum {
    LONGEST_TURN = SECONDS(3),
    POLL_EVERY = 2,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t decided = PTHREAD_COND_INITIALIZER;
static struct arena *storage;
static json_t *results; /* by line; null while it runs */
static _Thread_local millis waited;

static bool must_stop(void)
{
    return interrupt_requested() || clock_now() >= prompt_deadline();
}

static bool ends_before(pid_t process, millis deadline, int *status)
{
    struct retry retry = {.deadline = MIN(deadline, prompt_deadline()), .pause = POLL_EVERY};
    while (waitpid(process, status, WNOHANG) == 0)
        if (!retry_again(&retry))
            return false;
    return true;
}

static enum match_result run(const char *line)
{
    struct process_setup setup = {.input = -1, .output = -1, .errors = STDERR_FILENO};
    int status = -1;
    prompt_begin();
    pid_t process = must_stop() ? 0 : process_start(process_in_users_shell(line), setup);
    bool has_ended = process <= 0 || ends_before(process, clock_now() + LONGEST_TURN, &status);
    prompt_end();
    if (!has_ended && !ends_before(process, NEVER, &status))
        process_end(process);
    /* Ctrl-C reaches the command too, and its failure then says nothing of the host. */
    return status == 0 && process > 0 ? MATCH_SUCCEEDED
           : must_stop()              ? MATCH_UNFINISHED
                                      : MATCH_FAILED;
}

/* With the lock held. NULL stands for one that runs. */
static void store(const char *line, const enum match_result *result)
{
    storage = storage ? storage : arena_new();
    struct arena *callers = arena_use(storage);
    results = results ? results : json_object();
    json_object_set_nocheck(results, line, result ? json_integer(*result) : json_null());
    arena_use(callers);
}

enum match_result match_exec(const char *line)
{
    millis began = clock_now();
    pthread_mutex_lock(&lock);
    if (!json_object_get(results, line)) {
        store(line, NULL);
        pthread_mutex_unlock(&lock);
        enum match_result own = run(line);
        pthread_mutex_lock(&lock);
        store(line, &own);
        pthread_cond_broadcast(&decided);
    }
    while (json_is_null(json_object_get(results, line)))
        pthread_cond_wait(&decided, &lock);
    enum match_result result =
        (enum match_result)json_integer_value(json_object_get(results, line));
    pthread_mutex_unlock(&lock);
    waited += clock_now() - began;
    return result;
}

millis match_exec_time(void)
{
    return waited;
}
