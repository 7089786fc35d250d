/* A plan as a summary, as a list of actions, and as JSON. */
#include "cli/render/render.h"
#include "engine/history.h"

enum {
    WIDTH = 100
};

/* The actions of a check are not changes. */
static size_t changes_of(const struct task *task)
{
    return task->step->is_check ? 0 : task->predicted.count;
}

size_t plan_change_count(const struct run *run)
{
    size_t count = 0;
    EACH_HOST(run_host, run)
        EACH_TASK(task, run_host, run)
            count += changes_of(task);
    return count;
}

static bool is_same_author(const json_t *entry, const json_t *author)
{
    return json_equal(json_at(entry, "user"), json_at(author, "user")) &&
           json_equal(json_at(entry, "inventory"), json_at(author, "inventory"));
}

struct strlist last_changes(const struct run *run, bool only_by_others)
{
    json_t *steps_by_author = json_object();
    EACH_HOST(run_host, run) {
        EACH_TASK(task, run_host, run) {
            const json_t *entry = history_last_change(run, task);
            if (entry && !(only_by_others && is_same_author(entry, run->options.author)))
                json_append_under(steps_by_author, history_entry_text(entry),
                                  json_string(task->step->name));
        }
    }
    struct strlist lines = {0}, authors = json_keys(steps_by_author);
    STRLIST_EACH(author, authors) {
        struct strlist steps = {0};
        JSON_EACH(step, json_object_get(steps_by_author, author))
            strlist_add_once(&steps, json_string_value(step));
        strlist_add(&lines,
                    str_format("%s: last changed by %s", strlist_summary(steps, 8), author));
    }
    return lines;
}

static void add_action(struct strbuf *text, const struct task *task, const struct action *action)
{
    strbuf_addf(text, "  %s: %s%s\n", task->step->name, event_presentable(action->summary),
                action->kind == ACTION_DEFERRED ? " (deferred)" : "");
    struct strlist lines = str_lines(event_presentable(action_diff(action)));
    STRLIST_EACH(line, lines) {
        enum color color = *line == '+' ? COLOR_GREEN : *line == '-' ? COLOR_RED : COLOR_DIM;
        strbuf_addf(text, "      %s\n", paint(stdout, color, line));
    }
}

/* Hosts are folded step by step, since every host has a few actions with its own name in them. */
const char *plan_diff(const struct run *run)
{
    json_t *folds = json_object(), *steps_by_hosts = json_object();
    for (size_t step = 0; step < run->workflow->step_count; step++) {
        EACH_HOST(run_host, run) {
            SCRATCH(scratch);
            const struct task *task = &run_host->tasks[step];
            struct strbuf text = {0};
            for (size_t i = 0; i < changes_of(task); i++)
                add_action(&text, task, &task->predicted.actions[i]);
            arena_use(scratch.outer);
            if (text.data)
                fold_add(folds, text.data, run_host->host->name);
        }
    }
    struct strlist steps = json_keys(folds);
    STRLIST_EACH(step, steps)
        json_append_under(steps_by_hosts, fold_hosts(folds, step), json_string(step));

    struct strbuf all = {0};
    struct strlist ranges = json_keys(steps_by_hosts);
    STRLIST_EACH(hosts, ranges)
        strbuf_addf(&all, "%s:\n%s\n", paint(stdout, COLOR_BOLD, hosts),
                    strlist_join(json_to_strlist(json_object_get(steps_by_hosts, hosts)), ""));
    return strbuf_text(&all);
}

/* "  LABEL: a, b, c", on as many lines as it takes. */
static void add_list(struct strbuf *text, const char *label, struct strlist items)
{
    if (!items.count)
        return;
    const char *line = str_format("  %s: %s", label, items.items[0]);
    for (size_t i = 1; i < items.count; i++) {
        bool fits = strlen(line) + strlen(items.items[i]) + strlen(", ,") <= WIDTH;
        if (!fits)
            strbuf_addf(text, "%s,\n", line);
        line = str_format("%s%s%s", fits ? line : "", fits ? ", " : "    ", items.items[i]);
    }
    strbuf_addf(text, "%s\n", line);
}

/* Only the driver knows a GPU's name. */
static const char *gpus_found(const struct facts *facts)
{
    json_t *counts = json_object();
    for (size_t i = 0; i < facts->pci_gpu_count; i++) {
        const char *model =
            facts->driver.gpu_count == facts->pci_gpu_count
                ? str_printable(facts->driver.gpus[i].name)
                : str_format("NVIDIA GPU (PCI ID 10de:%04lx)", facts->pci_gpus[i].device_id);
        json_append_under(counts, model, json_null());
    }
    struct strlist parts = {0}, models = json_keys(counts);
    STRLIST_EACH(model, models)
        strlist_add(&parts,
                    str_format("%zu x %s", json_array_size(json_object_get(counts, model)), model));
    return str_or(strlist_join(parts, ", "), "no GPU");
}

