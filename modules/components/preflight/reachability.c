/* Whether a host can get what it lacks: packages, binaries, images, and a driver that will load. */
#include "base/defaults.h"
#include "components/component.h"
#include "components/gpu/driver/choice.h"
#include "components/gpu/driver/installed.h"
#include "components/os/packages/packages.h"
#include "components/preflight/preflight.h"
#include "components/runtime/runtime.h"
#include "inventory/registries.h"

static struct strlist repository_urls(const struct step_context *ctx)
{
    struct strlist urls = {0};
    EACH_COMPONENT(component)
        if (component->sources)
            component->sources(ctx, &urls);
    return urls;
}

static struct strlist registry_urls(const struct step_context *ctx)
{
    struct strlist images = host_requirements(ctx).images, urls = {0};
    STRLIST_EACH(image, images) {
        const char *name = str_split(image, '/').items[0];
        const struct registry *registry = registry_named(ctx->cluster, name);
        const char *url =
            registry && registry->mirror.text
                ? str_format("%s/v2/", registry->mirror.text)
                : str_format("%s://%s/v2/", registry && registry->plain_http ? "http" : "https",
                             str_equal(name, DOCKER_HUB) ? DOCKER_HUB_SERVER : name);
        strlist_add_once(&urls, url);
    }
    return urls;
}

/* Repositories drop these once there is a newer kernel, or for prebuilt modules a newer driver. */
static json_t *kernel_packages_needed(const struct step_context *ctx)
{
    struct driver_choice choice;
    if (skips_check(ctx, "headers") || !installs_driver(ctx, &choice))
        return json_object();
    bool is_rpm = platform_uses_rpm(ctx->platform);
    if (choice.is_prebuilt)
        return json_pack("{s:o*}", "prebuilt",
                         is_rpm ? NULL : json_from_strlist(ubuntus_packages(ctx, &choice)));
    if (is_rpm)
        return json_pack("{s:o}", "header_rpms",
                         json_from_strlist(dnf_specifications(header_packages(ctx))));
    return json_pack("{s:s*}", "headers",
                     ctx->facts->has_headers ? NULL : header_packages(ctx).items[0]);
}

const char *reachability_probe(const struct step_context *ctx)
{
    if (ctx->options->bundle)
        return template_script("host/list-images.sh",
                               json_pack("{s:s}", "runtime", ctx->target->runtime));
    if (facts_joined(ctx->facts))
        return NULL;
    struct strlist none = {0};
    json_t *variables = kernel_packages_needed(ctx);
    json_set(variables, "repositories",
             json_from_strlist(skips_check(ctx, "repositories") ? none : repository_urls(ctx)));
    json_set(variables, "registries",
             json_from_strlist(skips_check(ctx, "registries") ? none : registry_urls(ctx)));
    return template_script("host/supplies.sh", variables);
}

/* The probe's output has lines of "KIND WHAT: WHY". */
static int check_reachable(const struct step_context *ctx, const char *kind, struct error *err)
{
    if (ctx->late_probe_failed) {
        error_set(err, ERROR_CHECK, "could not check whether the host reaches each %s", kind);
        return CHECK_UNKNOWN;
    }
    struct strlist lines = str_lines(ctx->probe_output), servers = {0}, evidence = {0};
    STRLIST_EACH(line, lines) {
        if (!str_starts(line, str_format("%s ", kind)))
            continue;
        strlist_add(&evidence, line + strlen(kind) + 1);
        const char *server = place_host(str_words(line).items[1]);
        strlist_add_once(&servers, server);
    }
    if (!servers.count)
        return 0;
    struct site_proxy proxy = proxy_for(ctx);
    return found(err, strlist_join(evidence, "\n"),
                 proxy.url ? "correct that proxy, or set `proxy` (to a URL or `none`) or `mirrors` "
                             "in the inventory"
                           : "allow that traffic, or set `proxy` or `mirrors` in the inventory",
                 "the host gets no answer from %s%s", strlist_join(servers, ", "),
                 proxy.url ? str_format(" through the proxy in %s", proxy.source) : "");
}

int check_repositories(const struct step_context *ctx, struct error *err)
{
    return check_reachable(ctx, "repository", err);
}

/* A runtime that was there before gkube may have a proxy or mirrors of its own: only a warning. */
int check_registries(const struct step_context *ctx, struct error *err)
{
    int result = check_reachable(ctx, "registry", err);
    bool is_foreign = !lacks_runtime(ctx) && !facts_has_path(ctx->facts, HOST_RECORD);
    return result == CHECK_FAIL && is_foreign ? CHECK_WARN : result;
}
