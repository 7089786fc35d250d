/* Server-side apply, and the discovery that turns an object into its path. */
#include "base/parallel.h"
#include "http/http.h"
#include "kube/request.h"

struct identity {
    const char *api_version, *kind, *namespace, *name;
};

enum outcome {
    APPLIED,
    NOT_YET, /* something that it needs may be about to appear */
    REFUSED,
};

static const char *group_path(const char *api_version)
{
    const char *slash = strchr(api_version, '/');
    if (!slash)
        return str_format("/api/%s", http_escape(api_version));
    return str_format("/apis/%s/%s",
                      http_escape(str_copy_bytes(api_version, (size_t)(slash - api_version))),
                      http_escape(slash + 1));
}

static const char *cache_key(const char *api_version, const char *kind)
{
    return str_format("%s %s", api_version, kind);
}

/* An entry is never changed or freed, so it can be read without the lock. */
static const json_t *cached_resource(struct kube *kube, struct identity identity)
{
    WITH_LOCK(&kube->lock);
    return json_object_get(kube->resources, cache_key(identity.api_version, identity.kind));
}

static void cache_resources(struct kube *kube, const char *api_version, const json_t *resources)
{
    WITH_LOCK(&kube->lock);
    JSON_EACH(resource, resources) {
        const char *name = json_text(resource, "name");
        const char *key = cache_key(api_version, str_or(json_text(resource, "kind"), ""));
        /* A subresource, such as pods/status, has its parent's kind. */
        if (!name || strchr(name, '/') || json_object_get(kube->resources, key))
            continue;
        WITHIN(kube->arena);
        json_set_member(kube->resources, key,
                        json_pack("{s:s, s:b}", "name", name, "namespaced",
                                  json_is_true(json_at(resource, "namespaced"))));
    }
}

/* Sets `*resource` to NULL for a kind that the server does not have. */
static int find_resource(struct kube *kube, struct identity identity, const json_t **resource,
                         struct error *err)
{
    *resource = cached_resource(kube, identity);
    if (*resource)
        return 0;
    json_t *group;
    if (kube_get(kube, group_path(identity.api_version), &group, err))
        return -1;
    cache_resources(kube, identity.api_version, json_at(group, "resources"));
    *resource = cached_resource(kube, identity);
    return 0;
}

static const char *collection_path(struct identity identity, const json_t *resource)
{
    const char *scope = json_is_true(json_at(resource, "namespaced"))
                            ? str_format("/namespaces/%s", http_escape(identity.namespace))
                            : "";
    return str_format("%s%s/%s", group_path(identity.api_version), scope,
                      http_escape(json_text(resource, "name")));
}

/* Before Kubernetes 1.16 there is no server-side apply: the object is patched, or else created. */
static int send_object(struct kube *kube, struct http_request *request, const char *collection,
                       struct http_response *response, struct error *err)
{
    const char *path = request->path;
    request->path = path_with_query(path, FIELD_MANAGER "&force=true");
    request->content_type = "application/apply-patch+yaml";
    if (request_send(kube, *request, response, err))
        return -1;
    if (response->status != HTTP_UNSUPPORTED_MEDIA_TYPE)
        return 0;

    request->path = path;
    request->content_type = "application/merge-patch+json";
    if (request_send(kube, *request, response, err))
        return -1;
    if (response->status != HTTP_NOT_FOUND)
        return 0;

    request->method = "POST";
    request->path = collection;
    request->content_type = "application/json";
    return request_send(kube, *request, response, err);
}

/* A new namespace, a new CRD and a namespace's default service account all take a moment. */
static bool lacks_prerequisite(struct http_response response)
{
    return response.status == HTTP_NOT_FOUND ||
           (response.status == HTTP_FORBIDDEN &&
            str_contains(response.body, "error looking up service account"));
}

static enum outcome apply_once(struct kube *kube, struct identity identity, const char *body,
                               struct error *err)
{
    SCRATCH(scratch);
    const json_t *resource;
    if (find_resource(kube, identity, &resource, err))
        return REFUSED;
    if (!resource) {
        error_set(err, ERROR_API, "cannot apply %s: the API server has no kind %s in %s",
                  identity.name, identity.kind, identity.api_version);
        error_set_hint(err, "check the apiVersion against the cluster's version; a custom resource "
                            "needs its CRD first");
        return NOT_YET;
    }

    const char *collection = collection_path(identity, resource);
    struct http_request request = {
        .method = "PATCH",
        .path = str_format("%s/%s", collection, http_escape(identity.name)),
        .body = body,
    };
    struct http_response response;
    if (send_object(kube, &request, collection, &response, err))
        return REFUSED;
    if (response_check(&request, response, err))
        return lacks_prerequisite(response) ? NOT_YET : REFUSED;
    return APPLIED;
}

static int identify(const json_t *object, struct identity *identity, struct error *err)
{
    *identity = (struct identity){
        .api_version = json_text(object, "apiVersion"),
        .kind = json_text(object, "kind"),
        .namespace = str_or(json_text(object, "metadata.namespace"), "default"),
        .name = json_text(object, "metadata.name"),
    };
    if (str_empty(identity->api_version) || str_empty(identity->kind) || str_empty(identity->name))
        return fail(err, ERROR_API, "cannot apply an object that lacks apiVersion, kind or name");
    return 0;
}

int kube_locate(struct kube *kube, const json_t *object, const char **path, struct error *err)
{
    struct identity identity;
    const json_t *resource;
    *path = NULL;
    if (identify(object, &identity, err) || find_resource(kube, identity, &resource, err))
        return -1;
    if (resource)
        *path =
            str_format("%s/%s", collection_path(identity, resource), http_escape(identity.name));
    return 0;
}

int kube_apply_dry_run(struct kube *kube, const json_t *object, json_t **result, struct error *err)
{
    const char *path;
    *result = NULL;
    if (kube_locate(kube, object, &path, err))
        return -1;
    if (!path)
        return 0;
    struct http_request request = {
        .method = "PATCH",
        .path = path_with_query(path, FIELD_MANAGER "&force=true&dryRun=All"),
        .content_type = "application/apply-patch+yaml",
        .body = json_compact(object),
    };
    struct http_response response;
    if (request_send(kube, request, &response, err))
        return -1;
    if (response.status == HTTP_UNSUPPORTED_MEDIA_TYPE || response.status == HTTP_UNPROCESSABLE)
        return 0;
    return response_check(&request, response, err) || !(*result = response_object(response, err))
               ? -1
               : 0;
}

int kube_apply(struct kube *kube, const json_t *object, struct error *err)
{
    struct identity identity;
    if (identify(object, &identity, err))
        return -1;

    SCRATCH(scratch);
    const char *body = json_compact(object);
    struct retry retry = request_retry(kube);
    struct error problem = {0};
    enum outcome outcome;
    do
        outcome = apply_once(kube, identity, body, &problem);
    while (outcome == NOT_YET && retry_again(&retry));
    if (outcome == APPLIED)
        return 0;
    *err = problem;
    return -1;
}
