#include "engine/history.h"

#include "engine/internal.h"
#include "format/hostlist.h"

#define KEY_PREFIX "history."

enum {
    KEPT_ENTRIES = 20,
    LONGEST_HOST_LIST = 1000
};

static int newest_first(const void *a, const void *b)
{
    return strcmp(*(const char *const *)b, *(const char *const *)a);
}

static const json_t *record_data(const json_t *objects)
{
    return json_at(json_object_get(objects, CLUSTER_RECORD), "data");
}

static json_t *entries_in(const json_t *data)
{
    struct strlist keys = json_keys(data);
    json_t *entries = json_array();
    if (keys.count)
        qsort((void *)keys.items, keys.count, sizeof(*keys.items), newest_first);
    STRLIST_EACH(key, keys) {
        json_t *entry =
            str_starts(key, KEY_PREFIX) ? json_loads(json_member(data, key), 0, NULL) : NULL;
        if (!json_is_object(entry))
            continue;
        json_put(entry, "key", key);
        json_push(entries, entry);
    }
    return entries;
}

json_t *history_entries(const struct run *run)
{
    return entries_in(record_data(run->objects));
}

static bool has_step(const json_t *entry, const char *step)
{
    return strlist_has(json_to_strlist(json_at(entry, "steps")), step);
}

/* An entry without hosts had too many to list. */
static bool has_host(const json_t *entry, const char *name)
{
    const char *hosts = json_text(entry, "hosts");
    struct strlist names = {0}, patterns = hostlist_split(str_or(hosts, ""));
    STRLIST_EACH(pattern, patterns)
        hostlist_expand(pattern, &names, &(struct error){0});
    return !hosts || strlist_has(names, name);
}

const json_t *history_last_change(const struct run *run, const struct task *task)
{
    const json_t *entries = task_has_changes(task) ? history_entries(run) : NULL;
    JSON_EACH(entry, entries)
        if (has_step(entry, task->step->name) &&
            (task->run_host == run->master || has_host(entry, task->run_host->host->name)))
            return entry;
    return NULL;
}

const char *history_entry_text(const json_t *entry)
{
    return str_printable(str_format(
        "%s, with `gkube %s` and %s (sha256 %.8s), at %s", str_or(json_text(entry, "user"), "?"),
        str_or(json_text(entry, "command"), "?"), str_or(json_text(entry, "inventory"), "?"),
        str_or(json_text(entry, "inventory_sha256"), "?"), str_or(json_text(entry, "time"), "?")));
}

/* Whether there is anything new in it. */
static bool add_changes(const struct run *run, json_t *entry)
{
    json_t *steps = json_object_at(entry, "steps"), *hosts = json_object_at(entry, "hosts");
    size_t before = json_object_size(steps) + json_object_size(hosts);
    EACH_HOST(run_host, run) {
        EACH_TASK(task, run_host, run) {
            if (!task_has_changes(task) || task->outcome == OUTCOME_SKIPPED ||
                (run_host->stopped && !task->started))
                continue;
            json_set_member(steps, task->step->name, json_true());
            json_set_member(hosts, run_host->host->name, json_true());
        }
    }
    return json_object_size(steps) + json_object_size(hosts) > before;
}

/* An old entry stays for as long as it is the last to have changed some step. */
static void prune(json_t *patch, const json_t *entries)
{
    json_t *later_steps = json_object();
    JSON_EACH(entry, entries) {
        size_t before = json_object_size(later_steps);
        JSON_EACH(step, json_at(entry, "steps"))
            json_set_member(later_steps, str_or(json_string_value(step), ""), json_true());
        if (entry_at + 1 >= KEPT_ENTRIES && json_object_size(later_steps) == before)
            json_set_member(patch, json_text(entry, "key"), json_null());
    }
}

/* Keys are numbered, since operators' clocks differ and the lock orders their runs. */
static const char *next_key(const json_t *entries)
{
    const char *last = json_text(json_array_get(entries, 0), "key");
    return str_format(KEY_PREFIX "%08ld",
                      (last ? strtol(last + strlen(KEY_PREFIX), NULL, 10) : 0) + 1);
}

static int write_entry(struct run *run, json_t *own, struct error *err)
{
    json_t *record;
    if (kube_get(run->kube, CLUSTER_RECORD, &record, err))
        return -1;
    if (!record)
        return 0;
    const json_t *entries = entries_in(json_at(record, "data"));
    const char *hosts = hostlist_fold(json_keys(json_at(own, "hosts")));
    json_t *entry = json_deep_copy(run->options.author), *data = json_object();
    json_put(own, "key", str_or(json_text(own, "key"), next_key(entries)));
    json_put(
        own, "time",
        str_or(json_text(own, "time"), clock_timestamp(SECONDS(run->target.master_clock_offset))));
    json_put(entry, "time", json_text(own, "time"));
    json_set(entry, "steps", json_from_strlist(json_keys(json_at(own, "steps"))));
    json_put(entry, "hosts", strlen(hosts) > LONGEST_HOST_LIST ? NULL : hosts);
    prune(data, entries);
    json_set_member(data, json_text(own, "key"), json_string(json_compact(entry)));
    if (kube_patch(run->kube, CLUSTER_RECORD, json_pack("{s:o}", "data", data), err))
        return -1;
    run->history = own;
    return 0;
}

bool history_record(struct run *run)
{
    json_t *own = run->history ? json_deep_copy(run->history) : json_object();
    if (!run->lease || !run->options.author || has_purpose(run, TO_DESTROY) ||
        !add_changes(run, own))
        return true;
    struct error err = {0};
    if (run->kube && write_entry(run, own, &err))
        run_emit(run, (struct event){
                          EVENT_WARNING,
                          .message = str_format(
                              "cannot record this run in the cluster's history: %s", err.message)});
    return run->history == own;
}
