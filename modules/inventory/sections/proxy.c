#include "inventory/proxy.h"

#include "inventory/draft.h"
#include "inventory/names.h"

#define URL_HINT "write it as http://proxy.example.com:3128"

static int read_url(const struct field *field, void *proxy)
{
    struct url *url = &((struct proxy *)proxy)->url;
    if (field_url(field, url))
        return -1;
    /* Without a port, curl tries 1080 and the runtimes try 80. */
    if (*url->path || !url->has_port)
        return reject_value(field, "a URL with a port and no path", URL_HINT);
    return 0;
}

static bool is_subnet(const char *text)
{
    struct subnet subnet;
    struct strlist parts = str_split(text, '/');
    long prefix;
    return subnet_parse(text, &subnet) ||
           (parts.count == 2 && strchr(parts.items[0], ':') && address_normalize(parts.items[0]) &&
            str_to_long(parts.items[1], &prefix) && prefix > 0 && prefix <= 128);
}

/* Only the forms that apt, curl and Go interpret the same way. */
static const char *normalize_no_proxy(const char *text)
{
    text += str_starts(text, "*.");
    if (is_subnet(text))
        return text;
    const char *address = address_normalize(text + (*text == '.'));
    return address && *text == '.' ? str_format(".%s", address) : address;
}

static int read_no_proxy(const struct field *field, void *proxy)
{
    struct strlist entries = str_split(field_text(field), ',');
    STRLIST_EACH(entry, entries) {
        const char *normalized = normalize_no_proxy(str_trim(entry));
        if (!normalized)
            return reject_value(field, "names, domains, addresses or subnets",
                                "write them as in [mirror.example.com, .corp.example, 10.0.0.0/8], "
                                "without a scheme or a port");
        strlist_add(&((struct proxy *)proxy)->no_proxy, normalized);
    }
    return 0;
}

int read_proxy(const struct field *field, void *draft)
{
    static const struct key keys[] = {
        {"url", .read = read_url},
        {"no_proxy", .read = read_no_proxy, KEY_LIST},
        {"user", .read = read_login_user, INTO(proxy, login.user)},
        {"password_env", .read = named_secret_parse, INTO(proxy, login.password)},
        {"password_file", .read = named_secret_parse, INTO(proxy, login.password)},
        {"password", .read = named_secret_refuse_inline},
        {0},
    };
    if (field->value->kind == YAML_SCALAR && str_equal(str_lower(field_text(field)), "none")) {
        ((struct draft *)draft)->cluster->ignores_site_proxy = true;
        return 0;
    }
    struct proxy *proxy = NEW(struct proxy);
    ((struct draft *)draft)->cluster->proxy = proxy;
    if (field->value->kind == YAML_SCALAR)
        return read_url(field, proxy);
    if (field_map(field, keys, proxy))
        return -1;
    if (!proxy->url.text)
        return reject_key(field, "add `url`, as in http://proxy.example.com:3128",
                          "proxy has no url");
    return check_login(field, &proxy->login);
}

json_t *proxy_describe(const struct proxy *proxy)
{
    if (!proxy)
        return json_null();
    return json_pack("{s:s, s:s?, s:o}", "url", proxy->url.text, "user", proxy->login.user,
                     "no_proxy", json_from_strlist(proxy->no_proxy));
}
