/* Calls to Compute Engine, and the operations that they begin. */
#include "base/crypto.h"
#include "cloud/gce/gce.h"
#include "http/http.h"

enum {
    UNAUTHORIZED = 401,
    NOT_FOUND = 404,
    CONFLICT = 409
};

const char *gce_zonal(const struct cloud *cloud, const char *rest)
{
    return str_format("/zones/%s/%s", cloud->cluster->cloud->zone, rest);
}

static int prepare(struct cloud *cloud, const struct call *call, struct http_request *request,
                   struct error *err)
{
    const struct gce *gce = cloud->state;
    const struct gce_change *change = call->context;
    if (gce_log_in(cloud, err))
        return -1;
    request->method = change->method;
    request->path = str_format("/compute/v1/projects/%s%s", gce->project, change->path);
    request->content_type = "application/json";
    request->body = change->body ? json_compact(change->body) : NULL;
    strlist_add(&request->headers, str_format("Authorization: Bearer %s", gce->token));
    const char *payer = json_text(gce->credentials, "quota_project_id");
    if (payer)
        strlist_add(&request->headers, str_format("x-goog-user-project: %s", http_escape(payer)));
    return 0;
}

static const char *reason_of(struct reply reply)
{
    return str_or(json_text(json_array_get(json_at(reply.body, "error.errors"), 0), "reason"), "");
}

static bool is_transient(struct cloud *cloud, struct reply reply)
{
    if (reply.status == UNAUTHORIZED)
        ((struct gce *)cloud->state)->token_ends = 0;
    return reply.status == UNAUTHORIZED || str_contains(reason_of(reply), "ateLimitExceeded") ||
           str_equal(reason_of(reply), "resourceNotReady");
}

static int send_request(struct cloud *cloud, const struct gce_change *change, struct reply *reply,
                        struct error *err)
{
    struct call call = {((struct gce *)cloud->state)->api, change->summary, prepare, is_transient,
                        change};
    return cloud_call(cloud, &call, reply, err);
}

static int fail_request(const struct cloud *cloud, const char *what, struct reply reply,
                        struct error *err)
{
    return cloud_fail(cloud, str_format("could not %s", what),
                      str_format("%d %s: %.400s", reply.status, reason_of(reply),
                                 str_or(json_text(reply.body, "error.message"), "no message")),
                      err);
}

int gce_get(struct cloud *cloud, const char *path, json_t **object, struct error *err)
{
    struct gce_change read = {"GET", path,
                              .summary = str_format("read %s", str_split(path + 1, '?').items[0])};
    struct reply reply;
    *object = NULL;
    if (send_request(cloud, &read, &reply, err))
        return -1;
    if (reply.status / 100 == 2)
        *object = reply.body;
    return *object || reply.status == NOT_FOUND ? 0 : fail_request(cloud, read.summary, reply, err);
}

/* The cloud applies a request once, however often it is sent with the same UUID. */
static const char *request_id(void)
{
    const char *hex = sha256_hex(random_text(32));
    return str_format("%.8s-%.4s-4%.3s-8%.3s-%.12s", hex, hex + 8, hex + 12, hex + 16, hex + 20);
}

/* `*operation` becomes the path to poll, or NULL if there is nothing to wait for. */
static int begin(struct cloud *cloud, struct gce_change change, const char **operation,
                 struct error *err)
{
    const char *scope = str_starts(change.path, "/global/") ? "/global/" : gce_zonal(cloud, "");
    struct reply reply;
    cloud_report(cloud, change.machine, "%s", change.summary);
    change.path = str_format("%s?requestId=%s", change.path, request_id());
    if (send_request(cloud, &change, &reply, err))
        return -1;
    if (reply.status == NOT_FOUND && str_equal(change.method, "DELETE"))
        return 0;
    if (reply.status / 100 == 2 && json_text(reply.body, "name")) {
        *operation =
            str_format("%soperations/%s", scope, http_escape(json_text(reply.body, "name")));
        return 0;
    }
    fail_request(cloud, change.summary, reply, err);
    if (reply.status != CONFLICT)
        return -1;
    err->code = ERROR_LOCKED;
    return fail_hint(err, "another run has just created it: run the command again");
}

static const char *failure_of(const json_t *operation)
{
    json_t *fault = json_array_get(json_at(operation, "error.errors"), 0);
    if (!fault)
        return NULL;
    struct strbuf text = {0};
    strbuf_addf(&text, "%s: %.400s", str_or(json_text(fault, "code"), "?"),
                str_or(json_text(fault, "message"), ""));
    JSON_EACH(detail, json_at(fault, "errorDetails")) {
        const char *zones = json_text(detail, "errorInfo.metadatas.zonesAvailable");
        if (!str_empty(zones))
            strbuf_addf(&text, " (%.200s may have some)", zones);
    }
    return text.data;
}

/* An operation that failed is DONE too. */
static int poll_once(struct cloud *cloud, const struct gce_change *change, const char **operation,
                     struct error *err)
{
    SCRATCH(scratch);
    json_t *state;
    int result = gce_get(cloud, *operation, &state, err);
    if (!result && state && !str_equal(json_text(state, "status"), "DONE"))
        return 0;
    *operation = NULL;
    if (result)
        return -1;
    const char *failure = state ? failure_of(state) : "the cloud has lost the operation";
    cloud_report(cloud, change->machine, "%s: %s", change->summary, str_or(failure, "done"));
    return failure ? cloud_fail(cloud, str_format("could not %s", change->summary), failure, err)
                   : 0;
}

int gce_apply(struct cloud *cloud, const struct gce_change *changes, size_t count,
              struct error *err)
{
    const char **operations = NEW_ARRAY(const char *, count + 1);
    int result = 0;
    for (size_t i = 0; i < count && !result; i++)
        result = begin(cloud, changes[i], &operations[i], err);

    /* What was begun is waited for even after a failure, so that the resources are known. */
    struct retry polling = cloud_polling(cloud);
    polling.deadline = MIN(polling.deadline, clock_now() + cloud->cluster->cloud->timeout);
    for (struct error later = {0};;) {
        size_t open = 0;
        for (size_t i = 0; i < count; i++) {
            if (operations[i] &&
                poll_once(cloud, &changes[i], &operations[i], result ? &later : err))
                result = -1;
            open += operations[i] != NULL;
        }
        if (!open)
            return result;
        if (retry_wait(&polling, "the cloud's operations", err))
            return -1;
    }
}
