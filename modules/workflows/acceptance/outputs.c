#include "workflows/acceptance/outputs.h"

#include <stdlib.h>
#include <string.h>

#define LARGEST_FIGURE 1e9

static double figure_in(const char *text)
{
    double figure = strtod(text, NULL);
    return figure > 0 && figure < LARGEST_FIGURE ? figure : 0;
}

static size_t position_of(struct strlist words, const char *word)
{
    size_t at = 0;
    while (at < words.count && !str_equal(words.items[at], word))
        at++;
    return at;
}

/* The heading's first word is "#", which the rows lack. The first `busbw` is out of place. */
struct all_reduce nccl_tests_parse(const char *log)
{
    struct all_reduce result = {.used_tcp = str_contains(log, "Using network Socket")};
    struct strlist lines = str_lines(log);
    size_t column = 0;
    long largest = 0, size;
    bool has_ended = false;
    STRLIST_EACH(line, lines) {
        struct strlist words = str_words(line);
        if (str_starts(line, "#") && position_of(words, "busbw") < words.count)
            column = position_of(words, "busbw");
        if (str_starts(line, "# Out of bounds values")) {
            has_ended = true;
            result.is_wrong |= !str_contains(line, ": 0 OK");
        }
        if (column && words.count > column && str_to_long(words.items[0], &size) &&
            size >= largest) {
            largest = size;
            result.bandwidth = figure_in(words.items[column - 1]);
        }
    }
    result.bandwidth = has_ended ? result.bandwidth : 0;
    return result;
}

struct all_reduce all_reduce_parse(const char *log)
{
    const char *key = "bus bandwidth: ", *figure = strstr(log, key);
    return (struct all_reduce){figure ? figure_in(figure + strlen(key)) : 0,
                               str_contains(log, "the sum is wrong"),
                               str_contains(log, "Using network Socket")};
}

/* The row after the heading has the size, the iterations, the peak and the average. */
double ib_write_bw_parse(const char *log)
{
    struct strlist lines = str_lines(log);
    for (size_t i = 0; i + 1 < lines.count; i++) {
        struct strlist row = str_words(lines.items[i + 1]);
        if (!str_contains(lines.items[i], "BW average") || row.count < 4)
            continue;
        /* perftest's MB has 2^20 bytes. */
        return figure_in(row.items[3]) *
               (str_contains(lines.items[i], "Gb/sec") ? 1 : 8 * 1048576 / 1e9);
    }
    return 0;
}

static json_t *figures_in(const json_t *info)
{
    static const char *const phrases[][2] = {
        {"calculated at approximately ", COMPUTE},
        {"Host to GPU bandwidth:", "pcie-to-gpu"},
        {"GPU to Host bandwidth:", "pcie-to-host"},
    };
    json_t *figures = json_object();
    struct strlist lines = json_to_strlist(info);
    STRLIST_EACH(line, lines)
        for (size_t i = 0; i < LENGTH(phrases); i++) {
            const char *at = strstr(line, phrases[i][0]);
            double figure = at ? figure_in(at + strlen(phrases[i][0])) : 0;
            if (figure > 0)
                json_set_member(figures, phrases[i][1], json_real(figure));
        }
    return figures;
}

static json_t *result_of(const json_t *test, const json_t *result)
{
    struct strlist warnings = {0};
    JSON_EACH(warning, json_at(result, "warnings"))
        strlist_add_once(&warnings, json_text(warning, "warning"));
    bool is_gpu = str_equal(json_text(result, "entity_group"), "GPU") &&
                  json_is_integer(json_at(result, "entity_id"));
    return json_pack(
        "{s:o?, s:s, s:s, s:s, s:o}", "gpu", is_gpu ? json_at(result, "entity_id") : NULL, "test",
        str_or(json_text(test, "name"), "?"), "status", str_or(json_text(result, "status"), "?"),
        "message", strlist_join(warnings, "; "), "figures", figures_in(json_at(result, "info")));
}

json_t *dcgm_parse(const char *log, const char **problem)
{
    const char *start = str_starts(log, "{") ? log : strstr(log, "\n{");
    json_t *output = start ? json_loads(start, JSON_DISABLE_EOF_CHECK, NULL) : NULL,
           *results = json_array();
    const json_t *diagnostic = json_object_get(output, "DCGM Diagnostic");
    *problem = json_text(diagnostic, "runtime_error");
    JSON_EACH(category, json_at(diagnostic, "test_categories"))
        JSON_EACH(test, json_at(category, "tests")) {
            const json_t *summary = json_at(test, "test_summary");
            JSON_EACH(result, json_at(test, "results"))
                json_push(results, result_of(test, result));
            /* An error that belongs to no GPU is only there. */
            if (str_equal(json_text(summary, "status"), "Fail") &&
                !json_find(json_at(test, "results"), "status", "Fail"))
                json_push(results, result_of(test, summary));
        }
    return json_array_size(results) && !*problem ? results : NULL;
}