static const char *host_summary(const struct run_host *run_host, const struct run *run)
{
    struct strlist versions = {0}, changes = {0}, checks = {0};
    EACH_TASK(task, run_host, run) {
        if (!task->predicted.count)
            continue;
        strlist_add(task->step->is_check ? &checks : &changes, task->step->name);
        struct strlist components = json_keys(task->predicted.versions);
        STRLIST_EACH(name, components)
            strlist_add(&versions,
                        str_format("%s %s", name, json_member(task->predicted.versions, name)));
    }

    struct strbuf text = {0};
    strbuf_add(&text, run_host->host->is_master ? "control-plane node" : "worker node");
    if (run_host->platform.distribution)
        strbuf_addf(&text, ", %s", platform_name(run_host->platform));
    strbuf_addf(&text, ", %s\n",
                run_host->host->maintenance ? "in maintenance: skipped"
                : run_host->facts           ? gpus_found(run_host->facts)
                                            : "not read");
    add_list(&text, "install", versions);
    add_list(&text, "change", changes);
    if (!changes.count && !run_host->error && run_host->selected)
        strbuf_add(&text, "  no changes\n");
    add_list(&text, "then check", checks);
    if (run_host->error)
        strbuf_addf(&text, "  %s\n",
                    paint(stdout, COLOR_RED,
                          run_host->stopped ? "has an error: `up` would change nothing here"
                                            : "fails a check"));
    return text.data;
}

/* Nothing is left out here: the operator agrees to all of it. */
static void fold_effects(json_t *folds, const struct run_host *run_host, const struct run *run)
{
    struct strlist affected, causes = {0};
    unsigned effects = run_host_effects(run_host, run, &affected);
    if (!effects)
        return;
    EACH_TASK(task, run_host, run)
        for (size_t i = 0; i < task->predicted.count; i++)
            if (task->predicted.actions[i].effects & ~(unsigned)EFFECT_TAKE_TURNS)
                strlist_add_once(&causes, task->predicted.actions[i].summary);
    struct strbuf text = {0};
    strbuf_addf(&text, "needs --allow %s\n", strlist_join(effect_names(effects), ","));
    strbuf_add(&text, indented(strlist_join(causes, "\n"), "  to "));
    add_list(&text, "this would stop", affected);
    if (effects & EFFECT_DELETE_DATA)
        strbuf_add(&text, "  this would delete data\n");
    fold_add(folds, event_presentable(text.data), run_host->host->name);
}

const char *plan_summary(const struct run *run)
{
    json_t *hosts = json_object(), *effects = json_object();
    EACH_HOST(run_host, run) {
        if (!run_host->selected && !run_host->host->maintenance)
            continue;
        fold_add(hosts, host_summary(run_host, run), run_host->host->name);
        fold_effects(effects, run_host, run);
    }
    return str_format("%s%s%s", folds_text(hosts, COLOR_BOLD), folds_text(effects, COLOR_YELLOW),
                      indented(strlist_join(last_changes(run, false), "\n"), ""));
}

const char *differences_text(const json_t *differences)
{
    json_t *folds = json_object();
    JSON_EACH(one, differences)
        fold_add(folds,
                 str_format("%s: `%s`", json_text(one, "message"), json_text(one, "command")),
                 json_text(one, "host"));
    const char *lines = indented(folds_text(folds, COLOR_NONE), "  ");
    return *lines ? str_format("Other commands apply these differences:\n%s", lines) : "";
}

static json_t *host_json(const struct run_host *run_host, const struct run *run)
{
    json_t *actions = json_array();
    EACH_TASK(task, run_host, run) {
        json_t *last_change = history_json(history_last_change(run, task));
        for (size_t i = 0; i < changes_of(task); i++) {
            const struct action *action = &task->predicted.actions[i];
            json_push(actions,
                      json_pack("{s:s, s:s, s:s, s:s?, s:s?, s:O}", "step", task->step->name,
                                "kind", action_kind_name(action->kind), "summary",
                                event_presentable(action->summary), "path", action->file.path,
                                "diff", event_presentable(action_diff(action)), "last_change",
                                last_change));
        }
    }
    struct strlist affected;
    unsigned effects = run_host_effects(run_host, run, &affected);
    return json_pack("{s:s, s:b, s:o, s:o, s:o, s:o}", "name", run_host->host->name, "skipped",
                     !run_host->selected, "actions", actions, "effects",
                     json_from_strlist(effect_names(effects)), "workloads",
                     json_from_strlist(affected), "error", json_error(run_host->error));
}

json_t *plan_hosts_json(const struct run *run)
{
    json_t *hosts = json_array();
    EACH_HOST(run_host, run)
        json_push(hosts, host_json(run_host, run));
    return hosts;
}
