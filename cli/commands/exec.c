/* `gkube exec`: hosts that print the same share their lines. */
#include "engine/exec.h"
#include "cli/invocation.h"
#include "format/hostlist.h"
#include "inventory/inventory.h"

/* One word is a line of shell; several are a program and its arguments, exactly as given. */
static const char *script_of(struct strlist words)
{
    if (words.count == 1)
        return words.items[0];
    struct strlist quoted = {0};
    STRLIST_EACH(word, words)
        strlist_add(&quoted, shell_quote(word));
    return strlist_join(quoted, " ");
}

struct fold {
    struct strlist hosts;
    const struct exec_result *first;
};

/* In the order of each fold's first host. `key_of` gives NULL for a host to leave out. */
struct folds {
    struct fold *items;
    size_t count;
};

static struct folds fold_by(const char *(*key_of)(const struct exec_result *result),
                            const struct exec_result *results, size_t count)
{
    struct folds folds = {0};
    json_t *places = json_object();
    for (const struct exec_result *result = results; result < results + count; result++) {
        const char *key = key_of(result);
        if (!key)
            continue;
        if (!json_object_get(places, key)) {
            json_object_set_nocheck(places, key, json_integer((json_int_t)folds.count));
            APPEND(folds.items, folds.count).first = result;
        }
        size_t place = (size_t)json_integer_value(json_object_get(places, key));
        strlist_add(&folds.items[place].hosts, result->host->name);
    }
    return folds;
}

static const char *out_key(const struct exec_result *result)
{
    return *result->out ? str_format("%p", (const void *)result->out) : NULL;
}

static const char *errors_key(const struct exec_result *result)
{
    return *result->errors ? str_format("%p", (const void *)result->errors) : NULL;
}

static const char *output_key(const struct exec_result *result)
{
    return str_format("%s %s", str_or(out_key(result), ""), str_or(errors_key(result), ""));
}

static const char *failure_key(const struct exec_result *result)
{
    if (result->error)
        return error_text(result->error);
    return result->status ? str_format("%d", result->status) : NULL;
}

static void print_lines(FILE *stream, struct strlist hosts, const char *text)
{
    const char *label = paint(stream, COLOR_BOLD, str_format("%s:", hostlist_fold(hosts)));
    while (*text) {
        int length = (int)strcspn(text, "\n");
        fprintf(stream, "%s %.*s\n", label, length, text);
        text += length + (text[length] == '\n');
    }
}

static void print_output(const struct exec_result *results, size_t count)
{
    struct folds folds = fold_by(out_key, results, count);
    for (size_t at = 0; at < folds.count; at++)
        print_lines(stdout, folds.items[at].hosts, folds.items[at].first->out);
    fflush(stdout);
    folds = fold_by(errors_key, results, count);
    for (size_t at = 0; at < folds.count; at++)
        print_lines(stderr, folds.items[at].hosts, folds.items[at].first->errors);
}

static void report_failures(const struct invocation *invocation, const struct exec_result *results,
                            size_t count)
{
    struct folds folds = fold_by(failure_key, results, count);
    for (size_t at = 0; at < folds.count; at++) {
        const struct exec_result *first = folds.items[at].first;
        struct error err;
        if (first->error)
            err = *first->error;
        else
            error_set(&err, ERROR_COMMAND, "exit status %d", first->status);
        /* Not error_prefix(): a long list of hosts would leave no room for the message. */
        const char *text = str_format("error: %s:%s", hostlist_fold(folds.items[at].hosts),
                                      strchr(error_text(&err), ' '));
        fputs(text, stderr);
        invocation_log(invocation, text);
    }
}

