#include "base/stream.h"
#include "cli/render/render.h"
#include "format/hostlist.h"

const char *paint(FILE *stream, enum color color, const char *text)
{
    static const int codes[] = {[COLOR_RED] = 31,
                                [COLOR_GREEN] = 32,
                                [COLOR_YELLOW] = 33,
                                [COLOR_DIM] = 2,
                                [COLOR_BOLD] = 1};
    if (!color || !str_empty(getenv("NO_COLOR")) || str_equal(getenv("TERM"), "dumb") ||
        !stream_is_terminal(stream))
        return text;
    return str_format("\033[%dm%s\033[0m", codes[color], text);
}

enum color outcome_color(enum outcome outcome)
{
    if (outcome == OUTCOME_FAILED)
        return COLOR_RED;
    return outcome >= OUTCOME_BUSY ? COLOR_YELLOW : outcome ? COLOR_GREEN : COLOR_NONE;
}

const char *indented(const char *text, const char *prefix)
{
    struct strbuf result = {0};
    struct strlist lines = str_lines(text);
    STRLIST_EACH(line, lines)
        strbuf_addf(&result, "%s%s\n", prefix, line);
    return strbuf_text(&result);
}

const char *event_text(const struct event *event, enum detail detail)
{
    const char *where =
        str_format("%s%s%s%s", event->host ? event->host->name : "", event->host ? ": " : "",
                   str_or(event->step, ""), event->step ? ": " : "");
    const char *more =
        detail == DETAIL_ALL ? indented(event->detail, str_format("%s| ", where)) : "";
    switch (event->type) {
    case EVENT_ERROR:
        return error_text(event->error);
    case EVENT_WARNING:
        return str_format("warning: %s%s\n", where, event->message);
    case EVENT_OUTPUT:
        return more;
    case EVENT_ACTION:
    case EVENT_NOTE:
        return detail == DETAIL_PROBLEMS ? "" : str_format("%s%s\n%s", where, event->message, more);
    case EVENT_STEP_DONE:
        if (event->outcome == OUTCOME_BUSY)
            return str_format("warning: %s%s\n", where, event->message);
        if (detail != DETAIL_ALL)
            return "";
        return str_format("%s%s in %s\n", where, outcome_name(event->outcome),
                          duration_text(event->duration));
    default:
        return detail == DETAIL_PROBLEMS
                   ? ""
                   : str_format("%s%s\n", where,
                                str_or(event->message, outcome_name(event->outcome)));
    }
}

void table_add(struct text_table *table, const char *const *cells)
{
    APPEND(table->rows, table->count) = list_of(cells);
}

const char *table_text(struct text_table table)
{
    const struct strlist *rows = table.rows;
    size_t *widths = NEW_ARRAY(size_t, rows[0].count);
    for (size_t row = 0; row < table.count; row++)
        for (size_t column = 0; column < rows[row].count; column++)
            widths[column] = MAX(widths[column], strlen(rows[row].items[column]));

    struct strbuf text = {0};
    for (size_t row = 0; row < table.count; row++) {
        for (size_t column = 0; column + 1 < rows[row].count; column++)
            strbuf_addf(&text, "%-*s  ", (int)widths[column], rows[row].items[column]);
        strbuf_addf(&text, "%s\n", rows[row].items[rows[row].count - 1]);
    }
    return strbuf_text(&text);
}

void fold_add(json_t *folds, const char *text, const char *host)
{
    json_append_under(folds, text, host ? json_string(host) : json_null());
}

const char *fold_hosts(const json_t *folds, const char *text)
{
    struct strlist hosts = json_to_strlist(json_object_get(folds, text));
    return hosts.count ? hostlist_fold(hosts) : "";
}

const char *folds_text(const json_t *folds, enum color color)
{
    struct strbuf all = {0};
    struct strlist texts = json_keys(folds);
    STRLIST_EACH(text, texts) {
        const char *hosts = fold_hosts(folds, text);
        if (*hosts)
            strbuf_addf(&all, "%s: ", paint(stdout, color, hosts));
        strbuf_addf(&all, "%s\n", text);
    }
    return strbuf_text(&all);
}

const char *unknown_checks_text(const json_t *unknown)
{
    json_t *folds = json_object();
    struct strlist hosts = json_keys(unknown);
    STRLIST_EACH(host, hosts) {
        struct strlist checks = json_to_strlist(json_object_get(unknown, host));
        fold_add(folds, str_format("unknown, could not check: %s", strlist_summary(checks, 8)),
                 host);
    }
    return folds_text(folds, COLOR_YELLOW);
}

const char *markup_escaped(const char *text)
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
