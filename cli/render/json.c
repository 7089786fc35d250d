/* The names in this file are a contract with users' scripts: add, but never rename or remove. */
#include "cli/render/render.h"

static json_t *text_or_null(const char *text)
{
    return str_empty(text) ? json_null() : json_string(str_printable(text));
}

json_t *json_error(const struct error *err)
{
    if (!err)
        return json_null();
    return json_pack("{s:s, s:o, s:o, s:o, s:o}", "code", error_code_name(err->code), "message",
                     text_or_null(err->message), "detail", text_or_null(err->detail), "hint",
                     text_or_null(err->hint), "check", text_or_null(err->check));
}

json_t *history_json(const json_t *entry)
{
    if (!entry)
        return json_null();
    json_t *shown = json_object();
    for (const char *const *key =
             LIST_OF("time", "user", "command", "inventory", "inventory_sha256");
         *key; key++)
        json_set(shown, *key, text_or_null(json_text(entry, *key)));
    return shown;
}

json_t *json_event(const struct event *event)
{
    static const char *const types[] = {
        [EVENT_ACTION] = "action",  [EVENT_OUTPUT] = "output", [EVENT_STEP_DONE] = "step",
        [EVENT_HOST_DONE] = "host", [EVENT_NOTE] = "note",     [EVENT_WARNING] = "warning",
        [EVENT_ERROR] = "error",
    };
    json_t *line =
        json_pack("{s:s, s:s*, s:s*, s:s*, s:s*}", "type", types[event->type], "host",
                  event->host ? event->host->name : NULL, "step", event->step, "message",
                  event->message, event->type == EVENT_ACTION ? "diff" : "output", event->detail);
    if (event->outcome)
        json_put(line, "status", outcome_name(event->outcome));
    if (event->type == EVENT_STEP_DONE)
        json_set(line, "duration_ms", json_integer(event->duration));
    if (event->type == EVENT_ERROR)
        json_set(line, "error", json_error(event->error));
    return line;
}

static json_t *line_of(const json_t *fields)
{
    json_t *line = json_pack("{s:i}", "schema_version", SCHEMA_VERSION);
    json_object_update(line, (json_t *)fields);
    return line;
}

static json_t *result_of(const json_t *fields, int exit_status)
{
    json_t *result = json_pack("{s:s, s:b, s:i, s:n}", "type", "result", "ok", exit_status == 0,
                               "exit_status", exit_status, "error");
    json_object_update(result, (json_t *)fields);
    return result;
}

void json_print_line(const json_t *fields)
{
    puts(json_compact(line_of(fields)));
    fflush(stdout);
}

void json_print_result(const json_t *fields, int exit_status)
{
    json_print_line(result_of(fields, exit_status));
}

void json_print_long_result(const json_t *fields, const char *key, size_t count,
                            json_t *(*item)(size_t index, const void *context), const void *context)
{
    json_t *line = line_of(result_of(fields, 0));
    json_object_del(line, key);
    json_set_member(line, key, json_array());
    const char *empty = json_compact(line), *end = "]}";
    fwrite(empty, 1, strlen(empty) - strlen(end), stdout);
    for (size_t i = 0; i < count && !ferror(stdout); i++) {
        SCRATCH(scratch);
        fputs(i ? "," : "", stdout);
        fputs(json_compact(item(i, context)), stdout);
    }
    puts(end);
    fflush(stdout);
}
