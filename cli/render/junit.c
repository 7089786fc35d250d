#include "cli/render/render.h"

static const char *escaped(const char *text)
{
    struct strbuf xml = {0};
    for (text = str_printable(text); *text; text++) {
        if (strchr("&<>\"", *text))
            strbuf_addf(&xml, "&#%d;", *text);
        else
            strbuf_add_bytes(&xml, text, 1);
    }
    return strbuf_text(&xml);
}

struct suite {
    struct strbuf cases;
    size_t count, failures, skipped;
};

static void add_case(struct suite *suite, const char *host, const char *name, enum outcome outcome,
                     const struct error *err, millis duration)
{
    suite->count++;
    strbuf_addf(&suite->cases, "    <testcase classname=\"%s\" name=\"%s\" time=\"%.3f\">",
                escaped(host), name, (double)duration / 1000);
    if (outcome == OUTCOME_FAILED) {
        suite->failures++;
        strbuf_addf(&suite->cases, "<failure type=\"%s\" message=\"%s\">%s</failure>",
                    error_code_name(err->code), escaped(err->message), escaped(error_text(err)));
    } else if (outcome != OUTCOME_OK && outcome != OUTCOME_CHANGED) {
        suite->skipped++;
        strbuf_addf(&suite->cases, "<skipped message=\"%s\"/>",
                    err ? escaped(err->message) : "not run");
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

const char *junit_report(const struct run *run, const struct error *err)
{
    struct suite suite = {0};
    if (err)
        add_case(&suite, run->cluster->name, "cluster", OUTCOME_FAILED, err, 0);
    EACH_HOST(run_host, run)
        add_host(&suite, run_host, run);
    return str_format("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
                      "  <testsuite name=\"gkube %s\" tests=\"%zu\" failures=\"%zu\" "
                      "skipped=\"%zu\">\n%s  </testsuite>\n</testsuites>\n",
                      escaped(run->cluster->name), suite.count, suite.failures, suite.skipped,
                      strbuf_text(&suite.cases));
}
