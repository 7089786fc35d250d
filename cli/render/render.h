/* The ways in which events and results are shown. */
#pragma once

#include "engine/run.h"

enum {
    SCHEMA_VERSION = 1
};

/* text.c */
enum color {
    COLOR_NONE,
    COLOR_RED,
    COLOR_GREEN,
    COLOR_YELLOW,
    COLOR_DIM,
    COLOR_BOLD
};
/* Plain unless `stream` is a terminal and NO_COLOR is unset. */
const char *paint(FILE *stream, enum color color, const char *text);
enum color outcome_color(enum outcome outcome);
/* An event as plain lines; "" if it has nothing to say at this level. */
enum detail {
    DETAIL_PROBLEMS,
    DETAIL_PROGRESS,
    DETAIL_ALL
};
const char *event_text(const struct event *event, enum detail detail);
const char *indented(const char *text, const char *prefix);
/* For XML and HTML: as an element's text, or within double quotes. */
const char *markup_escaped(const char *text);

/* Rows of cells, in aligned columns. Starts as {0}. */
struct text_table {
    struct strlist *rows;
    size_t count;
};
void table_add(struct text_table *table, const char *const *cells);
const char *table_text(struct text_table table);

/* Hosts that have the same text share it: `folds` is a JSON object of their names, by text. */
void fold_add(json_t *folds, const char *text, const char *host);
const char *fold_hosts(const json_t *folds, const char *text); /* as ranges */
/* "HOSTS: TEXT" and a newline for each. */
const char *folds_text(const json_t *folds, enum color color);
/* From arrays of checks' names by host. */
const char *unknown_checks_text(const json_t *unknown);

/* json.c */
json_t *history_json(const json_t *entry); /* NULL gives null */
json_t *json_error(const struct error *err);
json_t *json_event(const struct event *event);
void json_print_line(const json_t *fields);
void json_print_result(const json_t *fields, int exit_status);
/* A successful result that ends with a list, whose items are made and printed one by one. */
void json_print_long_result(const json_t *fields, const char *key, size_t count,
                            json_t *(*item)(size_t index, const void *context),
                            const void *context);

/* board.c: a line for each host on a terminal, redrawn by its own thread. */
struct board;
struct board *board_new(const struct cluster *cluster);
void board_update(struct board *board, const struct event *event);
/* These three accept NULL. The first hides the board, so that something else can be printed. */
void board_pause(struct board *board);
void board_resume(struct board *board);
/* Leaves the last frame on the screen if `keep`. */
void board_free(struct board *board, bool keep);

/* What a host's line shows. */
struct board_row {
    const char *name;
    char activity[120];
    char running[6][120];
    size_t running_count;
    size_t done, total;
    millis ended; /* after the start; 0 while it works */
    enum outcome outcome;
};
/* At most `height` lines of at most `width` columns. */
struct strlist board_lines(const struct board_row *rows, size_t count, millis elapsed, size_t width,
                           size_t height);

/* gpus.c and inspect.c: a report of diagnosis/gpu_use.h. */
const char *gpus_text(const json_t *report, bool with_pods);
const char *inspect_text(const json_t *report, bool with_pods);
/* What a pod holds of one GPU; for NULL, of GPUs that are not known. */
long gpus_share_of(const json_t *pod, const json_t *gpu);
long gpus_unplaced(const json_t *resource);

/* health.c: the `hosts` of `health --json`. */
const char *health_text(const json_t *hosts);

/* junit.c: a test case for each step on each host, and for each of an acceptance test's `checks`.
 * `err` ended the run early, or is NULL. */
const char *junit_report(const struct run *run, const json_t *checks, const struct error *err);

/* acceptance.c: the result of `verify --deep` or `--fabric`. */
const char *check_title(const json_t *check);
const char *acceptance_text(const json_t *result);
const char *acceptance_page(const json_t *result, const struct error *cut_short); /* in HTML */

/* trace.c */
struct trace;
struct trace *trace_open(const char *path, millis began, struct error *err);
void trace_update(struct trace *trace, const struct event *event);
void trace_close(struct trace *trace); /* accepts NULL */

/* snapshots.c */
json_t *snapshots_json(const struct run *run);
const char *snapshots_text(const json_t *snapshots);

/* plan.c */
/* A line for each earlier run whose steps this one would change. */
struct strlist last_changes(const struct run *run, bool only_by_others);
/* Of what run_differences() gives. */
const char *differences_text(const json_t *differences);
const char *plan_summary(const struct run *run);
const char *plan_diff(const struct run *run);
json_t *plan_hosts_json(const struct run *run);
size_t plan_change_count(const struct run *run);

/* summary.c */
json_t *summary_json(const struct run *run);
const char *summary_table(const json_t *summary);
/* The run's slowest chain. The text names only its longer links. */
json_t *chain_json(const struct run *run);
const char *chain_text(const struct run *run);
