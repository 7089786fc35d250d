/* How a command ends early: on a signal, at --timeout, or when its reader leaves. */
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/stream.h"
#include "cli/cli.h"
#include "ssh/prompt.h"

/* Any other command may be changing something, so it runs to its end without a reader. */
#define ONLY_LOOKING "validate plan status gpus doctor kubeconfig open"

static atomic_bool is_signalled, only_looks;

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
    only_looks = strlist_has(str_words(ONLY_LOOKING), options->command->name);
    if (only_looks)
        streams_end_with_reader();
    struct sigaction action = {.sa_handler = on_interrupt};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

int ending_status(int status)
{
    fflush(stdout);
    int problem = streams_output_problem();
    if (!problem || (status != EXIT_DONE && !(only_looks && problem == EPIPE)))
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
