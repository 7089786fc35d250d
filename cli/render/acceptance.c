#include "workflows/acceptance/acceptance.h"

#include "base/defaults.h"
#include "cli/render/render.h"
#include "format/hostlist.h"
#include "format/template.h"

static double number_at(const json_t *object, const char *key)
{
    return json_number_value(json_at(object, key));
}

static bool has_status(const json_t *check, const char *status)
{
    return str_equal(json_text(check, "status"), status);
}

const char *check_title(const json_t *check)
{
    const char *subject = json_text(check, "subject");
    return str_format("%s%s%s", json_text(check, "test"), subject ? " of " : "",
                      str_or(subject, ""));
}

/* Arrays of the checks that have a figure, by their test and hardware. */
static json_t *figures_by_kind(const json_t *checks)
{
    json_t *kinds = json_object();
    JSON_EACH(check, checks)
        if (number_at(check, "value") > 0)
            json_append_under(
                kinds, str_format("%s, %s", json_text(check, "test"), json_text(check, "hardware")),
                check);
    return kinds;
}

static const char *counts_text(const json_t *checks)
{
    size_t passed = 0, failed = 0;
    JSON_EACH(check, checks) {
        passed += has_status(check, PASSED);
        failed += has_status(check, FAILED);
    }
    return str_format("%zu passed, %zu failed, %zu not tested", passed, failed,
                      json_array_size(checks) - passed - failed);
}

static const char *figures_table(const json_t *checks)
{
    struct text_table table = {0};
    table_add(&table, LIST_OF("TEST", "HARDWARE", "MEASURED", "LOWEST", "HIGHEST"));
    const json_t *kinds = figures_by_kind(checks);
    struct strlist names = json_keys(kinds);
    STRLIST_EACH(name, names) {
        const json_t *all = json_object_get(kinds, name), *first = json_array_get(all, 0);
        double lowest = number_at(first, "value"), highest = lowest;
        JSON_EACH(check, all) {
            lowest = MIN(lowest, number_at(check, "value"));
            highest = MAX(highest, number_at(check, "value"));
        }
        table_add(&table,
                  LIST_OF(json_text(first, "test"), json_text(first, "hardware"),
                          str_format("%zu", json_array_size(all)), figure_text(lowest),
                          str_format("%s %s", figure_text(highest), json_text(first, "unit"))));
    }
    return names.count ? str_format("\n%s", table_text(table)) : "";
}

static const char *findings_text(const json_t *checks, const char *status, const char *heading)
{
    json_t *folds = json_object();
    JSON_EACH(check, checks)
        if (has_status(check, status))
            fold_add(folds,
                     str_format("%s: %s", check_title(check),
                                str_replace(str_or(json_text(check, "message"), ""), "\n", "\n  ")),
                     json_text(check, "node"));
    return json_object_size(folds)
               ? str_format("\n%s:\n%s", heading, indented(folds_text(folds, COLOR_NONE), "  "))
               : "";
}

const char *acceptance_text(const json_t *result)
{
    const json_t *checks = json_at(result, "checks");
    struct strlist suspects = json_to_strlist(json_at(result, "suspects"));
    return str_printable(str_format(
        "%s%s%s\nAcceptance tests: %s.%s\n", figures_table(checks),
        findings_text(checks, UNTESTED, "Not tested"), findings_text(checks, FAILED, "Failed"),
        counts_text(checks),
        suspects.count ? str_format(" The all-reduce is held back by %s.", hostlist_fold(suspects))
                       : ""));
}

static void add_row(struct strbuf *page, const char *tag, const char *const *cells)
{
    strbuf_add(page, "<tr>");
    for (; *cells; cells++)
        strbuf_addf(page, "<%s>%s</%s>", tag, markup_escaped(*cells), tag);
    strbuf_add(page, "</tr>\n");
}

static void add_findings(struct strbuf *page, const json_t *checks, const char *status,
                         const char *heading)
{
    if (!json_find(checks, "status", status))
        return;
    strbuf_addf(page, "<h2>%s</h2>\n<table>\n", heading);
    add_row(page, "th", LIST_OF("Node", "Test", "Why"));
    JSON_EACH(check, checks)
        if (has_status(check, status))
            add_row(page, "td",
                    LIST_OF(json_text(check, "node"), check_title(check),
                            str_or(json_text(check, "message"), "")));
    strbuf_add(page, "</table>\n");
}

/* Blue at `expected`, and orange at half of it: colour-blind people can tell those apart. */
static void add_cell(struct strbuf *page, double value, double expected, bool has_failed,
                     const char *title)
{
    double shortfall = MIN(1, MAX(0, 2 - 2 * value / expected));
    strbuf_addf(
        page, "<td class=\"%s\" style=\"background: rgb(%.0f, %.0f, %.0f)\" title=\"%s\">%s</td>",
        has_failed ? "failed" : "", 200 + 55 * shortfall, 225 - 85 * shortfall,
        250 - 190 * shortfall, markup_escaped(title), value > 0 ? figure_text(value) : "failed");
}

static bool is_of_many_nodes(const json_t *check)
{
    return str_equal(json_text(check, "test"), "fabric-all");
}

/* "GPU 1" without its UUID, or a port; "" for a whole node. */
static const char *column_of(const json_t *check)
{
    const char *subject = is_of_many_nodes(check) ? "" : str_or(json_text(check, "subject"), "");
    return str_trim(str_copy_bytes(subject, strcspn(subject, "(")));
}

static void add_figure(struct strbuf *page, const json_t *check)
{
    double expected = number_at(check, "value");
    for (const char *const *key = LIST_OF("others", "known", "last"); *key; key++)
        expected = MAX(expected, number_at(check, *key));
    if (check)
        add_cell(page, number_at(check, "value"), expected, has_status(check, FAILED),
                 check_title(check));
    else
        strbuf_add(page, "<td></td>");
}

