/* How a command ends: with its result, on a signal, at --timeout, or when its reader leaves. */
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/stream.h"
#include "cli/invocation.h"
#include "engine/chain.h"
#include "ssh/prompt.h"

static atomic_bool is_signalled, is_read_only;

/* The first signal lets running actions finish; the second quits. */
static void on_interrupt(int number)
{
    (void)number;
    if (is_signalled && interrupt_requested())
        _exit(EXIT_INTERRUPTED);
    is_signalled = true;
    interrupt_request();
    streams_set_deadline(0);
    streams_announce(
        "\nStopping once the running actions have finished. Ctrl-C again quits now.\n");
}

void ending_prepare(const struct options *options)
{
    if (options->timeout) {
        prompt_set_deadline(clock_now() + options->timeout);
        streams_set_deadline(prompt_deadline());
    }
    is_read_only = options->command->traits & READ_ONLY;
    if (is_read_only)
        streams_end_with_reader();
    struct sigaction action = {.sa_handler = on_interrupt};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

int exit_status_for(const struct error *err)
{
    switch (err->code) {
    case ERROR_USAGE:
    case ERROR_INVENTORY:
        return EXIT_USAGE;
    case ERROR_LOCKED:
        return EXIT_LOCKED;
    case ERROR_INTERRUPTED:
        return EXIT_INTERRUPTED;
    default:
        return EXIT_FAILED;
    }
}

/* Flushes stdout, and gives what becomes of `status` if output was lost. */
static int ending_status(int status)
{
    fflush(stdout);
    int problem = streams_output_problem();
    if (!problem || (status != EXIT_DONE && !(is_read_only && problem == EPIPE)))
        return status;
    if (is_signalled)
        return EXIT_INTERRUPTED;
    if (problem == EPIPE)
        return EXIT_NO_READER;

    struct error err;
    bool stalled = problem == ETIMEDOUT;
    error_set(&err, ERROR_LOCAL_FILE, "cannot write the output: %s",
              stalled ? "--timeout ran out while nothing read it" : strerror(problem));
    error_set_hint(&err,
                   stalled ? "send it to a file, or allow more time" : "send it to another place");
    fputs(error_text(&err), stderr);
    return EXIT_FAILED;
}

static void report_chain(const struct invocation *invocation)
{
    chain_span(invocation->run, invocation->began, clock_now());
    const char *text = chain_text(invocation->run);
    json_set(invocation->result, "slowest_chain", chain_json(invocation->run));
    invocation_log(invocation, text);
    if (!invocation->options->quiet && !invocation->options->json)
        fputs(text, stderr);
}

static json_t *values_of(const json_t *object)
{
    json_t *values = json_array();
    struct strlist keys = json_keys(object);
    STRLIST_EACH(key, keys)
        json_push(values, json_object_get(object, key));
    return values;
}

static void roll_back_machines(struct invocation *invocation, const struct error *err)
{
    struct fleet *fleet = invocation->fleet;
    const char *admin_conf = admin_conf_of(invocation->run);
    /* What the result says of hosts is in the run's memory, which the rollback frees. */
    invocation->result = json_deep_copy(invocation->result);
    fleet_roll_back(fleet, invocation->run, err);
    invocation->run = NULL;
    if (fleet->deleted.count && !fleet->cloud.resources.id)
        remove_default_kubeconfig(invocation->cluster, admin_conf);
}

static void print_result(const struct invocation *invocation, const struct error *err, int status)
{
    json_t *result = invocation->result;
    if (invocation->fleet)
        json_object_update(json_object_at(result, "cloud"), machines_json(invocation->fleet));
    json_set(result, "error", json_error(err));
    /* Only a command that connects has these. */
    if (invocation->arena) {
        json_set(result, "evicted", values_of(invocation->evicted));
        json_set(result, "skipped", values_of(invocation->skipped));
        json_set(result, "duration_ms", json_integer(clock_now() - invocation->began));
        json_put(result, "log", invocation->log ? invocation->log_path : NULL);
    }
    json_print_result(result, status);
}

int invocation_end(struct invocation *invocation, const struct error *err)
{
    invocation_end_progress(invocation);
    if (invocation->run && invocation->run->tasks_ended)
        report_chain(invocation);
    if (err && invocation->fleet)
        roll_back_machines(invocation, err);
    int status = invocation->status;
    if (err) {
        status = interrupt_requested() ? EXIT_INTERRUPTED : exit_status_for(err);
        fputs(error_text(err), stderr);
    }
    if (invocation->options->json && invocation->result)
        print_result(invocation, err, status);

    run_free(invocation->run);
    if (invocation->fleet)
        cloud_close(&invocation->fleet->cloud);
    trace_close(invocation->trace);
    pack_close(invocation->backup);
    pack_close(invocation->bundle);
    credentials_free(invocation->credentials);
    arena_free(invocation->arena);
    status = ending_status(status);
    invocation_log(invocation,
                   str_format("%sexit status %d\n", err ? error_text(err) : "", status));
    if (invocation->log)
        fclose(invocation->log);
    return status;
}
