#include "kube/request.h"

enum {
    REQUEST_LIMIT = SECONDS(60),
    CLEAN_UP_LIMIT = SECONDS(10),
    NOTIFY_ATTEMPT = 3,
    FIRST_PAUSE = 50,
    LONGEST_PAUSE = SECONDS(1),
};

void kube_outlast_restarts(struct kube *kube, millis duration,
                           void (*notify)(const char *cause, void *context), void *context)
{
    kube->outage_time = duration;
    kube->notify = notify;
    kube->context = context;
}

struct retry request_retry(const struct kube *kube)
{
    return (struct retry){clock_now() + kube->retry_time, FIRST_PAUSE, LONGEST_PAUSE};
}

const char *path_with_query(const char *path, const char *query)
{
    return str_format("%s%c%s", path, strchr(path, '?') ? '&' : '?', query);
}

static const char *describe(const struct http_request *request)
{
    return str_format("%s %.*s", request->method, (int)strcspn(request->path, "?"), request->path);
}

/* Most errors are a Status object, but those of /readyz and of proxies are plain text. */
static const char *message_of(struct http_response response)
{
    return json_text(json_loads(response.body, 0, NULL), "message");
}

bool response_is_budget_denial(struct http_response response)
{
    return response.status == HTTP_TOO_MANY_REQUESTS &&
           (str_contains(response.body, "DisruptionBudget") ||
            str_contains(response.body, "disruption budget"));
}

/* A server that has just started forbids everything until it has loaded the roles. */
static bool is_rbac_denial(struct http_response response)
{
    return response.status == HTTP_FORBIDDEN && str_contains(response.body, "forbidden: User ");
}

bool response_is_transient(struct http_response response)
{
    return response.status >= HTTP_SERVER_ERROR || is_rbac_denial(response) ||
           (response.status == HTTP_TOO_MANY_REQUESTS && !response_is_budget_denial(response));
}

int response_check(const struct http_request *request, struct http_response response,
                   struct error *err)
{
    if (response.status / 100 == HTTP_OK / 100)
        return 0;
    const char *message = message_of(response);
    error_set(err, response.status == HTTP_CONFLICT ? ERROR_CONFLICT : ERROR_API,
              "%s: the API server answered %d%s%s", describe(request), response.status,
              message ? ": " : "", str_or(message, ""));
    if (!message && !request->body)
        error_set_detail(err, response.body);
    if (response.status == HTTP_UNAUTHORIZED)
        error_set_hint(err, "the certificate in the control-plane node's admin.conf may have "
                            "expired; check with `kubeadm certs check-expiration`");
    if (is_rbac_denial(response) && str_contains(response.body, "kubernetes-admin"))
        error_set_hint(err, "kubernetes-admin has lost its permissions, as when etcd has started "
                            "without its data: check that /var/lib/etcd is mounted and reboot, or "
                            "else use `gkube restore`");
    return -1;
}

json_t *response_object(struct http_response response, struct error *err)
{
    /* Not json_parse(): its errors quote the text, which may be a Secret. */
    json_t *object = json_loads(response.body, JSON_ALLOW_NUL, NULL);
    if (json_is_object(object))
        return object;
    error_set(err, ERROR_API, "the API server's response is not a JSON object");
    return NULL;
}

int request_fail_unanswered(const struct http_request *request, struct error *err)
{
    if (err->code == ERROR_UNREACHABLE) {
        err->code = ERROR_API;
        error_prefix(err, "the API server does not answer");
    }
    error_prefix(err, describe(request));
    return -1;
}

int request_send(struct kube *kube, struct http_request request, struct http_response *response,
                 struct error *err)
{
    /* A request made after an interruption is for cleanup, and gets one short attempt. */
    request.interruptible = !interrupt_requested();
    struct retry retry = request_retry(kube);
    millis outage_ends = clock_now() + kube->outage_time;
    for (int attempts = 1;; attempts++) {
        request.deadline = clock_now() + (request.interruptible ? REQUEST_LIMIT : CLEAN_UP_LIMIT);
        struct error failure = {0};
        bool answered = http_send(kube->http, &request, response, &failure) == 0;
        bool is_transient =
            answered ? response_is_transient(*response) : failure.code == ERROR_UNREACHABLE;
        if (is_transient && !answered)
            retry.deadline = MAX(retry.deadline, outage_ends);
        if (is_transient && attempts == NOTIFY_ATTEMPT && kube->notify)
            kube->notify(answered
                             ? str_format("%s: status %d", describe(&request), response->status)
                             : failure.message,
                         kube->context);
        if (is_transient && retry_again(&retry))
            continue;
        if (answered)
            return 0;
        *err = failure;
        return request_fail_unanswered(&request, err);
    }
}
