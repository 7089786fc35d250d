/*
 * Waiting for the API server, and for an object. A wait lists the object's collection, narrowed to
 * its name, and watches from the list's resourceVersion, so that no change falls in between.
 * However a watch ends (its time is up, 410 Gone, a restart), the next round lists afresh.
 */
#include "http/http.h"
#include "kube/request.h"

enum {
    ONE_TRY = SECONDS(3), /* even when the deadline has passed */
    LONGEST_TRY = SECONDS(15),
    WATCH_SECONDS = 120,
    POLL_INTERVAL = 200,
};

struct watch {
    struct kube *kube;
    const struct kube_wait *wait;
    const char *collection; /* with the field selector */
    struct arena *arena;    /* holds `object`, and is replaced with it */
    json_t *object;
    bool is_done;
    struct error failure; /* why the last round failed, if it did */
};

static struct http_request probe_request(const char *path, millis deadline)
{
    millis now = clock_now(), left = deadline - now;
    return (struct http_request){
        .method = "GET",
        .path = path,
        .deadline = now + MIN(MAX(left, ONE_TRY), LONGEST_TRY),
        .interruptible = true,
    };
}

/* Adds the last failure to a timeout error. */
static int give_up(const struct error *failure, struct error *err)
{
    if (err->code == ERROR_TIMEOUT && failure->code) {
        error_set_detail(err, str_format("%s\n%s", failure->message, failure->detail));
        error_set_hint(err, "%s", failure->hint);
    }
    return -1;
}

/* Of /readyz's long list of checks, only those that fail. */
static const char *failed_checks(const char *report)
{
    struct strlist lines = str_lines(report), failed = {0};
    STRLIST_EACH(line, lines)
        if (!str_starts(line, "[+]"))
            strlist_add(&failed, line);
    return strlist_join(failed, "\n");
}

bool kube_refused(const struct error *err)
{
    return str_contains(err->detail, "the API server answered 403");
}

int kube_wait_ready(struct kube *kube, millis deadline, struct error *err)
{
    struct retry retry = {.deadline = deadline, .pause = POLL_INTERVAL};
    for (const char *path = "/readyz";;) {
        SCRATCH(scratch);
        struct http_request request = probe_request(path, deadline);
        struct http_response response;
        struct error failure = {0};
        if (http_send(kube->http, &request, &response, &failure) == 0) {
            /* /readyz came with Kubernetes 1.16. */
            if (response.status == HTTP_NOT_FOUND && str_equal(path, "/readyz")) {
                path = "/healthz";
                continue;
            }
            response.body = failed_checks(response.body);
            if (response_check(&request, response, &failure) == 0)
                return 0;
        } else if (failure.code != ERROR_UNREACHABLE && failure.code != ERROR_INTERRUPTED) {
            *err = failure;
            return request_fail_unanswered(&request, err);
        }
        if (retry_wait(&retry, "the API server", err))
            return give_up(&failure, err);
    }
}

static void observe(struct watch *watch, const json_t *object)
{
    arena_free(watch->arena);
    watch->arena = arena_new();
    struct arena *callers = arena_use(watch->arena);
    watch->object = json_deep_copy(object);
    arena_use(callers);
    watch->is_done = watch->wait->done(watch->object, watch->wait->context);
}

static bool read_event(const char *line, void *argument)
{
    struct watch *watch = argument;
    SCRATCH(scratch);
    const json_t *event = json_loads(line, JSON_ALLOW_NUL, NULL);
    const char *type = json_text(event, "type");
    if (str_equal(type, "ADDED") || str_equal(type, "MODIFIED"))
        observe(watch, json_at(event, "object"));
    else if (str_equal(type, "DELETED"))
        observe(watch, NULL);
    else if (!str_equal(type, "BOOKMARK"))
        return false;
    return !watch->is_done;
}

/* Returns -1 only for a permanent failure. `response` has no status if the server sent none. */
static int ask(struct watch *watch, const struct http_request *request,
               struct http_response *response)
{
    struct error *failure = &watch->failure;
    if (http_send(watch->kube->http, request, response, failure)) {
        bool is_transient =
            failure->code == ERROR_UNREACHABLE || failure->code == ERROR_INTERRUPTED;
        request_fail_unanswered(request, failure);
        return is_transient ? 0 : -1;
    }
    if (response_check(request, *response, failure) == 0)
        return 0;
    bool is_transient = response_is_transient(*response) || response->status == HTTP_NOT_FOUND ||
                        response->status == HTTP_GONE;
    return is_transient ? 0 : -1;
}

static int follow_changes(struct watch *watch, const char *version)
{
    /* Our own limit, a little after the server's, notices a server that hangs. */
    millis limit = clock_now() + SECONDS(WATCH_SECONDS) + LONGEST_TRY;
    struct http_request request = {
        .method = "GET",
        .path = str_format("%s&watch=true&timeoutSeconds=%d&resourceVersion=%s", watch->collection,
                           WATCH_SECONDS, http_escape(version)),
        .deadline = MIN(watch->wait->deadline, limit),
        .interruptible = true,
        .read_line = read_event,
        .context = watch,
    };
    struct http_response response;
    if (ask(watch, &request, &response))
        return -1;
    /* A watch that our own deadline ended is not a server failure. */
    if (clock_now() >= watch->wait->deadline)
        watch->failure.code = ERROR_NONE;
    return 0;
}

static int watch_round(struct watch *watch)
{
    SCRATCH(scratch);
    watch->failure = (struct error){0};
    struct http_request request = probe_request(watch->collection, watch->wait->deadline);
    struct http_response response;
    if (ask(watch, &request, &response))
        return -1;
    if (response.status == HTTP_NOT_FOUND)
        observe(watch, NULL);
    if (response.status != HTTP_OK)
        return 0;

    const json_t *list = response_object(response, &watch->failure);
    if (!list)
        return -1;
    observe(watch, json_array_get(json_at(list, "items"), 0));
    if (watch->is_done || clock_now() >= watch->wait->deadline)
        return 0;
    return follow_changes(watch, str_or(json_text(list, "metadata.resourceVersion"), ""));
}

static int watch_until_done(struct watch *watch, struct error *err)
{
    struct retry retry = {.deadline = watch->wait->deadline, .pause = POLL_INTERVAL};
    while (watch_round(watch) == 0) {
        if (watch->is_done)
            return 0;
        if (retry_wait(&retry, watch->wait->awaited, err))
            return give_up(&watch->failure, err);
    }
    *err = watch->failure;
    return -1;
}

int kube_wait(struct kube *kube, const struct kube_wait *wait, json_t **last, struct error *err)
{
    const char *slash = strrchr(wait->path, '/');
    struct watch watch = {
        .kube = kube,
        .wait = wait,
        .collection = str_format("%.*s?fieldSelector=metadata.name%%3D%s",
                                 (int)(slash - wait->path), wait->path, slash + 1),
    };
    int result = watch_until_done(&watch, err);
    if (last)
        *last = json_deep_copy(watch.object);
    arena_free(watch.arena);
    return result;
}
