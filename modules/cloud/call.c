/* One call to a cloud's API, with its retries; and the pace at which operations are polled. */
#include "base/crypto.h"
#include "cloud/provider.h"
#include "http/http.h"

enum {
    ATTEMPTS = 9,
    FIRST_BACKOFF = 200,
    LONGEST_BACKOFF = SECONDS(15),
    REQUEST_TIMEOUT = SECONDS(60),
    FIRST_PAUSE = 200,
    LONGEST_PAUSE = SECONDS(5),
    TOO_MANY_REQUESTS = 429,
    SERVER_ERROR = 500,
    /* The cloud's own timeout comes first, and then its rollback. */
    GRACE = MINUTES(20),
};

static int attempt(struct cloud *cloud, const struct call *call, struct reply *reply,
                   struct error *err)
{
    struct http_request request = {.deadline = clock_now() + REQUEST_TIMEOUT,
                                   .interruptible = true};
    struct http_response response;
    if (call->prepare(cloud, call, &request, err) ||
        http_send(call->client, &request, &response, err))
        return -1;
    json_t *body = json_loads(response.body, 0, NULL);
    *reply = (struct reply){response.status, json_is_object(body) ? body : json_object()};
    /* An empty list from a proxy's page would look like a cloud without the cluster. */
    if (response.status / 100 == 2 && !json_is_object(body))
        return fail(err, ERROR_UNREACHABLE, "the response is not a JSON object");
    return 0;
}

int cloud_call(struct cloud *cloud, const struct call *call, struct reply *reply, struct error *err)
{
    /* The jitter keeps throttled clients from retrying in step. */
    millis jitter = FIRST_BACKOFF * (*random_text(1) % 8) / 16;
    struct retry retry = {cloud->deadline, FIRST_BACKOFF + jitter, LONGEST_BACKOFF};
    for (int attempts = 1;; attempts++) {
        bool answered = attempt(cloud, call, reply, err) == 0;
        bool is_transient =
            !answered ? err->code == ERROR_UNREACHABLE
                      : reply->status == TOO_MANY_REQUESTS || reply->status >= SERVER_ERROR ||
                            (call->is_transient && call->is_transient(cloud, *reply));
        if (answered && (!is_transient || attempts == ATTEMPTS))
            return 0;
        if (!is_transient || attempts == ATTEMPTS)
            break;
        cloud_report(cloud, NULL, "trying %s again: %s", call->name,
                     answered ? str_format("the cloud answered %d", reply->status) : err->message);
        if (retry_wait(&retry, str_format("an answer to %s", call->name), err))
            return -1;
    }
    if (err->code == ERROR_UNREACHABLE || err->code == ERROR_API) {
        err->code = ERROR_CLOUD;
        error_prefix(err, call->name);
        error_set_hint(err, "check this machine's network, proxy, clock and CA certificates");
    }
    return -1;
}

int cloud_fail(const struct cloud *cloud, const char *what, const char *cause, struct error *err)
{
    error_set(err, ERROR_CLOUD, "%s: %s", what, cause);
    const struct error_hint *row = cloud->provider->hints;
    while (row->match && !str_contains(cause, row->match))
        row++;
    return row->hint ? fail_hint(err, "%s", row->hint) : -1;
}

const char *form_encode(const json_t *fields)
{
    struct strlist pairs = {0}, names = json_keys(fields);
    STRLIST_EACH(name, names)
        strlist_add(&pairs, str_format("%s=%s", http_escape(name),
                                       http_escape(str_or(json_member(fields, name), ""))));
    return strlist_join(pairs, "&");
}

struct retry cloud_polling(const struct cloud *cloud)
{
    millis own = clock_now() + cloud->cluster->cloud->timeout + GRACE;
    return (struct retry){MIN(own, cloud->deadline), FIRST_PAUSE, LONGEST_PAUSE};
}
