/* What the parts of the client share: its state, and one request with its retries. */
#pragma once

#include <pthread.h>

#include "base/retry.h"
#include "http/client.h"
#include "kube/client.h"

#define FIELD_MANAGER "fieldManager=gkube"

enum {
    HTTP_OK = 200,
    HTTP_BAD_REQUEST = 400,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_CONFLICT = 409,
    HTTP_GONE = 410,
    HTTP_UNSUPPORTED_MEDIA_TYPE = 415,
    HTTP_UNPROCESSABLE = 422,
    HTTP_TOO_MANY_REQUESTS = 429,
    HTTP_SERVER_ERROR = 500,
};

struct kube {
    struct http_client *http;
    millis retry_time, outage_time;
    void (*notify)(const char *cause, void *context);
    void *context;
    pthread_mutex_t lock; /* for the arena and the resources */
    struct arena *arena;
    json_t *resources; /* by "API_VERSION KIND" */
};

/* The client takes the arena over. */
struct kube *kube_of(struct http_server server, struct arena *arena);

struct retry request_retry(const struct kube *kube);

/* Sends with retries, and sets the request's deadline itself. Returns 0 for any response. */
int request_send(struct kube *kube, struct http_request request, struct http_response *response,
                 struct error *err);
/* Turns the error of an http_send() into the client's. Returns -1. */
int request_fail_unanswered(const struct http_request *request, struct error *err);
/* Fails with the server's message unless the answer is a success. */
int response_check(const struct http_request *request, struct http_response response,
                   struct error *err);
bool response_is_transient(struct http_response response);
bool response_is_budget_denial(struct http_response response);
json_t *response_object(struct http_response response, struct error *err);

const char *path_with_query(const char *path, const char *query);
