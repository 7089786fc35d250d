/* A timeline in Chrome's trace event format: a process for each host, a thread for each step. */
#include <errno.h>
#include <fcntl.h>

#include "base/stream.h"
#include "cli/render/render.h"

struct trace {
    FILE *file;
    struct arena *arena;
    millis began;
    json_t *processes; /* by host and step: `pid`, `tid`, and the action under way */
    size_t thread_count;
};

struct trace *trace_open(const char *path, millis began, struct error *err)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    FILE *file = stream_open(descriptor);
    if (!file) {
        error_set(err, ERROR_USAGE, "cannot write the trace %s: %s", path, strerror(errno));
        return NULL;
    }
    WITHIN(arena_new());
    struct trace *trace = NEW(struct trace);
    *trace = (struct trace){file, arena_current(), began, .processes = json_object()};
    /* The format lets the array stay open, so the trace of a run that was killed opens too. */
    fputs("[\n", file);
    return trace;
}

static void write_record(const struct trace *trace, const json_t *thread, json_t *record)
{
    json_set(record, "pid", json_at(thread, "pid"));
    json_set(record, "tid", json_at(thread, "tid"));
    fprintf(trace->file, "%s,\n", json_compact(record));
}

static void write_name(const struct trace *trace, const json_t *thread, const char *what,
                       const char *name)
{
    write_record(trace, thread,
                 json_pack("{s:s, s:s, s:{s:s}}", "ph", "M", "name", what, "args", "name", name));
}

static void write_span(const struct trace *trace, const json_t *thread, const char *name,
                       millis from, millis to)
{
    write_record(trace, thread,
                 json_pack("{s:s, s:s, s:I, s:I}", "ph", "X", "name", name, "ts",
                           (json_int_t)from * 1000, "dur", (json_int_t)(to - from) * 1000));
}

static json_t *thread_of(struct trace *trace, const char *host, const char *step)
{
    json_t *threads = json_object_get(trace->processes, host);
    json_t *thread = json_object_get(threads, step);
    if (thread)
        return thread;
    bool is_new_host = !threads;
    if (is_new_host)
        json_set_member(trace->processes, host, threads = json_object());
    json_int_t pid = is_new_host
                         ? (json_int_t)json_object_size(trace->processes)
                         : json_long(json_object_iter_value(json_object_iter(threads)), "pid");
    thread = json_pack("{s:I, s:I}", "pid", pid, "tid", (json_int_t)++trace->thread_count);
    json_set_member(threads, step, thread);
    if (is_new_host)
        write_name(trace, thread, "process_name", host);
    write_name(trace, thread, "thread_name", step);
    return thread;
}

static void end_action(const struct trace *trace, json_t *thread, millis now)
{
    if (json_text(thread, "action"))
        write_span(trace, thread, json_text(thread, "action"), json_long(thread, "since"), now);
    json_object_del(thread, "action");
}

static void follow(struct trace *trace, const struct event *event, millis now)
{
    const char *host = event->host->name;
    /* Only the host's next step shows that its facts have been gathered. */
    if (!str_equal(event->step, "connect"))
        end_action(trace, json_object_get(json_object_get(trace->processes, host), "connect"), now);
    if (event->type == EVENT_STEP_DONE && !event->duration)
        return;

    json_t *thread = thread_of(trace, host, event->step);
    end_action(trace, thread, now);
    if (event->type == EVENT_ACTION) {
        json_put(thread, "action", event->message);
        json_set(thread, "since", json_integer(now));
        if (!json_at(thread, "first"))
            json_set(thread, "first", json_integer(now));
        return;
    }
    /* A step's span must hold those of its actions, whatever the clock's rounding. */
    millis from = now - event->duration;
    write_span(trace, thread, event->step,
               json_at(thread, "first") ? MIN(from, json_long(thread, "first")) : from, now);
    json_object_del(thread, "first");
}

void trace_update(struct trace *trace, const struct event *event)
{
    if (!event->host || (event->type != EVENT_ACTION && event->type != EVENT_STEP_DONE))
        return;
    WITHIN(trace->arena);
    follow(trace, event, clock_now() - trace->began);
    fflush(trace->file);
}

void trace_close(struct trace *trace)
{
    if (!trace)
        return;
    millis now = clock_now() - trace->began;
    struct strlist hosts = json_keys(trace->processes);
    STRLIST_EACH(host, hosts) {
        json_t *threads = json_object_get(trace->processes, host);
        struct strlist steps = json_keys(threads);
        STRLIST_EACH(step, steps)
            end_action(trace, json_object_get(threads, step), now);
    }
    fprintf(trace->file,
            "{\"ph\":\"i\",\"s\":\"g\",\"name\":\"end\",\"pid\":1,\"tid\":1,\"ts\":%lld}\n]\n",
            (long long)now * 1000);
    fclose(trace->file);
    arena_free(trace->arena);
}
