/* Holds keep the host's own upgrades away from packages that running pods depend on. */
#include "base/version.h"
#include "engine/bundle.h"
#include "steps/driver_present.h"
#include "steps/packages.h"

/* The bundles of gkube 0.1.0 have it only for systems with GPU hosts. */
bool can_get_versionlock(const struct scene *scene)
{
    return !scene->wishes->bundle || bundle_has_package(scene, VERSIONLOCK);
}

bool can_hold(const struct scene *scene)
{
    if (!platform_uses_rpm(scene->platform))
        return true;
    /* yum cannot hold without a plugin, and has nothing left to upgrade to. */
    return !platform_is_retired(scene->platform) && (facts_package(scene->facts, VERSIONLOCK) ||
                                                     (scene->ahead && can_get_versionlock(scene)));
}

/* gkube 0.1.0 kept no record. These are the kinds that it held, if it had installed them. */
static bool was_held_without_record(const struct scene *scene, const char *name)
{
    const struct package *package = facts_package(scene->facts, name);
    if (!package || !package->held)
        return false;
    if (str_starts(name, "docker-ce"))
        return uses_dockershim(scene) && platform_uses_rpm(scene->platform);
    return is_driver_package(name) && version_in(package->version, driver_version(scene->facts));
}

struct strlist own_holds(const struct scene *scene)
{
    struct strlist own = str_words(facts_text(scene->facts, HELD_RECORD)),
                   installed = str_words(facts_text(scene->facts, INSTALLED_RECORD));
    STRLIST_EACH(name, installed)
        if (facts_has_path(scene->facts, HOST_RECORD) && was_held_without_record(scene, name))
            strlist_add_once(&own, name);
    return own;
}

static int decide_release(const struct scene *scene, struct plan *plan, struct error *err)
{
    (void)err;
    plan_release(plan, own_holds(scene));
    return 0;
}

const struct step step_release_holds = {
    .name = "release-holds",
    .decide = decide_release,
    .needs = LIST_OF("reset"),
    .files = LIST_OF(HELD_RECORD, INSTALLED_RECORD),
    .packages = LIST_OF("docker-ce", "docker-ce-cli", NVIDIA_PACKAGES),
};
