#include "base/file.h"
#include "cli/invocation.h"
#include "format/hostlist.h"
#include "workflows/acceptance/acceptance.h"
#include "workflows/workflows.h"

static void run_checks(struct invocation *invocation)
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
}

static int judge(const json_t *checks, bool strict, struct error *err)
{
    struct strlist failed = {0}, untested = {0};
    JSON_EACH(check, checks)
        if (!str_equal(json_text(check, "status"), PASSED))
            strlist_add_once(str_equal(json_text(check, "status"), FAILED) ? &failed : &untested,
                             json_text(check, "node"));
    if (failed.count) {
        error_set(err, ERROR_CHECK, "acceptance tests failed on %s", hostlist_fold(failed));
        return fail_hint(err, "`gkube drain` takes a node out of service, and `--report FILE` "
                              "writes a page for its vendor");
    }
    if (!untested.count || (!strict && json_find(checks, "status", PASSED)))
        return 0;
    error_set(err, ERROR_CHECK, "%s could be tested on %s",
              json_find(checks, "status", PASSED) ? "not all" : "nothing", hostlist_fold(untested));
    return fail_hint(err, "run it again when those nodes are idle");
}

/* Sets `is_complete` if the tests ran to their end, whatever they found. */
static int run_acceptance(struct invocation *invocation, bool *is_complete, struct error *err)
{
    const struct options *options = invocation->options;
    struct acceptance acceptance;
    if (acceptance_begin(&acceptance, invocation->run, err))
        return -1;
    run_checks(invocation);
    *is_complete = !deadline_check(invocation->deadline, "the checks", err) &&
                   !(options->deep && acceptance_deep(&acceptance, err)) &&
                   !(options->fabric && acceptance_fabric(&acceptance, err));
    json_set(invocation->result, "checks", acceptance.checks);
    json_set(invocation->result, "pairs", acceptance.pairs);
    json_set(invocation->result, "suspects", json_from_strlist(acceptance.suspects));
    invocation_print(invocation, "%s", acceptance_text(invocation->result));
    return !*is_complete || invocation_verdict(invocation, err) ||
                   judge(acceptance.checks, options->strict, err)
               ? -1
               : 0;
}

int command_verify(struct invocation *invocation, struct error *err)
{
    const struct options *options = invocation->options;
    bool measures = options->deep || options->fabric, is_complete = false;
    if (options->report && !measures) {
        error_set(err, ERROR_USAGE, "--report shows what --deep and --fabric measure");
        return fail_hint(err, "add one of them, or both");
    }
    int result =
        invocation_begin(invocation, measures ? &workflow_acceptance : &workflow_verify, err);
    if (!result && measures) {
        result = run_acceptance(invocation, &is_complete, err);
    } else if (!result) {
        run_checks(invocation);
        result = invocation_verdict(invocation, err);
        is_complete = true;
    }
    if (!invocation->run)
        return result;
    const struct error *cut_short =
        result && (!is_complete || err->code == ERROR_INTERRUPTED || err->code == ERROR_TIMEOUT)
            ? err
            : NULL;
    const json_t *checks = json_at(invocation->result, "checks");
    const char *junit = options->junit ? junit_report(invocation->run, checks, cut_short) : NULL,
               *page = options->report && checks ? acceptance_page(invocation->result, cut_short)
                                                 : NULL;
    return (junit && file_write(options->junit, junit, 0644, err)) ||
                   (page && file_write(options->report, page, 0644, err))
               ? -1
               : result;
}
