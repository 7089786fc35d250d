/* The checks of an acceptance test, and the judging of their figures. */
#include "components/component.h"
#include "workflows/acceptance/acceptance.h"

enum {
    MOST_FIGURES = 200
};

json_t *check_add(json_t *checks, const char *node, const char *test, const char *subject,
                  const char *status, const char *message)
{
    json_t *check =
        json_pack("{s:s, s:s, s:s?, s:s, s:s?}", "node", node, "test", str_printable(test),
                  "subject", subject ? str_printable(subject) : NULL, "status", status, "message",
                  str_empty(message) ? NULL : event_presentable(message));
    for (const char *const *key = LIST_OF("value", "unit", "hardware", "others", "known", "last");
         *key; key++)
        json_set_member(check, *key, json_null());
    json_push(checks, check);
    return check;
}

void check_set_figure(json_t *check, double value, const char *unit, const char *hardware)
{
    json_set(check, "value", json_real(value));
    json_put(check, "unit", unit);
    json_put(check, "hardware", str_printable(hardware));
}

static double value_of(const json_t *entry)
{
    return json_number_value(json_at(entry, "value"));
}

static bool agree(const json_t *a, const json_t *b, const char *key)
{
    return str_equal(json_text(a, key), json_text(b, key));
}

static const json_t *entry_for(const json_t *entries, const json_t *check)
{
    JSON_EACH(entry, entries)
        if (agree(entry, check, "test") && agree(entry, check, "hardware") &&
            agree(entry, check, "subject"))
            return entry;
    return NULL;
}

static const char *kind_of(const json_t *entry)
{
    return str_format("%s\n%s", str_or(json_text(entry, "test"), ""),
                      str_or(json_text(entry, "hardware"), ""));
}

static int ascending(const void *a, const void *b)
{
    double first = value_of(*(const json_t *const *)a),
           second = value_of(*(const json_t *const *)b);
    return (first > second) - (first < second);
}

/* By kind, the median: of this run's figures, and of those that the other nodes have recorded. Of
 * two it is the higher, and one alone has none. */
static json_t *medians_of(const json_t *checks, const json_t *records)
{
    json_t *kinds = json_object(), *measured = json_object(), *medians = json_object();
    JSON_EACH(check, checks)
        if (value_of(check) > 0) {
            json_append_under(kinds, kind_of(check), check);
            json_set_member(measured, json_text(check, "node"), json_true());
        }
    struct strlist nodes = json_keys(records);
    STRLIST_EACH(node, nodes)
        JSON_EACH(entry, json_object_get(measured, node) ? NULL : json_object_get(records, node))
            if (value_of(entry) > 0)
                json_append_under(kinds, kind_of(entry), entry);
    struct strlist names = json_keys(kinds);
    STRLIST_EACH(kind, names) {
        const json_t *entries = json_object_get(kinds, kind),
                     **sorted = NEW_ARRAY(const json_t *, json_array_size(entries));
        JSON_EACH(entry, entries)
            sorted[entry_at] = entry;
        qsort((void *)sorted, json_array_size(entries), sizeof(const json_t *), ascending);
        if (json_array_size(entries) > 1)
            json_set_member(medians, kind, json_at(sorted[json_array_size(entries) / 2], "value"));
    }
    return medians;
}

void figures_judge(const json_t *checks, const json_t *records, double least)
{
    static const char *const comparisons[][2] = {{"others", "the same hardware elsewhere"},
                                                 {"known", "what such a system should have"},
                                                 {"last", "its last run"}};
    json_t *medians = medians_of(checks, records);
    JSON_EACH(check, checks) {
        const json_t *last = entry_for(json_object_get(records, json_text(check, "node")), check);
        if (value_of(check) <= 0 || !str_equal(json_text(check, "status"), PASSED))
            continue;
        if (json_object_get(medians, kind_of(check)))
            json_set(check, "others", json_object_get(medians, kind_of(check)));
        if (value_of(last) > 0)
            json_set(check, "last", json_at(last, "value"));
        struct strlist shortfalls = {0};
        for (size_t i = 0; i < LENGTH(comparisons); i++) {
            double expected = json_number_value(json_at(check, comparisons[i][0]));
            if (value_of(check) < least * expected)
                strlist_add(&shortfalls,
                            str_format("%.0f%% of %s", 100 * value_of(check) / expected,
                                       comparisons[i][1]));
        }
        if (!shortfalls.count)
            continue;
        json_put(check, "status", FAILED);
        json_put(check, "message",
                 str_format("%s %s is %s", figure_text(value_of(check)), json_text(check, "unit"),
                            strlist_join(shortfalls, ", and ")));
    }
}

