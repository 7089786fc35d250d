#include "base/defaults.h"
#include "base/secret.h"
#include "cli/invocation.h"
#include "diagnosis/diagnosis.h"
#include "format/archive.h"
#include "format/hostlist.h"
#include "workflows/workflows.h"

static json_t *findings_json(struct findings findings)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < findings.count; i++) {
        struct error error = findings.items[i].error;
        error_set_detail(&error, secret_mask(error.detail));
        json_t *row = json_pack("{s:s}", "host", findings.items[i].host->name);
        json_object_update(row, json_error(&error));
        json_array_append(rows, row);
    }
    return rows;
}

/* Hosts with the same finding share one listing. */
static void print_findings(const json_t *rows)
{
    json_t *hosts_by_text = json_object();
    JSON_EACH(row, rows) {
        const char *hint = json_text(row, "hint");
        const char *text =
            str_format("%s: %s\n%s%s", json_text(row, "check"), json_text(row, "message"),
                       indented(json_text(row, "detail"), "  | "),
                       hint ? str_format("  fix: %s\n", hint) : "");
        json_append_under(hosts_by_text, text, json_at(row, "host"));
    }
    struct strlist texts = json_keys(hosts_by_text);
    STRLIST_EACH(text, texts)
        printf("%s: %s\n",
               paint(stdout, COLOR_RED,
                     hostlist_fold(json_to_strlist(json_object_get(hosts_by_text, text)))),
               text);
}

static int write_report(struct invocation *invocation, const json_t *rows, struct error *err)
{
    json_t *files = doctor_report(invocation->run);
    json_t *summary = json_pack("{s:i, s:s, s:s, s:O}", "format", RECORD_FORMAT, "gkube",
                                GKUBE_VERSION, "time", clock_timestamp(0), "findings", rows);
    json_object_set(files, "report.json", json_string(json_pretty(summary)));
    if (archive_write(invocation->options->report, "gkube-report", files, err))
        return -1;
    if (!invocation->options->json)
        printf("Wrote %s. It names hosts, addresses and pods: read it before you pass it on.\n",
               invocation->options->report);
    return 0;
}

int command_doctor(const struct options *options)
{
    struct error err = {0};
    struct invocation invocation;
    struct options quiet = *options;
    quiet.quiet = !options->verbose;
    bool loaded = invocation_load(&invocation, &quiet, &err) == 0;
    invocation.holds_errors_back = true;
    if (!loaded || invocation_observe(&invocation, &workflow_doctor, NULL, &err))
        return invocation_end(&invocation, NULL, &err, 0);

    json_t *rows = findings_json(doctor_examine(invocation.run));
    size_t count = json_array_size(rows), examined = 0;
    EACH_MEMBER(member, invocation.run)
        examined += member->selected;
    if (!options->json && count)
        print_findings(rows);
    else if (!options->json)
        printf("Nothing is wrong on %s%s. `%s` proves it with a CUDA call.\n",
               str_count(examined, "host"), invocation_skipped_text(&invocation),
               command_line(options, "verify"));

    bool failed = deadline_check(invocation.run->options.deadline, "the hosts", &err) ||
                  (options->report && write_report(&invocation, rows, &err));
    if (!failed && count) {
        error_set(&err, ERROR_CHECK, "%s", str_count(count, "finding"));
        error_set_hint(&err, "docs/troubleshooting.md has more on each check");
    }
    return invocation_end(&invocation, json_pack("{s:o}", "findings", rows),
                          failed || count ? &err : NULL, EXIT_DONE);
}
