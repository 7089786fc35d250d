/* Which signed repositories a host needs. One that it has already gets no second entry. */
#include "steps/driver_choice.h"
#include "steps/driver_present.h"
#include "steps/packages.h"

struct repositories repositories_needed(const struct scene *scene)
{
    const struct distribution *distribution = scene->platform.distribution;
    if (platform_is_retired(scene->platform))
        return (struct repositories){0};

    /* The step that installs the driver reports a choice that is refused. */
    struct driver_choice choice;
    struct error ignored = {0};
    const char *source =
        lacks_driver(scene) && !driver_choose(scene, &choice, &ignored) ? choice.source : NULL;
    bool is_own = str_equal(source, DRIVER_FROM_DISTRIBUTION);
    bool needs_cuda =
        str_equal(source, DRIVER_FROM_NVIDIA) || needs_fabric_manager_repository(scene);
    return (struct repositories){
        .docker = lacks_runtime(scene) && distribution->docker_name,
        .toolkit = lacks_toolkit(scene),
        .cuda = needs_cuda || needs_nvlsm_repository(scene),
        .cuda_only_for_nvlsm = !needs_cuda && needs_nvlsm_repository(scene),
        .epel = source && !is_own && distribution->family == FAMILY_EL,
        .non_free = is_own && distribution->family == FAMILY_DEBIAN,
    };
}

const char *cuda_folder(const struct scene *scene, const char *base)
{
    return str_format("%s/%s/%s", base, scene->platform.distribution->cuda_name,
                      scene->platform.processor->cuda_name);
}

static bool uses_repositories(const struct scene *scene)
{
    return !platform_is_retired(scene->platform) && !scene->wishes->bundle;
}

static int decide_repositories(const struct scene *scene, struct plan *plan, struct error *err)
{
    (void)err;
    (platform_uses_rpm(scene->platform) ? plan_dnf_repositories : plan_apt_repositories)(scene,
                                                                                         plan);
    return 0;
}

const struct step step_repositories = {
    .name = "repositories",
    .applies = uses_repositories,
    .decide = decide_repositories,
    .needs = LIST_OF("tools"),
    .files = LIST_OF(PACKAGE_FILES, DOCKER_PIN, CUDA_PIN),
    .paths = LIST_OF(PACKAGE_PATHS, DNF_KEY("*")),
    .packages = LIST_OF(NVIDIA_PACKAGES),
};
