/* Google's application default credentials, and the access tokens obtained with them. */
#include "base/crypto.h"
#include "base/defaults.h"
#include "base/file.h"
#include "base/secret.h"
#include "cloud/gce/gce.h"
#include "inventory/names.h"

#define HOW_TO_LOG_IN                                                                  \
    "run `gcloud auth application-default login`, or name a service account's key in " \
    "GOOGLE_APPLICATION_CREDENTIALS"

enum {
    JWT_SECONDS = 3600,
    CLOCK_SKEW = 10
};

static const char *gcloud_file(const char *name)
{
    return str_format(
        "%s/%s", str_or(getenv("CLOUDSDK_CONFIG"), path_resolve("~/.config/gcloud", ".")), name);
}

static const char *gcloud_configuration(void)
{
    struct error ignored = {0};
    const char *active = str_trim(file_read(gcloud_file("active_config"), NULL, &ignored));
    return gcloud_file(str_format("configurations/config_%s", str_or(active, "default")));
}

static const char *credentials_file(void)
{
    return str_or(getenv("GOOGLE_APPLICATION_CREDENTIALS"),
                  gcloud_file("application_default_credentials.json"));
}

struct strlist gce_credential_files(void)
{
    struct strlist files = {0};
    strlist_add(&files, credentials_file());
    strlist_add(&files, gcloud_file("active_config"));
    strlist_add(&files, gcloud_configuration());
    return files;
}

static const char *gcloud_project(void)
{
    struct error ignored = {0};
    struct strlist lines = str_lines(str_or(file_read(gcloud_configuration(), NULL, &ignored), ""));
    STRLIST_EACH(line, lines) {
        struct strlist sides = str_split(line, '=');
        if (sides.count == 2 && str_equal(str_trim(sides.items[0]), "project"))
            return str_trim(sides.items[1]);
    }
    return NULL;
}

static const char *token_url(const json_t *credentials)
{
    return str_or(json_text(credentials, "token_uri"), GCE_TOKEN_URL);
}

static bool is_service_account(const json_t *credentials)
{
    return str_equal(json_text(credentials, "type"), "service_account");
}

static const char *url_safe(const char *base64)
{
    char *text = str_copy_bytes(base64, strcspn(base64, "="));
    for (char *at = text; (at = strpbrk(at, "+/"));)
        *at = *at == '+' ? '-' : '_';
    return text;
}

static const char *encoded(const json_t *value)
{
    const char *text = json_compact(value);
    return url_safe(base64_encode(text, strlen(text)));
}

/* A service account's signed JWT, issued at `now` in seconds; NULL if its key is bad. */
static const char *signed_jwt(const json_t *credentials, long now)
{
    json_t *header = json_pack("{s:s, s:s, s:s*}", "alg", "RS256", "typ", "JWT", "kid",
                               json_text(credentials, "private_key_id"));
    json_t *claims = json_pack(
        "{s:s, s:s, s:s, s:I, s:I}", "iss", json_text(credentials, "client_email"), "scope",
        "https://www.googleapis.com/auth/compute", "aud", token_url(credentials), "iat",
        (json_int_t)now - CLOCK_SKEW, "exp", (json_int_t)now - CLOCK_SKEW + JWT_SECONDS);
    if (!claims)
        return NULL;
    const char *text = str_format("%s.%s", encoded(header), encoded(claims));
    const char *signature =
        rsa_sha256_signature(str_or(json_text(credentials, "private_key"), ""), text);
    return signature ? str_format("%s.%s", text, url_safe(signature)) : NULL;
}