static json_t *results_json(const struct exec_result *results, size_t count)
{
    json_t *hosts = json_array();
    for (const struct exec_result *result = results; result < results + count; result++)
        json_array_append(hosts,
                          json_pack("{s:s, s:o, s:o}", "name", result->host->name, "exit_status",
                                    result->error ? json_null() : json_integer(result->status),
                                    "error", json_error(result->error)));
    json_t *outputs = json_array();
    struct folds folds = fold_by(output_key, results, count);
    for (const struct fold *fold = folds.items; fold && fold < folds.items + folds.count; fold++)
        json_array_append(outputs,
                          json_pack("{s:o, s:s, s:s}", "hosts", json_from_strlist(fold->hosts),
                                    "stdout", fold->first->out, "stderr", fold->first->errors));
    return json_pack("{s:o, s:o}", "hosts", hosts, "outputs", outputs);
}

static int verdict(const struct exec_result *results, size_t count, struct error *err)
{
    struct strlist failed = {0};
    enum error_code code = ERROR_COMMAND;
    for (const struct exec_result *result = results; result < results + count; result++) {
        if (result->error && !failed.count)
            code = result->error->code;
        if (result->status)
            strlist_add(&failed, result->host->name);
    }
    if (!failed.count)
        return 0;
    /* Status 2 says that nothing was touched. */
    return fail(err, code == ERROR_USAGE ? ERROR_COMMAND : code, "failed on %zu of %s",
                failed.count, str_count(count, "host"));
}

/* Output may hold credentials, so the log gets none. Progress would only bury the result. */
static void on_event(const struct event *event, void *invocation)
{
    const struct options *options = ((struct invocation *)invocation)->options;
    if (event->type == EVENT_HOST_DONE && !options->json && !options->verbose)
        invocation_log(invocation, event_text(event, DETAIL_ALL));
    else
        invocation_report(event, invocation);
}

static size_t choose_hosts(struct invocation *invocation, const bool *selected,
                           struct exec_result *results)
{
    struct strlist shielded = {0};
    size_t count = 0;
    for (size_t at = 0; at < invocation->cluster->host_count; at++) {
        const struct host *host = &invocation->cluster->hosts[at];
        if (selected && !selected[at])
            continue;
        if (host->maintenance)
            strlist_add(&shielded, host->name);
        else
            results[count++].host = host;
    }
    STRLIST_EACH(name, shielded)
        invocation_note_skipped(invocation, name, SKIPPED_IN_MAINTENANCE);
    if (shielded.count)
        invocation_warn(invocation,
                        str_format("skipped, being in maintenance: %s", hostlist_fold(shielded)));
    return count;
}

int command_exec(const struct options *options)
{
    struct error err = {0};
    if (!options->words.count || !*options->words.items[0]) {
        error_set(&err, ERROR_USAGE, "`gkube exec` needs a command after --");
        error_set_hint(&err, "as in `gkube exec -- nvidia-smi -L`");
        return exit_with(options, &err);
    }
    struct invocation invocation;
    const bool *selected = NULL;
    if (invocation_load(&invocation, options, &err) ||
        (options->limit &&
         !(selected = inventory_select(invocation.cluster, options->limit, &err))) ||
        invocation_prepare(&invocation, selected, &err))
        return invocation_end(&invocation, NULL, &err, 0);

    struct exec_result *results = NEW_ARRAY(struct exec_result, invocation.cluster->host_count);
    size_t count = choose_hosts(&invocation, selected, results);
    struct exec_options exec_options = {
        .script = script_of(options->words),
        .as_root = options->sudo,
        .parallel = options->parallel,
        .total_limit = EXEC_TOTAL_LIMIT,
        .deadline = options->timeout ? invocation.began + options->timeout : NEVER,
        .credentials = invocation.credentials,
        .on_event = on_event,
        .context = &invocation,
    };
    exec_on_hosts(results, count, &exec_options);

    if (!options->json)
        print_output(results, count);
    report_failures(&invocation, results, count);
    return invocation_end(&invocation, options->json ? results_json(results, count) : NULL,
                          verdict(results, count, &err) ? &err : NULL, EXIT_DONE);
}
