/* Registries that need a login, a CA certificate, plain http or a mirror. */
#pragma once

#include "inventory/cluster.h"
#include "inventory/url.h"

#define DOCKER_HUB "docker.io"

struct registry {
    struct login login;
    const char *name;    /* HOST[:PORT], as its images' names begin */
    const char *ca_file; /* on the operator's machine, or NULL */
    struct url mirror;   /* its `text` is NULL when there is none */
    bool plain_http;
};

#define EACH_REGISTRY(registry, cluster)                                               \
    for (const struct registry *(registry) = (cluster)->registries;                    \
         (registry) && (registry) < (cluster)->registries + (cluster)->registry_count; \
         (registry)++)

/* NULL unless the inventory has an entry with this name, which may be NULL. */
const struct registry *registry_named(const struct cluster *cluster, const char *name);
/* Whether a pull of this image, by its full name, needs a password. */
bool image_needs_login(const struct cluster *cluster, const char *image);

int read_registries(const struct field *field, void *draft);
json_t *registries_describe(const struct cluster *cluster);
