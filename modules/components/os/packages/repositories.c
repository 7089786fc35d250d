/* Which signed repositories a host needs. One that it has already gets no second entry. */
#include "components/component.h"
#include "components/gpu/driver/choice.h"
#include "components/gpu/driver/installed.h"
#include "components/os/packages/packages.h"
#include "components/runtime/runtime.h"

struct repositories repositories_needed(const struct step_context *ctx)
{
    const struct distribution *distribution = ctx->platform.distribution;
    if (platform_is_retired(ctx->platform))
        return (struct repositories){0};

    struct driver_choice choice;
    const char *source = installs_driver(ctx, &choice) ? choice.source : NULL;
    bool is_own = str_equal(source, DRIVER_FROM_DISTRIBUTION);
    bool needs_cuda = str_equal(source, DRIVER_FROM_NVIDIA) || needs_fabric_manager_repository(ctx);
    return (struct repositories){
        .docker = lacks_runtime(ctx) && distribution->docker_name,
        .toolkit = lacks_toolkit(ctx),
        .cuda = needs_cuda || needs_nvlsm_repository(ctx),
        .cuda_only_for_nvlsm = !needs_cuda && needs_nvlsm_repository(ctx),
        .epel = source && !is_own && distribution->family == FAMILY_EL,
        .non_free = is_own && distribution->family == FAMILY_DEBIAN,
    };
}

const char *cuda_directory(const struct step_context *ctx, const char *base)
{
    return str_format("%s/%s/%s", base, ctx->platform.distribution->cuda_name,
                      ctx->platform.processor->cuda_name);
}

static bool uses_repositories(const struct step_context *ctx)
{
    return !platform_is_retired(ctx->platform) && !ctx->options->bundle;
}

static int decide_repositories(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    (platform_uses_rpm(ctx->platform) ? plan_dnf_repositories : plan_apt_repositories)(ctx, plan);
    return 0;
}

const struct step step_repositories = {
    .name = "repositories",
    .applies = uses_repositories,
    .if_adopted = on_gpu_hosts,
    .decide = decide_repositories,
    .needs = STEPS(&step_tools),
    .files = LIST_OF(PACKAGE_FILES, DOCKER_PIN, CUDA_PIN),
    .paths = LIST_OF(PACKAGE_PATHS, DNF_KEY("*")),
    .packages = LIST_OF(NVIDIA_PACKAGES),
    .adds_repositories = true,
};
