/*
 * Such commands may prompt, to renew a certificate or log in somewhere, so they run under the
 * prompt lock. A slow one keeps running but releases the lock, so that it blocks only the hosts
 * that need its result.
 */
#include "ssh/config/match_exec.h"

#include <sys/wait.h>
#include <unistd.h>

#include "base/parallel.h"
#include "base/retry.h"
#include "base/table.h"
#include "ssh/process.h"
#include "ssh/prompt.h"

enum {
    PROMPT_LOCK_LIMIT = SECONDS(3),
    POLL_EVERY = 2,
};

struct command {
    bool is_done;
    enum match_result result;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t finished = PTHREAD_COND_INITIALIZER;
static struct arena *storage;
static struct table commands; /* by line */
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
    bool has_ended = process <= 0 || ends_before(process, clock_now() + PROMPT_LOCK_LIMIT, &status);
    prompt_end();
    if (!has_ended && !ends_before(process, NEVER, &status))
        process_end(process);
    /* Ctrl-C reaches the command too, and its failure then says nothing of the host. */
    return status == 0 && process > 0 ? MATCH_SUCCEEDED
           : must_stop()              ? MATCH_UNFINISHED
                                      : MATCH_FAILED;
}

static struct command *add_command(const char *line)
{
    storage = storage ? storage : arena_new();
    WITHIN(storage);
    return table_put(&commands, line, NEW(struct command));
}

enum match_result match_exec(const char *line)
{
    millis began = clock_now();
    WITH_LOCK(&lock);
    struct command *command = table_get(&commands, line);
    if (!command) {
        command = add_command(line);
        pthread_mutex_unlock(&lock);
        enum match_result result = run(line);
        pthread_mutex_lock(&lock);
        *command = (struct command){true, result};
        pthread_cond_broadcast(&finished);
    }
    while (!command->is_done)
        pthread_cond_wait(&finished, &lock);
    waited += clock_now() - began;
    return command->result;
}

millis match_exec_time(void)
{
    return waited;
}