static void add_heat_map(struct strbuf *page, const char *name, const json_t *checks)
{
    json_t *rows = json_object(), *headings = json_object();
    JSON_EACH(check, checks) {
        const char *node = json_text(check, is_of_many_nodes(check) ? "subject" : "node");
        if (!json_object_get(rows, node))
            json_set_member(rows, node, json_object());
        json_set_member(json_object_get(rows, node), column_of(check), check);
        json_set_member(headings, column_of(check), json_true());
    }
    struct strlist nodes = json_keys(rows), columns = json_keys(headings);
    strlist_sort(columns);
    strbuf_addf(page, "<h3>%s (%s)</h3>\n<table class=\"map\">\n<tr><th>Node</th>",
                markup_escaped(name), markup_escaped(json_text(json_array_get(checks, 0), "unit")));
    STRLIST_EACH(column, columns)
        strbuf_addf(page, "<th>%s</th>", markup_escaped(column));
    STRLIST_EACH(node, nodes) {
        strbuf_addf(page, "</tr>\n<tr><th>%s</th>", markup_escaped(node));
        STRLIST_EACH(column, columns)
            add_figure(page, json_object_get(json_object_get(rows, node), column));
    }
    strbuf_add(page, "</tr>\n</table>\n");
}

static void add_rounds(struct strbuf *page, const json_t *pairs)
{
    json_t *rows = json_object();
    long rounds = 0;
    double fastest = 0;
    JSON_EACH(pair, pairs) {
        JSON_EACH(node, json_at(pair, "nodes"))
            json_append_under(rows, json_string_value(node), pair);
        rounds = MAX(rounds, json_long(pair, "round"));
        fastest = MAX(fastest, number_at(pair, "value"));
    }
    if (!rounds)
        return;
    strbuf_add(page, "<h3>Pairs of nodes (GB/s)</h3>\n<table class=\"map\">\n<tr><th></th>");
    for (long round = 1; round <= rounds; round++)
        strbuf_addf(page, "<th colspan=\"2\">Round %ld</th>", round);
    struct strlist nodes = json_keys(rows);
    strlist_sort(nodes);
    STRLIST_EACH(node, nodes) {
        strbuf_addf(page, "</tr>\n<tr><th>%s</th>", markup_escaped(node));
        const json_t *own = json_object_get(rows, node);
        for (size_t round = 1, next = 0; round <= (size_t)rounds; round++) {
            const json_t *pair = json_array_get(own, next);
            if ((size_t)json_long(pair, "round") != round) {
                strbuf_add(page, "<td colspan=\"2\"></td>");
                continue;
            }
            struct strlist both = json_to_strlist(json_at(pair, "nodes"));
            strbuf_addf(page, "<td>with %s</td>",
                        markup_escaped(both.items[str_equal(both.items[0], node)]));
            add_cell(page, number_at(pair, "value"), fastest > 0 ? fastest : 1,
                     json_is_true(json_at(pair, "slow")), "");
            next++;
        }
    }
    strbuf_add(page, "</tr>\n</table>\n");
}

static void add_nodes(struct strbuf *page, const json_t *hosts)
{
    strbuf_add(page, "<h2>Nodes</h2>\n<table>\n");
    add_row(page, "th", LIST_OF("Node", "GPUs", "Driver", "Ordinary checks"));
    JSON_EACH(host, hosts)
        if (json_long(host, "gpus.found") || json_text(host, "error.message"))
            add_row(page, "td",
                    LIST_OF(json_text(host, "name"),
                            str_format("%ld x %s", json_long(host, "gpus.found"),
                                       str_or(json_text(host, "gpus.model"), "?")),
                            str_or(json_text(host, "driver"), ""),
                            str_or(json_text(host, "error.message"), json_text(host, "status"))));
    strbuf_add(page, "</table>\n");
}

const char *acceptance_page(const json_t *result, const struct error *cut_short)
{
    const json_t *checks = json_at(result, "checks"), *kinds = figures_by_kind(checks);
    const char *title = markup_escaped(str_format("Acceptance tests of the cluster %s",
                                                  str_or(json_text(result, "cluster.name"), "")));
    struct strbuf page = {0};
    strbuf_addf(&page,
                "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta "
                "http-equiv=\"Content-Security-Policy\" "
                "content=\"default-src 'none'; style-src "
                "'unsafe-inline'\">\n<title>%s</title>\n<style>\n%s</style>\n"
                "<h1>%s</h1>\n<p>%s, with gkube " GKUBE_VERSION ": %s.</p>\n",
                title, template_text("acceptance/report.css"), title, clock_timestamp(0),
                counts_text(checks));
    if (cut_short)
        strbuf_addf(&page, "<p class=\"failed\">The tests did not run to their end: %s</p>\n",
                    markup_escaped(cut_short->message));
    add_findings(&page, checks, FAILED, "Failed");
    add_findings(&page, checks, UNTESTED, "Not tested");
    strbuf_add(&page, "<h2>Figures</h2>\n<p>A cell is one GPU, port or node. It is blue at the "
                      "figure that was expected, and "
                      "orange at half of that. One that failed has a frame.</p>\n");
    struct strlist names = json_keys(kinds);
    STRLIST_EACH(name, names)
        add_heat_map(&page, name, json_object_get(kinds, name));
    add_rounds(&page, json_at(result, "pairs"));
    add_nodes(&page, json_at(result, "hosts"));
    strbuf_add(&page, "</html>\n");
    return page.data;
}
