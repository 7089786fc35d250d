#include "cluster/bundle.h"

#include "base/crypto.h"
#include "base/version.h"

const char *bundle_system(struct platform platform)
{
    return str_format("%s-%s-%s", platform.distribution->os, platform.distribution->version,
                      platform.processor->name);
}

/* By a hash, since a URL may hold a login. */
const char *bundle_download(const struct pack *bundle, const char *url)
{
    return json_member(json_at(bundle->manifest, "downloads"), sha256_hex(url));
}

const char *bundle_kubernetes(const struct pack *bundle, const char *wanted)
{
    const char *held = json_text(bundle->manifest, "kubernetes_version");
    return !wanted || version_in(held, wanted) ? held : wanted;
}

void bundle_set_defaults(const struct pack *bundle, const struct cluster *cluster,
                         const json_t *record, struct target *target)
{
    /* Bundles of gkube 0.1.0 do not say, and hold that release's defaults. */
    if (!cluster->plugin.version)
        target->plugin_version = str_or(json_text(bundle->manifest, "plugin_version"), "0.20.0");
    if (!json_text(record, "new_hosts.toolkit_version"))
        target->toolkit_version =
            str_or(json_text(bundle->manifest, "toolkit_version"), "1.20.0-1");
}

static json_t *system_of(const struct step_context *ctx)
{
    return json_object_get(json_at(ctx->options->bundle->manifest, "systems"),
                           bundle_system(ctx->platform));
}

const char *bundle_index(const struct step_context *ctx)
{
    return json_text(system_of(ctx), "index");
}

bool bundle_has_package(const struct step_context *ctx, const char *name)
{
    return strlist_has(json_to_strlist(json_at(system_of(ctx), "packages")), name);
}

json_t *bundle_images(const struct step_context *ctx)
{
    json_t *all = json_object_get(json_at(ctx->options->bundle->manifest, "images"),
                                  ctx->platform.processor->name);
    json_t *needed = json_object();
    struct strlist names = json_keys(all);
    STRLIST_EACH(name, names) {
        const char *hosts = json_text(json_object_get(all, name), "hosts");
        if (str_equal(hosts, FOR_MASTERS)     ? ctx->host->is_master
            : str_equal(hosts, FOR_GPU_HOSTS) ? has_gpus(ctx)
                                              : true)
            json_set_member(needed, name, json_object_get(all, name));
    }
    return needed;
}
