#include "base/file.h"
#include "cli/invocation.h"
#include "workflows/workflows.h"

static int verify(struct invocation *invocation, struct error *err)
{
    invocation_execute(invocation);
    invocation->result = summary_json(invocation->run);
    size_t counts[OUTCOME_FAILED + 1] = {0};
    EACH_HOST(run_host, invocation->run)
        EACH_TASK(task, run_host, invocation->run)
            counts[task->outcome] += task->applies;
    invocation_print(invocation,
                     "\n%s\nChecks: %zu passed, %zu failed, %zu busy, %zu not run, in %s.\n",
                     summary_table(invocation->result), counts[OUTCOME_OK], counts[OUTCOME_FAILED],
                     counts[OUTCOME_BUSY], counts[OUTCOME_SKIPPED], invocation_elapsed(invocation));
    invocation_warn_of_no_gpus(invocation);
    return invocation_verdict(invocation, err);
}

int command_verify(struct invocation *invocation, struct error *err)
{
    bool began = invocation_begin(invocation, &workflow_verify, err) == 0;
    int result = began ? verify(invocation, err) : -1;
    const char *path = invocation->options->junit;
    if (!path || !invocation->run)
        return result;
    bool cut_short =
        result && (!began || err->code == ERROR_INTERRUPTED || err->code == ERROR_TIMEOUT);
    return file_write(path, junit_report(invocation->run, cut_short ? err : NULL), 0644, err)
               ? -1
               : result;
}
