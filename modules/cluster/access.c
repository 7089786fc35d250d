#include "cluster/access.h"

#include "base/crypto.h"
#include "base/file.h"
#include "base/secret.h"
#include "cluster/context.h"
#include "http/http.h"
#include "inventory/mirrors.h"
#include "inventory/names.h"
#include "inventory/proxy.h"
#include "inventory/registries.h"

/* No process starts with a variable of 128 KiB in its environment. */
enum {
    MOST_LISTED_HOSTS = 200
};

struct known_password {
    struct named_secret name;
    const char *text;
};

struct passwords {
    struct known_password *known;
    size_t count;
};

/* Several logins may name one file, and that may be a pipe. */
static const char *password_of(struct passwords *passwords, struct login login, struct error *err)
{
    for (size_t i = 0; i < passwords->count; i++)
        if (named_secret_equal(passwords->known[i].name, login.password))
            return passwords->known[i].text;
    const char *text = named_secret_read(login.password, err);
    if (text && !str_equal(str_printable(text), text)) {
        error_set(err, ERROR_USAGE, "%s: the password is not plain text", login.password.key);
        error_set_hint(err, "save it as UTF-8, without control characters");
        return NULL;
    }
    APPEND(passwords->known, passwords->count) = (struct known_password){login.password, text};
    return text;
}

static json_t *registry_login(const char *user, const char *password)
{
    const char *pair = str_format("%s:%s", user, password);
    const char *encoded = base64_encode(pair, strlen(pair));
    secret_register(encoded);
    return json_pack("{s:s, s:s, s:s}", "username", user, "password", password, "auth", encoded);
}

static const char *proxy_url(const struct proxy *proxy, struct passwords *passwords,
                             struct error *err)
{
    if (!proxy->login.user)
        return proxy->url.text;
    const char *password = password_of(passwords, proxy->login, err);
    if (!password)
        return NULL;
    secret_register(http_escape(password));
    return str_format("%s://%s:%s@%s", proxy->url.is_https ? "https" : "http",
                      http_escape(proxy->login.user), http_escape(password), proxy->url.authority);
}

static const char *read_ca_file(const struct registry *registry, struct error *err)
{
    long days;
    const char *path = registry->ca_file, *text = file_read(path, NULL, err);
    bool has_key = str_contains(text, "PRIVATE KEY");
    if (text && !has_key && certificate_days_left(text, &days))
        return text;
    if (text)
        error_set(err, ERROR_USAGE, "%s holds %s", path,
                  has_key ? "a private key, which would be sent to every host"
                          : "no certificate in PEM");
    err->code = ERROR_USAGE;
    error_prefix(err, str_format("registries.%s.ca_file", registry->name));
    error_set_hint(err, "name a file with only the registry's CA certificate");
    return NULL;
}

const struct access *access_load(const struct cluster *cluster, struct error *err)
{
    struct passwords passwords = {0};
    struct access *access = NEW(struct access);
    *access = (struct access){.logins = json_object(), .ca_certificates = json_object()};
    if (cluster->proxy && !(access->proxy_url = proxy_url(cluster->proxy, &passwords, err)))
        return NULL;

    EACH_REGISTRY(registry, cluster) {
        if (registry->login.user) {
            const char *password = password_of(&passwords, registry->login, err);
            if (!password)
                return NULL;
            json_set_member(access->logins, registry->name,
                            registry_login(registry->login.user, password));
        }
        if (registry->ca_file) {
            const char *text = read_ca_file(registry, err);
            if (!text)
                return NULL;
            json_set_member(access->ca_certificates, registry->name,
                            json_string(str_printable(text)));
        }
    }
    return access;
}

static void add_host(struct strlist *list, const struct host *host)
{
    strlist_add_once(list, host->name);
    strlist_add_once(list, host->address);
    strlist_add_once(list, host->internal_address);
}

/* The hosts in the names of mirrors and registries. */
static struct strlist servers_of(const struct cluster *cluster)
{
    struct strlist places = mirror_places(cluster), servers = {0};
    EACH_REGISTRY(registry, cluster) {
        strlist_add(&places, registry->name);
        strlist_add_once(&places, registry->mirror.text);
    }
    STRLIST_EACH(place, places)
        strlist_add_once(&servers, place_host(place));
    return servers;
}

static bool is_in_a_subnet(const char *server, struct strlist entries)
{
    struct subnet subnet;
    STRLIST_EACH(entry, entries)
        if (subnet_parse(entry, &subnet) && subnet_holds(subnet, server))
            return true;
    return false;
}

static bool is_a_host(const struct cluster *cluster, const char *server)
{
    for (size_t i = 0; i < cluster->host_count; i++) {
        struct strlist names = {0};
        add_host(&names, &cluster->hosts[i]);
        if (strlist_has(names, server))
            return true;
    }
    return false;
}

struct site_proxy proxy_for(const struct step_context *ctx)
{
    const struct proxy *named = ctx->cluster->proxy;
    const struct access *access = ctx->target->inputs.access;
    if (!named)
        return ctx->cluster->ignores_site_proxy ? (struct site_proxy){0}
                                                : site_proxy_of(ctx->facts);
    return (struct site_proxy){access ? access->proxy_url : NULL, "the inventory", named->no_proxy,
                               false};
}

/* Network plugins inherit the runtime's environment, and call the API by any of its addresses. */
const char *no_proxy_list(const struct step_context *ctx)
{
    const struct cluster *cluster = ctx->cluster;
    struct site_proxy proxy = proxy_for(ctx);
    struct strlist list = {0}, servers = servers_of(cluster);
    STRLIST_EACH(entry, proxy.no_proxy)
        if (!str_equal(entry, LAST_NEEDED_EXCEPTION))
            strlist_add_once(&list, entry);
    /* apt, and curl before 7.86, know no subnets. A package manager's proxy comes without a list
     * of the site's own servers. */
    STRLIST_EACH(server, servers)
        if (is_in_a_subnet(server, proxy.no_proxy) || is_a_host(cluster, server) ||
            proxy.is_the_package_managers)
            strlist_add_once(&list, server);

    const struct adoption *adopted = ctx->target->adopted;
    const char *domain = str_or(json_text(cluster->kubernetes.kubelet, "clusterDomain"),
                                adopted ? adopted->dns_domain : NULL);
    if (adopted && adopted->endpoint)
        strlist_add_once(&list, place_host(adopted->endpoint));
    if (ctx->target->endpoint)
        strlist_add_once(&list, place_host(ctx->target->endpoint));
    for (const char *const *entry =
             LIST_OF(ctx->target->pod_cidr, ctx->target->service_cidr, ".svc",
                     str_format(".%s", str_or(domain, "cluster.local")),
                     target_first_master(ctx->target), ctx->address, "127.0.0.1", "::1");
         *entry; entry++)
        strlist_add_once(&list, *entry);
    strlist_add(&list, LAST_NEEDED_EXCEPTION);

    for (size_t i = 0; i < MIN(cluster->host_count, (size_t)MOST_LISTED_HOSTS); i++)
        add_host(&list, &cluster->hosts[i]);
    return strlist_join(list, ",");
}
