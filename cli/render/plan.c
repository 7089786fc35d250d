#include "cli/render/render.h"
#include "engine/history.h"
#include "format/hostlist.h"

static size_t changes_on(const struct member *member, const struct run *run)
{
    size_t count = 0;
    EACH_TASK(task, member, run)
        count += task->step->is_check ? 0 : task->predicted.count;
    return count;
}

size_t plan_change_count(const struct run *run)
{
    size_t count = 0;
    EACH_MEMBER(member, run)
        count += changes_on(member, run);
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
    EACH_MEMBER(member, run) {
        EACH_TASK(task, member, run) {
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
    STRLIST_EACH(line, lines)
        strbuf_addf(text, "      %s\n",
                    paint(stdout,
                          *line == '+'   ? COLOR_GREEN
                          : *line == '-' ? COLOR_RED
                                         : COLOR_DIM,
                          line));
}

static const char *host_text(const struct member *member, const struct run *run)
{
    struct strbuf text = {0};
    struct strlist checks = {0}, victims;
    json_t *steps_by_author = json_object();
    EACH_TASK(task, member, run) {
        const json_t *entry = history_last_change(run, task);
        if (entry)
            json_append_under(steps_by_author, history_entry_text(entry),
                              json_string(task->step->name));
        if (task->step->is_check && task->predicted.count)
            strlist_add(&checks, task->step->name);
        for (size_t i = 0; i < task->predicted.count && !task->step->is_check; i++)
            add_action(&text, task, &task->predicted.actions[i]);
    }
    struct strlist authors = json_keys(steps_by_author);
    STRLIST_EACH(author, authors)
        strbuf_addf(&text, "  %s: last changed by %s\n",
                    strlist_summary(json_to_strlist(json_object_get(steps_by_author, author)), 8),
                    author);
    if (!text.data && !member->error)
        strbuf_add(&text,
                   member->host->maintenance ? "  in maintenance: skipped\n" : "  no changes\n");
    if (checks.count)
        strbuf_addf(&text, "  then check: %s\n", strlist_join(checks, ", "));

    unsigned effects = member_effects(member, run, &victims);
    if (effects)
        strbuf_addf(&text, "  %s: this would %s%s\n",
                    paint(stdout, COLOR_YELLOW,
                          str_format("needs --allow %s", strlist_join(effect_names(effects), ","))),
                    victims.count ? "stop " : "delete data",
                    event_presentable(strlist_summary(victims, 10)));
    if (member->error)
        strbuf_addf(&text, "  %s\n",
                    paint(stdout, COLOR_RED,
                          member->stopped ? "has an error: `up` would change nothing here"
                                          : "fails a check"));
    return text.data;
}

/* Hosts with the same plan share one listing. */
const char *plan_text(const struct run *run)
{
    json_t *names_by_text = json_object();
    EACH_MEMBER(member, run) {
        if (!member->selected && !member->host->maintenance)
            continue;
        SCRATCH(scratch);
        const char *text = host_text(member, run);
        arena_use(scratch.outer);
        json_append_under(names_by_text, text, json_string(member->host->name));
    }

    struct strbuf all = {0};
    struct strlist texts = json_keys(names_by_text);
    STRLIST_EACH(text, texts)
        strbuf_addf(&all, "%s:\n%s\n",
                    paint(stdout, COLOR_BOLD,
                          hostlist_fold(json_to_strlist(json_object_get(names_by_text, text)))),
                    text);
    return strbuf_text(&all);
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

static json_t *host_json(const struct member *member, const struct run *run)
{
    json_t *actions = json_array();
    EACH_TASK(task, member, run) {
        json_t *last_change = history_json(history_last_change(run, task));
        for (size_t i = 0; i < task->predicted.count && !task->step->is_check; i++) {
            const struct action *action = &task->predicted.actions[i];
            json_array_append(
                actions,
                json_pack("{s:s, s:s, s:s, s:s?, s:s?, s:O}", "step", task->step->name, "kind",
                          action_kind_name(action->kind), "summary",
                          event_presentable(action->summary), "path", action->file.path, "diff",
                          event_presentable(action_diff(action)), "last_change", last_change));
        }
    }
    struct strlist victims;
    unsigned effects = member_effects(member, run, &victims);
    return json_pack("{s:s, s:b, s:o, s:o, s:o, s:o}", "name", member->host->name, "skipped",
                     !member->selected, "actions", actions, "effects",
                     json_from_strlist(effect_names(effects)), "workloads",
                     json_from_strlist(victims), "error", json_error(member->error));
}

json_t *plan_hosts_json(const struct run *run)
{
    json_t *hosts = json_array();
    EACH_MEMBER(member, run)
        json_array_append(hosts, host_json(member, run));
    return hosts;
}
