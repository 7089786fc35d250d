#include "ssh/files.h"

#include "ssh/config/config.h"
#include "ssh/route.h"

static void add(json_t *files, const char *path, const char *role)
{
    if (path && !json_object_get(files, path))
        json_set_raw_member(files, path, json_string(role));
}

static void add_config(json_t *files, const struct config *config)
{
    add(files, config->path, "SSH's configuration");
    for (size_t i = 0; i < config->count; i++)
        if (config->lines[i].included)
            add_config(files, config->lines[i].included);
}

static void add_key(json_t *files, const char *path)
{
    if (!path || json_object_get(files, path))
        return;
    add(files, path, "an SSH key");
    add(files, str_format("%s.pub", path), "an SSH key");
    add(files, str_format("%s-cert.pub", path), "an SSH certificate");
}

static void add_route(json_t *files, const struct route *route)
{
    add_key(files, route->key);
    STRLIST_EACH(path, route->identities)
        add_key(files, path);
    STRLIST_EACH(path, route->certificates)
        add(files, path, "an SSH certificate");
    STRLIST_EACH(path, route->known_hosts)
        add(files, path, "a file of SSH host keys");
    add(files, route->revoked_keys, "a file of SSH host keys");
    if (route->bastion)
        add_route(files, route->bastion);
}

json_t *login_files(const struct cluster *cluster)
{
    json_t *files = json_object();
    const struct config *config = config_load();
    add_config(files, config);
    for (size_t i = 0; i < cluster->host_count; i++) {
        SCRATCH(scratch);
        const struct route *route = route_resolve(config, &cluster->hosts[i]);
        arena_use(scratch.outer);
        add_route(files, route);
    }
    return files;
}
