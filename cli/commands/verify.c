#include "base/file.h"
#include "cli/invocation.h"
#include "workflows/workflows.h"

static void print_result(const struct invocation *invocation, const json_t *summary)
{
    size_t counts[OUTCOME_FAILED + 1] = {0};
    EACH_MEMBER(member, invocation->run)
        EACH_TASK(task, member, invocation->run)
            counts[task->outcome] += task->applies;
    printf("\n%s\nChecks: %zu passed, %zu failed, %zu busy, %zu not run, in %s.\n",
           summary_table(summary), counts[OUTCOME_OK], counts[OUTCOME_FAILED], counts[OUTCOME_BUSY],
           counts[OUTCOME_SKIPPED], duration_text(clock_now() - invocation->began));
    fflush(stdout);
}

int command_verify(const struct options *options)
{
    struct error err = {0};
    struct invocation invocation;
    json_t *summary = NULL;
    bool began = invocation_begin(&invocation, options, &workflow_verify, &err) == 0,
         failed = !began;
    if (began) {
        invocation_execute(&invocation);
        summary = summary_json(invocation.run);
        if (!options->json)
            print_result(&invocation, summary);
        invocation_warn_of_no_gpus(&invocation);
        failed = invocation_verdict(&invocation, &err) != 0;
    }

    if (options->junit && invocation.run) {
        bool cut_short =
            failed && (!began || err.code == ERROR_INTERRUPTED || err.code == ERROR_TIMEOUT);
        failed |= file_write(options->junit, junit_report(invocation.run, cut_short ? &err : NULL),
                             0644, &err) != 0;
    }
    return invocation_end(&invocation, summary, failed ? &err : NULL, EXIT_DONE);
}