static const char *credentials_problem(const json_t *credentials)
{
    const char *type = json_text(credentials, "type"), *url = token_url(credentials);
    if (!type)
        return "is not a credentials file";
    if (!is_service_account(credentials) && !str_equal(type, "authorized_user"))
        return str_format("is of the type %s, which gkube cannot use", type);
    if (!str_starts(url, "https://") || !strchr(url + strlen("https://"), '/'))
        return "has a token_uri that is not an https URL";
    if (is_service_account(credentials))
        return signed_jwt(credentials, 0) ? NULL : "lacks a client_email or an RSA key";
    return json_text(credentials, "refresh_token") ? NULL : "has no refresh_token";
}

/* The metadata server is never asked: gkube may run on anyone's machine. */
int gce_find_credentials(struct gce *gce, const char *project, struct error *err)
{
    const char *path = credentials_file();
    const char *text = file_read(path, NULL, err);
    /* Not json_parse(): its errors quote the text. */
    const json_t *credentials = text ? json_loads(text, 0, NULL) : NULL;
    const char *fault = text ? credentials_problem(credentials) : "cannot be read";
    if (fault) {
        error_set(err, ERROR_USAGE, "found no credentials for Google Cloud: %s %s", path, fault);
        return fail_hint(err, HOW_TO_LOG_IN);
    }
    secret_register(json_text(credentials, "refresh_token"));
    secret_register(json_text(credentials, "client_secret"));
    const char *server = token_url(credentials) + strlen("https://");
    gce->credentials = credentials;
    gce->token_path = strchr(server, '/');
    gce->accounts = http_client_new(
        (struct http_server){.name = str_copy_bytes(server, (size_t)(gce->token_path - server))});

    const char *candidates[] = {project, getenv("CLOUDSDK_CORE_PROJECT"),
                                getenv("GOOGLE_CLOUD_PROJECT"),
                                json_text(credentials, "project_id"), gcloud_project()};
    for (size_t i = 0; i < LENGTH(candidates); i++)
        gce->project = str_or(gce->project, candidates[i]);
    if (made_of(str_or(gce->project, ""), ALPHANUMERIC "-.:"))
        return 0;
    error_set(err, ERROR_USAGE, "neither the inventory nor gcloud names a valid project");
    return fail_hint(err, "set `cloud.project`");
}

static int prepare(struct cloud *cloud, const struct call *call, struct http_request *request,
                   struct error *err)
{
    (void)call, (void)err;
    const struct gce *gce = cloud->state;
    const json_t *credentials = gce->credentials;
    json_t *form =
        is_service_account(credentials)
            ? json_pack("{s:s, s:s}", "grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer",
                        "assertion", signed_jwt(credentials, time(NULL)))
            : json_pack("{s:s, s:s?, s:s?, s:s}", "grant_type", "refresh_token", "client_id",
                        json_text(credentials, "client_id"), "client_secret",
                        json_text(credentials, "client_secret"), "refresh_token",
                        json_text(credentials, "refresh_token"));
    request->method = "POST";
    request->path = gce->token_path;
    request->content_type = "application/x-www-form-urlencoded";
    request->body = form_encode(form);
    return 0;
}

int gce_log_in(struct cloud *cloud, struct error *err)
{
    struct gce *gce = cloud->state;
    if (clock_now() < gce->token_ends)
        return 0;
    struct reply reply;
    if (cloud_call(cloud, &(struct call){gce->accounts, "the login to Google", .prepare = prepare},
                   &reply, err))
        return -1;
    const char *token = json_text(reply.body, "access_token");
    if (str_words(token).count != 1 || strlen(token) >= sizeof(gce->token))
        return cloud_fail(cloud, "Google refused the login",
                          str_format("%s: %.300s",
                                     str_or(json_text(reply.body, "error"), "no token"),
                                     str_or(json_text(reply.body, "error_description"), "")),
                          err);
    /* Not in the arena, which may be a loop's scratch. */
    snprintf(gce->token, sizeof(gce->token), "%s", str_trim(token));
    secret_register(gce->token);
    gce->token_ends = clock_now() + SECONDS(MIN(json_long(reply.body, "expires_in"), 86400)) / 2;
    return 0;
}
