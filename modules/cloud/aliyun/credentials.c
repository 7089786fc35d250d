/* Where Alibaba's own tools keep an AccessKey: the environment, then the CLI's profiles. */
#include "base/file.h"
#include "base/secret.h"
#include "cloud/aliyun/aliyun.h"
#include "http/http.h"
#include "inventory/names.h"

#define HOW_TO_LOG_IN                                                 \
    "run `aliyun configure`, or set ALIBABA_CLOUD_ACCESS_KEY_ID and " \
    "ALIBABA_CLOUD_ACCESS_KEY_SECRET"

static const char *variable(const char *name)
{
    static const char *const prefixes[] = {"ALIBABA_CLOUD_", "ALIBABACLOUD_", "ALICLOUD_"};
    const char *value = NULL;
    for (size_t i = 0; i < LENGTH(prefixes) && !value; i++)
        value = str_or(getenv(str_format("%s%s", prefixes[i], name)), NULL);
    return value;
}

static const char *profiles_file(void)
{
    return path_resolve("~/.aliyun/config.json", ".");
}

struct strlist aliyun_credential_files(void)
{
    struct strlist files = {0};
    strlist_add(&files, profiles_file());
    return files;
}

static int read_profile(const char *name, struct access_key *key, struct error *err)
{
    const char *path = profiles_file();
    const char *text = file_exists(path) ? file_read(path, NULL, err) : "{}";
    if (!text)
        return -1;
    /* Not json_parse(): its errors quote the text. */
    json_t *config = json_loads(text, 0, NULL);
    name = str_or(name, str_or(json_text(config, "current"), "default"));
    json_t *profile = json_find(json_at(config, "profiles"), "name", name);
    if (!profile) {
        error_set(err, ERROR_USAGE, "found no credentials for Alibaba Cloud: %s %s", path,
                  !config ? "is not JSON" : str_format("has no profile \"%s\"", name));
        return fail_hint(err, HOW_TO_LOG_IN);
    }

    const char *mode = str_or(json_text(profile, "mode"), "AK");
    if (!str_equal(mode, "AK") && !str_equal(mode, "StsToken")) {
        error_set(err, ERROR_USAGE, "the profile \"%s\" has the mode %s, which gkube cannot use",
                  name, mode);
        return fail_hint(err,
                         "`aliyun configure get` prints its key: put that in "
                         "ALIBABA_CLOUD_ACCESS_KEY_ID, _ACCESS_KEY_SECRET and _SECURITY_TOKEN");
    }
    *key = (struct access_key){json_text(profile, "access_key_id"),
                               json_text(profile, "access_key_secret"),
                               *mode == 'S' ? json_text(profile, "sts_token") : NULL};
    return 0;
}

/* A profile that the inventory names takes precedence over the environment. */
int aliyun_find_key(const char *profile, struct access_key *key, struct error *err)
{
    *key = (struct access_key){variable("ACCESS_KEY_ID"), variable("ACCESS_KEY_SECRET"),
                               variable("SECURITY_TOKEN")};
    if ((profile || !(key->id || key->secret)) &&
        read_profile(str_or(profile, variable("PROFILE")), key, err))
        return -1;
    *key = (struct access_key){str_trim(key->id), str_trim(key->secret),
                               str_or(str_trim(key->token), NULL)};
    secret_register(key->secret);
    secret_register(key->token);
    secret_register(key->token ? http_escape(key->token) : NULL);
    /* The id and the token go into headers. */
    if (made_of(key->id, ALPHANUMERIC "._-") && !str_empty(key->secret) &&
        str_words(key->token).count <= 1)
        return 0;
    error_set(err, ERROR_USAGE, "the AccessKey for Alibaba Cloud is incomplete or malformed");
    return fail_hint(err, HOW_TO_LOG_IN);
}
