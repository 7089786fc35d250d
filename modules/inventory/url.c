#include "inventory/url.h"

#include "inventory/names.h"

static const char *host_of(const char *authority)
{
    struct endpoint endpoint;
    if (endpoint_parse(authority, &endpoint) || endpoint.user ||
        (strchr(endpoint.host, ':') && *authority != '['))
        return NULL;
    return address_normalize(endpoint.host);
}

int field_url(const struct field *field, void *target)
{
    struct url *url = target;
    char *text = str_copy(field_text(field));
    /* The value is not shown, because it may hold a password or a token. */
    if (strpbrk(text, "@?"))
        return reject(field,
                      "a proxy or a registry takes `user` with `password_env` or `password_file`; "
                      "other mirrors must not need a login",
                      "%s must be a URL without a user, a password or a query", field->name);
    while (str_ends(text, "/"))
        text[strlen(text) - 1] = '\0';

    bool is_https = str_starts(text, "https://");
    const char *rest = is_https || str_starts(text, "http://") ? strstr(text, "//") + 2 : "";
    size_t length = strcspn(rest, "/");
    const char *authority = str_lower(str_copy_bytes(rest, length));
    bool has_port = strchr(authority, ':') && !str_ends(authority, "]");
    *url = (struct url){text, is_https, has_port, authority, rest + length};
    if (!host_of(authority) || (*url->path && !made_of(url->path, ALPHANUMERIC "-._~/+:%")))
        return reject_value(field, "an http or https URL",
                            "write it as https://HOST[:PORT][/PATH]");
    return 0;
}

const char *place_host(const char *place)
{
    const char *scheme = strstr(place, "://");
    return host_of(str_split(scheme ? scheme + strlen("://") : place, '/').items[0]);
}

/* Without a dot or a port, runtimes take the word for a user of Docker Hub. */
bool is_registry(const char *text)
{
    return made_of(text, LOWER_CASE DIGITS "-.:") && host_of(text) &&
           (strpbrk(text, ".:") || str_equal(text, "localhost"));
}

bool is_image_prefix(const char *text)
{
    struct strlist parts = str_split(text, '/');
    for (size_t i = 1; i < parts.count; i++)
        if (!made_of(parts.items[i], LOWER_CASE DIGITS "-._") || strchr("-._", *parts.items[i]))
            return false;
    return parts.count && is_registry(parts.items[0]);
}

bool is_download_url(const char *text)
{
    const char *host = str_starts(text, "https://")  ? text + strlen("https://")
                       : str_starts(text, "http://") ? text + strlen("http://")
                                                     : "";
    return *host != '/' && made_of(host, ALPHANUMERIC "-._~:/?#[]@!$&'()*+,;=%");
}

int field_image(const struct field *field, void *image)
{
    const char *text = *(const char **)image = field_text(field);
    if (made_of(text, ALPHANUMERIC "._-/:@") && strchr(ALPHANUMERIC, *text))
        return 0;
    return reject_value(field, "an image name", "write it as registry.example.com/name:tag");
}

const char *image_in_full(const char *image)
{
    const char *digest = str_or(strchr(image, '@'), "");
    const char *name = str_copy_bytes(image, strlen(image) - strlen(digest));
    const char *tag = strchr(str_or(strrchr(name, '/'), name), ':');
    name = str_copy_bytes(name, strlen(name) - (tag ? strlen(tag) : 0));
    name += str_starts(name, "docker.io/") ? strlen("docker.io/") : 0;

    struct strlist parts = str_split(name, '/');
    bool has_registry = parts.count > 1 &&
                        (strpbrk(parts.items[0], ".:") || str_equal(parts.items[0], "localhost"));
    /* A runtime looks an image up by its digest alone, if it has one. */
    return str_format("%s%s%s%s", has_registry ? "" : "docker.io/",
                      parts.count > 1 ? "" : "library/", name,
                      str_or(digest, str_or(tag, ":latest")));
}

/* In HTTP basic authentication a colon ends the name. What follows one may be a password.
 */
int read_login_user(const struct field *field, void *target)
{
    const char *user = field_text(field);
    if (!*user || strpbrk(user, ":\n\t") || !str_equal(str_printable(user), user))
        return reject(field, "name the password in `password_env` or `password_file`",
                      "%s must be a user name, without a colon", field->name);
    *(const char **)target = user;
    return 0;
}

int check_login(const struct field *field, const struct login *login)
{
    if (login->user && !login->password.key)
        return reject_key(field, "add `password_env` or `password_file`",
                          "%s has a user without a password", field->name);
    if (!login->user && login->password.key)
        return reject_key(field, "add `user`", "%s has a password without a user", field->name);
    return 0;
}
