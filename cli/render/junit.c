#include "cli/render/render.h"

#include "workflows/acceptance/acceptance.h"

struct suite {
    struct strbuf cases;
    size_t count, failures, skipped;
};

static void add_case(struct suite *suite, const char *host, const char *name, enum outcome outcome,
                     const struct error *err, millis duration)
{
    suite->count++;
    strbuf_addf(&suite->cases, "    <testcase classname=\"%s\" name=\"%s\" time=\"%.3f\">",
                markup_escaped(host), markup_escaped(name), (double)duration / 1000);
    if (outcome == OUTCOME_FAILED) {
        suite->failures++;
        strbuf_addf(&suite->cases, "<failure type=\"%s\" message=\"%s\">%s</failure>",
                    error_code_name(err->code), markup_escaped(err->message),
                    markup_escaped(error_text(err)));
    } else if (outcome != OUTCOME_OK && outcome != OUTCOME_CHANGED) {
        suite->skipped++;
        strbuf_addf(&suite->cases, "<skipped message=\"%s\"/>",
                    err ? markup_escaped(err->message) : "not run");
    }
    strbuf_add(&suite->cases, "</testcase>\n");
}

static void add_host(struct suite *suite, const struct run_host *run_host, const struct run *run)
{
    bool error_shown = false;
    EACH_TASK(task, run_host, run) {
        if (task->applies)
            add_case(suite, run_host->host->name, task->step->name, task->outcome, task->error,
                     task->duration);
        error_shown |= task->error == run_host->error;
    }
    if (run_host->error && !error_shown)
        add_case(suite, run_host->host->name, "connect", OUTCOME_FAILED, run_host->error, 0);
    else if (run_host->host->maintenance)
        add_case(suite, run_host->host->name, "connect", OUTCOME_SKIPPED,
                 &(struct error){.message = "in maintenance"}, 0);
}

static void add_check(struct suite *suite, const json_t *check)
{
    const char *status = json_text(check, "status");
    struct error err = {0};
    error_set(&err, ERROR_CHECK, "%s", str_or(json_text(check, "message"), ""));
    add_case(suite, json_text(check, "node"), check_title(check),
             str_equal(status, PASSED)   ? OUTCOME_OK
             : str_equal(status, FAILED) ? OUTCOME_FAILED
                                         : OUTCOME_SKIPPED,
             &err, 0);
}

const char *junit_report(const struct run *run, const json_t *checks, const struct error *err)
{
    struct suite suite = {0};
    if (err)
        add_case(&suite, run->cluster->name, "cluster", OUTCOME_FAILED, err, 0);
    EACH_HOST(run_host, run)
        add_host(&suite, run_host, run);
    JSON_EACH(check, checks)
        add_check(&suite, check);
    return str_format("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
                      "  <testsuite name=\"gkube %s\" tests=\"%zu\" failures=\"%zu\" "
                      "skipped=\"%zu\">\n%s  </testsuite>\n</testsuites>\n",
                      markup_escaped(run->cluster->name), suite.count, suite.failures,
                      suite.skipped, strbuf_text(&suite.cases));
}
