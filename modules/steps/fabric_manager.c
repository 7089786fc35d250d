/* On a host with NVSwitches, CUDA fails until a Fabric Manager of the driver's version runs. */
#include "base/version.h"
#include "steps/driver_choice.h"
#include "steps/driver_present.h"
#include "steps/packages.h"

#define PROGRAM "/usr/bin/nv-fabricmanager"

static bool has_nvswitch(const struct scene *scene)
{
    return on_gpu_hosts(scene) && scene->facts->has_nvswitch;
}

static const struct package *installed_package(const struct facts *facts)
{
    const struct package *package = facts_package_like(facts, "nvidia-fabricmanager-[0-9]*");
    if (!package)
        package = facts_package(facts, "nvidia-fabricmanager");
    return package ? package : facts_package(facts, "nvidia-fabric-manager");
}

/* One that runs, or that came from an archive, is left as it is. */
static bool lacks_package(const struct scene *scene)
{
    const struct facts *facts = scene->facts;
    const struct package *package = installed_package(facts);
    if (facts_service(facts, FABRIC_MANAGER).active)
        return false;
    return package ? !version_in(package->version, driver_version(facts))
                   : !facts_has_path(facts, PROGRAM);
}

static bool is_ubuntus_driver(const struct facts *facts)
{
    return facts_package_like(facts, "*nvidia-*-server*");
}

/* Ubuntu and AlmaLinux ship it beside their own drivers. */
bool needs_fabric_manager_repository(const struct scene *scene)
{
    struct driver_choice choice;
    struct error ignored = {0};
    if (!has_nvswitch(scene) || !lacks_package(scene))
        return false;
    if (lacks_driver(scene))
        return !driver_choose(scene, &choice, &ignored) &&
               !str_equal(choice.source, DRIVER_FROM_DISTRIBUTION);
    return !is_ubuntus_driver(scene->facts) && !facts_package(scene->facts, "nvidia-open-kmod");
}

/* Ubuntu has no nvlsm. AlmaLinux's own driver turns NVIDIA's repository on by itself. */
bool needs_nvlsm_repository(const struct scene *scene)
{
    return has_nvswitch(scene) && scene->facts->has_nvlink5 && lacks_package(scene) &&
           !platform_uses_rpm(scene->platform) && !facts_package(scene->facts, "nvlsm");
}

static const char *package_name(const struct scene *scene, const char *version)
{
    bool is_recent = version_at_least(version, "580");
    if (platform_uses_rpm(scene->platform))
        return is_recent ? "nvidia-fabricmanager" : "nvidia-fabric-manager";
    if (is_recent && !is_ubuntus_driver(scene->facts))
        return "nvidia-fabricmanager";
    return str_format("nvidia-fabricmanager-%s", str_split(version, '.').items[0]);
}

static void install(const struct scene *scene, struct plan *plan, const char *version)
{
    const struct package *old = installed_package(scene->facts);
    const char *name = package_name(scene, version);
    if (old)
        plan_remove(plan, list_of(LIST_OF(old->name)));

    /* A bundle knows only the branch, as a glob, and apt takes a star only at the end. */
    struct strlist packages =
        list_of(LIST_OF(str_format("%s=%s%s", name, version, str_ends(version, "*") ? "" : "-*")));
    if (scene->facts->has_nvlink5) {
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

static int decide_fabric_manager(const struct scene *scene, struct plan *plan, struct error *err)
{
    const struct facts *facts = scene->facts;
    const char *version = driver_version(facts);
    if (!version)
        return plan_defer(plan, "install and start Fabric Manager at the driver's version");
    if (lacks_package(scene) && platform_is_retired(scene->platform)) {
        error_set(
            err, ERROR_UNSUPPORTED,
            "this host has NVSwitches but no Fabric Manager %s, and gkube installs no package "
            "on a system that is past its end of life",
            version);
        return fail_hint(err, "install it by hand");
    }
    if (lacks_package(scene))
        install(scene, plan, version);

    if (facts->has_nvlink5) {
        if (facts->lacks_infiniband && scene->platform.distribution->family == FAMILY_UBUNTU)
            plan_install(plan, extra_module_packages(facts, !is_tied_to_kernel(facts) &&
                                                                !scene->wishes->bundle &&
                                                                !scene->wishes->collects));
        plan_file(plan,
                  (struct file_change){FABRIC_MODULES_FILE,
                                       "# Written by gkube.\nmlx5_ib\nib_umad\n", .mode = 0644});
        plan_modules(plan, list_of(LIST_OF("mlx5_ib", "ib_umad")));
    }
    plan_service(plan, (struct service_state){.name = FABRIC_MANAGER});
    return 0;
}

const struct step step_fabric_manager = {
    .name = "fabric-manager",
    .applies = has_nvswitch,
    .decide = decide_fabric_manager,
    .needs = LIST_OF("driver"),
    .files = LIST_OF(PACKAGE_FILES, FABRIC_MODULES_FILE),
    .paths = LIST_OF(PACKAGE_PATHS),
    .services = LIST_OF(FABRIC_MANAGER ".service"),
    .packages = LIST_OF(NVIDIA_PACKAGES, KERNEL_PACKAGES, "infiniband-diags"),
};