const char *figure_text(double value)
{
    return str_format(value >= 1000 ? "%.0f" : "%.3g", value);
}

/* A figure that failed leaves the last good one, so that a second run does not pass for it. */
json_t *figures_to_record(const json_t *checks, const char *node, const json_t *record)
{
    json_t *entries = json_array();
    JSON_EACH(check, checks)
        if (str_equal(json_text(check, "node"), node) && value_of(check) > 0 &&
            str_equal(json_text(check, "status"), PASSED))
            json_push(entries,
                      json_pack("{s:o, s:o, s:o, s:o}", "test", json_at(check, "test"), "subject",
                                json_at(check, "subject"), "hardware", json_at(check, "hardware"),
                                "value", json_at(check, "value")));
    JSON_EACH(entry, record)
        if (!entry_for(entries, entry) && json_array_size(entries) < MOST_FIGURES)
            json_push(entries, entry);
    return entries;
}

int acceptance_conclude(struct acceptance *acceptance, json_t *checks, double least,
                        struct error *err)
{
    struct run *run = acceptance->run;
    json_t *records = json_object();
    EACH_HOST(run_host, run)
        json_set_member(
            records, run_host->host->name,
            json_loads(str_or(api_annotation(run_host->node.node, FIGURES), "[]"), 0, NULL));
    figures_judge(checks, records, least);
    json_array_extend(acceptance->checks, checks);
    EACH_HOST(run_host, run) {
        const json_t *record = json_object_get(records, run_host->host->name);
        json_t *entries = figures_to_record(checks, run_host->host->name, record);
        if (!json_array_size(entries) || json_equal(entries, record))
            continue;
        json_t *patch = annotation_patch(FIGURES, json_compact(entries));
        if (kube_patch(run->kube, node_path(node_name(run_host->host)), patch, err))
            return -1;
        json_object_update_recursive(run_host->node.node, patch);
    }
    return 0;
}

bool node_is_testable(struct run *run, struct run_host *run_host, json_t *checks, const char *test)
{
    if (!run_host->selected || (run_host->facts && !run_host->facts->pci_gpu_count))
        return false;
    struct error err = {0};
    const char *obstacle =
        run_host_outcome(run_host, run) >= OUTCOME_SKIPPED ? "the node failed the ordinary checks"
        : node_facts_read(run->kube, node_name(run_host->host), &run_host->node, &err) ? err.message
        : node_is_ready(run_host->node.node)                                           ? NULL
                                             : "the Node is not Ready";
    if (obstacle)
        check_add(checks, run_host->host->name, test, NULL, UNTESTED, obstacle);
    return !obstacle;
}

long idle_gpus(const struct run_host *run_host)
{
    bool is_shared =
        node_label(run_host->node.node, SHARING_MARK) ||
        node_allocatable_gpus(run_host->node.node) > (long)run_host->facts->pci_gpu_count;
    return is_shared ? 0
                     : MAX(0, node_allocatable_gpus(run_host->node.node) -
                                  node_gpus_in_use(&run_host->node));
}

const char *gpu_model(const struct run_host *run_host)
{
    const struct driver_facts *driver = &run_host->facts->driver;
    return driver->gpu_count ? driver->gpus[0].name
                             : str_or(node_gpu_model(run_host->node.node), "GPU");
}

void acceptance_announce(struct run *run, const char *step, const char *message)
{
    run_emit(run, (struct event){EVENT_NOTE, .step = step, .message = message});
}

int acceptance_begin(struct acceptance *acceptance, struct run *run, struct error *err)
{
    *acceptance = (struct acceptance){run, json_array(), .pairs = json_array()};
    if (!run_api(run, err) || acceptance_remove_pods(run, err))
        return -1;
    /* So that the ordinary checks read the pods again. */
    run->acted = true;
    return 0;
}
