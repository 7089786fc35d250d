#include "inventory/registries.h"

#include "base/file.h"
#include "inventory/draft.h"

const struct registry *registry_named(const struct cluster *cluster, const char *name)
{
    EACH_REGISTRY(registry, cluster)
        if (str_equal(registry->name, name))
            return registry;
    return NULL;
}

bool image_needs_login(const struct cluster *cluster, const char *image)
{
    const struct registry *registry = registry_named(cluster, str_split(image, '/').items[0]);
    const struct registry *mirror =
        registry ? registry_named(cluster, registry->mirror.authority) : NULL;
    return (registry && registry->login.user) || (mirror && mirror->login.user);
}

static int read_ca_file(const struct field *field, void *registry)
{
    const char *path = field_text(field);
    if (!field_is_one_line(field))
        return reject(field, "put the certificate in a file, and name that", "%s must be a path",
                      field->name);
    ((struct registry *)registry)->ca_file = path_resolve(path, path_directory(field->file));
    return 0;
}

static int read_registry(const struct field *field, void *target)
{
    static const struct key keys[] = {
        {"user", .read = read_login_user, INTO(registry, login.user)},
        {"password_env", .read = named_secret_parse, INTO(registry, login.password)},
        {"password_file", .read = named_secret_parse, INTO(registry, login.password)},
        {"password", .read = named_secret_refuse_inline},
        {"ca_file", .read = read_ca_file},
        {"mirror", .read = field_url, INTO(registry, mirror)},
        {"plain_http", .type = KEY_BOOLEAN, INTO(registry, plain_http)},
        {0},
    };
    struct cluster *cluster = target;
    struct registry registry = {.name = field->key->text};
    /* The name is not shown, because it may hold a login. */
    if (!is_registry(registry.name))
        return reject_key(field, "write it as harbor.example.com or 192.0.2.5:5000",
                          "a registry's name is HOST[:PORT], without a scheme, a user or a path");
    if (str_ends(registry.name, "." DOCKER_HUB))
        return reject_key(field, "write " DOCKER_HUB,
                          "container runtimes use another name for Docker Hub");
    if (field_map(field, keys, &registry) || check_login(field, &registry.login))
        return -1;
    if (registry.plain_http && registry.ca_file)
        return reject_key(field, "keep one of the two", "%s has both plain_http and a ca_file",
                          field->name);
    APPEND(cluster->registries, cluster->registry_count) = registry;
    return 0;
}

int read_registries(const struct field *field, void *draft)
{
    return field_entries(field, read_registry, ((struct draft *)draft)->cluster);
}

json_t *registries_describe(const struct cluster *cluster)
{
    json_t *all = json_object();
    EACH_REGISTRY(registry, cluster)
        json_set_member(
            all, registry->name,
            json_pack("{s:s?, s:s?, s:s?, s:b}", "user", registry->login.user, "ca_file",
                      registry->ca_file ? str_printable(registry->ca_file) : NULL, "mirror",
                      registry->mirror.text, "plain_http", registry->plain_http));
    return all;
}
