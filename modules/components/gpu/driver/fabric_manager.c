/* On a host with NVSwitches, CUDA fails until a Fabric Manager of the driver's version runs. */
#include "components/component.h"
#include "components/gpu/driver/choice.h"
#include "components/gpu/driver/installed.h"
#include "components/os/packages/packages.h"
#include "components/os/system/system.h"

#define BINARY "/usr/bin/nv-fabricmanager"

static bool has_nvswitch(const struct step_context *ctx)
{
    return on_gpu_hosts(ctx) && ctx->facts->has_nvswitch;
}

static const struct package *installed_package(const struct facts *facts)
{
    const struct package *package = facts_package_like(facts, "nvidia-fabricmanager-[0-9]*");
    if (!package)
        package = facts_package(facts, "nvidia-fabricmanager");
    return package ? package : facts_package(facts, "nvidia-fabric-manager");
}

/* One that runs, or that came from an archive, is left as it is. */
static bool lacks_package(const struct step_context *ctx)
{
    const struct facts *facts = ctx->facts;
    const struct package *package = installed_package(facts);
    if (facts_service(facts, FABRIC_MANAGER).active)
        return false;
    return package ? !version_in(package->version, driver_version(facts))
                   : !facts_has_path(facts, BINARY);
}

static bool is_ubuntus_driver(const struct facts *facts)
{
    return facts_package_like(facts, "*nvidia-*-server*");
}

/* Ubuntu and AlmaLinux ship it beside their own drivers. */
bool needs_fabric_manager_repository(const struct step_context *ctx)
{
    struct driver_choice choice;
    if (!has_nvswitch(ctx) || !lacks_package(ctx))
        return false;
    if (lacks_driver(ctx))
        return installs_driver(ctx, &choice) && !str_equal(choice.source, DRIVER_FROM_DISTRIBUTION);
    return !is_ubuntus_driver(ctx->facts) && !facts_package(ctx->facts, "nvidia-open-kmod");
}

/* Ubuntu has no nvlsm. AlmaLinux's own driver turns NVIDIA's repository on by itself. */
bool needs_nvlsm_repository(const struct step_context *ctx)
{
    return has_nvswitch(ctx) && ctx->facts->has_nvlink5 && lacks_package(ctx) &&
           !platform_uses_rpm(ctx->platform) && !facts_package(ctx->facts, "nvlsm");
}

static const char *package_name(const struct step_context *ctx, const char *version)
{
    bool is_recent = version_at_least(version, "580");
    if (platform_uses_rpm(ctx->platform))
        return is_recent ? "nvidia-fabricmanager" : "nvidia-fabric-manager";
    if (is_recent && !is_ubuntus_driver(ctx->facts))
        return "nvidia-fabricmanager";
    return str_format("nvidia-fabricmanager-%s", str_split(version, '.').items[0]);
}

static void install(const struct step_context *ctx, struct plan *plan, const char *version)
{
    const struct package *old = installed_package(ctx->facts);
    const char *name = package_name(ctx, version);
    if (old)
        plan_remove(plan, list_of(LIST_OF(old->name)));

    /* A bundle knows only the branch, as a glob, and apt takes a star only at the end. */
    struct strlist packages =
        list_of(LIST_OF(str_format("%s=%s%s", name, version, str_ends(version, "*") ? "" : "-*")));
    if (ctx->facts->has_nvlink5) {
        strlist_add(&packages, "nvlsm");
        strlist_add(&packages, "infiniband-diags");
    }
    /* A driver from a runfile has enabled no stream, and the default one hides older versions. */
    struct action *action =
        plan_install_with(plan, packages, (struct dnf_extras){.every_stream = true});
    if (action)
        action->hint = str_format("Fabric Manager must be exactly %s, like the driver; if no "
                                  "repository has it, install a newer driver",
                                  version);
    plan_hold(plan, list_of(LIST_OF(name)));
}

static int decide_fabric_manager(const struct step_context *ctx, struct plan *plan,
                                 struct error *err)
{
    const struct facts *facts = ctx->facts;
    const char *version = driver_version(facts);
    if (!version)
        return plan_defer(plan, "install and start Fabric Manager at the driver's version");
    if (lacks_package(ctx) && platform_is_retired(ctx->platform)) {
        error_set(
            err, ERROR_UNSUPPORTED,
            "this host has NVSwitches but no Fabric Manager %s, and gkube installs no package "
            "on a system that is past its end of life",
            version);
        return fail_hint(err, "install it by hand");
    }
    if (lacks_package(ctx))
        install(ctx, plan, version);

    if (facts->has_nvlink5) {
        if (facts->lacks_infiniband && ctx->platform.distribution->family == FAMILY_UBUNTU)
            plan_install(plan, extra_module_packages(facts, !is_tied_to_kernel(facts) &&
                                                                !ctx->options->bundle &&
                                                                !ctx->options->collects));
        plan_file(plan,
                  (struct file_change){FABRIC_MODULES_FILE,
                                       "# Written by gkube.\nmlx5_ib\nib_umad\n", .mode = 0644});
        plan_modules(plan, list_of(LIST_OF("mlx5_ib", "ib_umad")));
    }
    plan_service(plan, (struct service_state){.name = FABRIC_MANAGER});
    return 0;
}

/* Its version is the driver's, and only the driver's branch may be known. */
static int decide_for_bundle(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    struct driver_choice choice;
    if (driver_choose(ctx, &choice, &(struct error){0}))
        return 0;
    struct facts facts = *ctx->facts;
    struct step_context assumed = *ctx;
    facts.driver.installed = str_or(choice.version, str_format("%d.*", choice.branch));
    assumed.facts = &facts;
    plan->ctx = &assumed;
    int result = decide_fabric_manager(&assumed, plan, err);
    plan->ctx = ctx;
    plan->notes.count = 0;
    return result;
}

const struct step step_fabric_manager = {
    .name = "fabric-manager",
    .applies = has_nvswitch,
    .if_adopted = on_gpu_hosts,
    .decide = decide_fabric_manager,
    .needs = STEPS(&step_driver),
    .files = LIST_OF(PACKAGE_FILES, FABRIC_MODULES_FILE),
    .paths = LIST_OF(PACKAGE_PATHS),
    .services = LIST_OF(FABRIC_MANAGER ".service"),
    .packages = LIST_OF(NVIDIA_PACKAGES, KERNEL_PACKAGES, "infiniband-diags"),
    .decide_for_bundle = decide_for_bundle,
};
