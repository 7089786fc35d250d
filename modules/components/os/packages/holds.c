/* Holds keep the host's own upgrades away from packages that running pods depend on. */
#include "cluster/bundle.h"
#include "components/component.h"
#include "components/gpu/driver/installed.h"
#include "components/kubernetes/membership/membership.h"
#include "components/os/packages/packages.h"
#include "components/runtime/runtime.h"

/* The bundles of gkube 0.1.0 have it only for systems with GPU hosts. */
bool can_get_versionlock(const struct step_context *ctx)
{
    return !ctx->options->bundle || bundle_has_package(ctx, VERSIONLOCK);
}

bool can_hold(const struct step_context *ctx)
{
    if (!platform_uses_rpm(ctx->platform))
        return true;
    /* yum cannot hold without a plugin, and has nothing left to upgrade to. */
    return !platform_is_retired(ctx->platform) &&
           (facts_package(ctx->facts, VERSIONLOCK) || (ctx->ahead && can_get_versionlock(ctx)));
}

/* gkube 0.1.0 kept no record. These are the kinds that it held, if it had installed them. */
static bool was_held_without_record(const struct step_context *ctx, const char *name)
{
    bool is_docker = str_equal(name, "docker-ce") || str_equal(name, "docker-ce-cli");
    if (!is_docker && !is_driver_package(name))
        return false;
    const struct package *package = facts_package(ctx->facts, name);
    if (!package || !package->held)
        return false;
    if (is_docker)
        return uses_dockershim(ctx) && platform_uses_rpm(ctx->platform);
    return version_in(package->version, driver_version(ctx->facts));
}

struct strlist own_holds(const struct step_context *ctx)
{
    struct strlist own = str_words(facts_text(ctx->facts, HELD_RECORD)),
                   installed = str_words(facts_text(ctx->facts, INSTALLED_RECORD));
    STRLIST_EACH(name, installed)
        if (facts_has_path(ctx->facts, HOST_RECORD) && was_held_without_record(ctx, name))
            strlist_add_once(&own, name);
    return own;
}

static int decide_release(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    plan_release(plan, own_holds(ctx));
    return 0;
}

const struct step step_release_holds = {
    .name = "release-holds",
    .decide = decide_release,
    .needs = STEPS(&step_reset),
    .files = LIST_OF(HELD_RECORD, INSTALLED_RECORD),
    .packages = LIST_OF("docker-ce", "docker-ce-cli", NVIDIA_PACKAGES),
};
