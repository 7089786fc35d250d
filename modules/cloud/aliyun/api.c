/* Calls to ROS, signed as "Request syntax and signature method V3" describes. */
#include "base/crypto.h"
#include "base/defaults.h"
#include "cloud/aliyun/aliyun.h"

#define ALGORITHM "ACS3-HMAC-SHA256"
#define FORM "application/x-www-form-urlencoded"

static const char *canonical_query(const json_t *query)
{
    return form_encode(json_loads(json_dumps(query, JSON_SORT_KEYS), 0, NULL));
}

struct strlist aliyun_sign(const struct acs_request *request, struct access_key key)
{
    const char *body_hash = sha256_hex(str_or(request->body, ""));
    /* In the order of their names. */
    const char *const headers[][2] = {
        {"content-type", request->content_type},
        {"host", request->host},
        {"x-acs-accesskey-id", key.token ? key.id : NULL},
        {"x-acs-action", request->action},
        {"x-acs-content-sha256", body_hash},
        {"x-acs-date", request->date},
        {"x-acs-security-token", key.token},
        {"x-acs-signature-nonce", request->nonce},
        {"x-acs-version", request->version},
    };
    struct strbuf canonical = {0};
    struct strlist names = {0}, lines = {0};
    for (size_t i = 0; i < LENGTH(headers); i++) {
        const char *name = headers[i][0], *value = headers[i][1];
        if (!value)
            continue;
        strbuf_addf(&canonical, "%s:%s\n", name, value);
        strlist_add(&names, name);
        if (str_starts(name, "x-acs-"))
            strlist_add(&lines, str_format("%s: %s", name, value));
    }
    const char *list = strlist_join(names, ";");
    const char *hash =
        sha256_hex(str_format("POST\n/\n%s\n%s\n%s\n%s", canonical_query(request->query),
                              canonical.data, list, body_hash));
    strlist_add(
        &lines,
        str_format("authorization: " ALGORITHM " Credential=%s,SignedHeaders=%s,Signature=%s",
                   key.id, list, hmac_sha256_hex(key.secret, str_format(ALGORITHM "\n%s", hash))));
    return lines;
}

static int prepare(struct cloud *cloud, const struct call *call, struct http_request *request,
                   struct error *err)
{
    (void)err;
    struct acs_request acs = *(const struct acs_request *)call->context;
    acs.date = clock_timestamp(0);
    acs.nonce = random_text(32);
    request->method = "POST";
    request->path = str_format("/?%s", canonical_query(acs.query));
    request->content_type = acs.content_type;
    request->body = acs.body;
    request->headers = aliyun_sign(&acs, ((struct aliyun *)cloud->state)->key);
    return 0;
}

static bool is_transient(struct cloud *cloud, struct reply reply)
{
    (void)cloud;
    const char *code = json_text(reply.body, "Code");
    return str_contains(code, "Throttling") || str_equal(code, "LastTokenProcessing");
}

/* A zone is its region and a letter: cn-beijing-h, but ap-southeast-1a. */
const char *aliyun_region(const struct cloud_settings *settings)
{
    const char *region = str_copy_bytes(settings->zone, strlen(settings->zone) - 1);
    return str_or(settings->region, str_copy_bytes(region, strlen(region) - str_ends(region, "-")));
}

json_t *ros_call(struct cloud *cloud, const char *action, json_t *parameters,
                 const json_t *template, const char **code, struct error *err)
{
    json_put(parameters, "RegionId", aliyun_region(cloud->cluster->cloud));
    const char *body =
        template ? form_encode(json_pack("{s:s}", "TemplateBody", json_compact(template))) : "";
    struct acs_request acs = {ALIYUN_API,           action,      "2019-09-10", .query = parameters,
                              .content_type = FORM, .body = body};
    struct call call = {((struct aliyun *)cloud->state)->client, action, prepare, is_transient,
                        &acs};
    struct reply reply = {0};
    bool answered = cloud_call(cloud, &call, &reply, err) == 0;
    const char *error_code = answered ? json_text(reply.body, "Code") : NULL;
    if (code)
        *code = error_code;
    if (!answered || reply.status / 100 == 2)
        return answered ? reply.body : NULL;
    cloud_fail(cloud, action,
               str_format("%s: %.300s (request %s)",
                          str_or(error_code, str_format("status %d", reply.status)),
                          str_or(json_text(reply.body, "Message"), "no message"),
                          str_or(json_text(reply.body, "RequestId"), "unknown")),
               err);
    return NULL;
}
