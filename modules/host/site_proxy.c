#include "host/site_proxy.h"

#include <ctype.h>

#include "base/secret.h"
#include "format/shell_words.h"
#include "http/http.h"

/* With $NAME and ${NAME} filled in; NULL if it needs any other part of a shell. */
static const char *expanded(const char *value, const json_t *variables)
{
    struct strbuf text = {0};
    for (const char *at; (at = strchr(value, '$'));) {
        strbuf_add_bytes(&text, value, (size_t)(at - value));
        const char *name = at + 1 + (at[1] == '{'), *end = name;
        while (isalnum((unsigned char)*end) || *end == '_')
            end++;
        const char *known = json_member(variables, str_copy_bytes(name, (size_t)(end - name)));
        if (!known || (at[1] == '{' && *end != '}'))
            return NULL;
        strbuf_add(&text, known);
        value = end + (at[1] == '{');
    }
    strbuf_add(&text, value);
    return strchr(strbuf_text(&text), '`') ? NULL : strbuf_text(&text);
}

static void assign(json_t *variables, const char *name, const char *value)
{
    if (value)
        json_set_member(variables, name, json_string(value));
    else
        json_object_del(variables, name);
}

/* Only the spellings that need no quoting in a file of systemd's. */
static bool is_plain(const char *text)
{
    return text && *text && !strpbrk(text, " \t\"'\\");
}

static void read_exceptions(const char *list, struct site_proxy *proxy)
{
    struct strlist entries = str_split(str_or(list, ""), ',');
    STRLIST_EACH(entry, entries) {
        const char *exception = str_trim(entry);
        if (is_plain(exception))
            strlist_add_once(&proxy->no_proxy, exception + str_starts(exception, "*."));
    }
}

/* Lines of FILE:TEXT, in the order in which a login reads them. */
static struct site_proxy from_logins(const struct facts *facts)
{
    struct site_proxy proxy = {0};
    json_t *variables = json_object();
    struct strlist lines = facts_found(facts, "proxy-variable");
    STRLIST_EACH(line, lines) {
        const char *text = strchr(line, ':');
        struct shell_words split;
        if (!text || shell_words_split(text + 1, true, &split))
            continue;
        STRLIST_EACH(word, split.words) {
            const char *value = strchr(word, '=');
            if (!value)
                continue;
            const char *name = str_copy_bytes(word, (size_t)(value - word));
            /* /etc/environment is no script. */
            assign(variables, name,
                   str_starts(line, "/etc/environment:") ? value + 1
                                                         : expanded(value + 1, variables));
            if (str_equal(str_lower(name), "https_proxy"))
                proxy.source = str_copy_bytes(line, (size_t)(text - line));
        }
    }
    proxy.url =
        str_or(json_member(variables, "https_proxy"), json_member(variables, "HTTPS_PROXY"));
    read_exceptions(json_member(variables, "no_proxy"), &proxy);
    read_exceptions(json_member(variables, "NO_PROXY"), &proxy);
    return proxy;
}

static const char *with_scheme(const char *url)
{
    return str_contains(url, "://") ? url : str_format("http://%s", url);
}

static json_t *settings_in(struct strlist lines)
{
    json_t *settings = json_object();
    STRLIST_EACH(line, lines) {
        const char *value = strchr(line, '=');
        if (value)
            assign(settings, str_lower(str_trim(str_copy_bytes(line, (size_t)(value - line)))),
                   str_trim(value + 1));
    }
    return settings;
}

static struct site_proxy from_apt(const struct facts *facts)
{
    json_t *settings = settings_in(facts_found(facts, "proxy-apt"));
    struct site_proxy proxy = {json_member(settings, "acquire::https::proxy"), "apt's settings",
                               .is_the_package_managers = true};
    struct strlist keys = json_keys(settings);
    STRLIST_EACH(key, keys)
        if (str_contains(key, "::proxy::") && str_equal(json_member(settings, key), "DIRECT"))
            read_exceptions(strrchr(key, ':') + 1, &proxy);
    if (!str_contains(proxy.url, "://"))
        proxy.url = NULL;
    return proxy;
}

static struct site_proxy from_dnf(const struct facts *facts)
{
    json_t *settings = settings_in(facts_found(facts, "proxy-dnf"));
    const char *url = json_member(settings, "proxy"),
               *user = json_member(settings, "proxy_username");
    const char *rest = url ? strstr(url, "://") : NULL;
    if (rest && !str_empty(user))
        url = str_format("%.*s://%s:%s@%s", (int)(rest - url), url, http_escape(user),
                         http_escape(str_or(json_member(settings, "proxy_password"), "")),
                         rest + strlen("://"));
    return (struct site_proxy){rest ? url : NULL, "dnf's settings",
                               .is_the_package_managers = true};
}

struct site_proxy site_proxy_of(const struct facts *facts)
{
    struct site_proxy proxy = from_logins(facts);
    if (str_empty(proxy.url))
        proxy = from_apt(facts);
    if (str_empty(proxy.url))
        proxy = from_dnf(facts);
    if (!is_plain(proxy.url) || strlist_has(proxy.no_proxy, "*"))
        return (struct site_proxy){0};

    proxy.url = with_scheme(proxy.url);
    const char *login = strstr(proxy.url, "://") + strlen("://"), *end = strrchr(login, '@');
    if (end)
        secret_register(str_copy_bytes(login, (size_t)(end - login) + 1));
    return proxy;
}
