/* The container runtime, and NVIDIA's toolkit. */
#include "steps/packages.h"

#include "base/defaults.h"
#include "base/version.h"

/* Docker's names and the distributions' own. */
#define CONTAINERD_PACKAGES "containerd.io", "containerd", "moby-containerd"
#define DOCKER_PACKAGES "docker-ce", "docker-ce-cli", "docker.io", "docker", "moby-engine"

/* The oldest that nvidia-docker2's last release accepts. */
#define TOOLKIT_FOR_DOCKER2 "1.14.0"

static const char *const toolkit[] = {CONTAINER_TOOLKIT, "nvidia-container-toolkit-base",
                                      "libnvidia-container-tools", "libnvidia-container1", NULL};

bool uses_docker(const struct scene *scene)
{
    return str_equal(scene->target->runtime, RUNTIME_DOCKER);
}

bool uses_containerd(const struct scene *scene)
{
    return !uses_docker(scene);
}

const char *runtime_program(const struct scene *scene)
{
    return uses_docker(scene) ? "dockerd" : "containerd";
}

bool lacks_runtime(const struct scene *scene)
{
    return !facts_program(scene->facts, runtime_program(scene));
}

static bool lacks_docker2(const struct scene *scene)
{
    return str_equal(scene->host->toolkit.package, NVIDIA_DOCKER2) &&
           !facts_package(scene->facts, NVIDIA_DOCKER2);
}

bool lacks_toolkit(const struct scene *scene)
{
    return on_gpu_hosts(scene) &&
           (!facts_has_path(scene->facts, NVIDIA_RUNTIME) || lacks_docker2(scene));
}

/* On apt, a pin keeps Docker below 29 for the dockershim. */
static bool needs_old_docker_rpms(const struct scene *scene)
{
    return uses_dockershim(scene) && !facts_adopted(scene->facts) &&
           platform_uses_rpm(scene->platform) && !platform_is_retired(scene->platform) &&
           scene->platform.distribution->docker_name &&
           (lacks_runtime(scene) || facts_package(scene->facts, "docker-ce"));
}

const char *runtime_package(const struct scene *scene)
{
    if (!scene->platform.distribution->docker_name)
        return scene->target->runtime;
    return uses_docker(scene) ? "docker-ce" : "containerd.io";
}

static struct strlist runtime_packages(const struct scene *scene)
{
    const char *wanted = scene->cluster->runtime_version;
    const char *version = needs_old_docker_rpms(scene) ? "=" LAST_DOCKER_FOR_DOCKERSHIM ".*" : "";
    if (wanted)
        version = str_format(str_split(wanted, '.').count > 2 ? "=%s-*" : "=%s.*", wanted);
    else if (str_equal(runtime_package(scene), "containerd.io"))
        version = str_format("=%s.*" OR_NEWEST, scene->target->containerd_series);
    const char *name = str_format("%s%s", runtime_package(scene), version);
    if (!uses_docker(scene) || !scene->platform.distribution->docker_name)
        return list_of(LIST_OF(name));
    return list_of(LIST_OF(name, str_format("docker-ce-cli%s", version), "containerd.io"));
}

const char *toolkit_package_version(const struct host *host, const struct target *target)
{
    return host->toolkit.version ? str_format("%s-1", host->toolkit.version)
                                 : target->toolkit_version;
}

/* Returns the version of the toolkit that the host will have, if a package tells. */
static const char *add_toolkit(const struct scene *scene, struct strlist *packages)
{
    const struct package *kept = facts_package(scene->facts, CONTAINER_TOOLKIT);
    const char *version = toolkit_package_version(scene->host, scene->target);
    bool installs =
        !facts_has_path(scene->facts, NVIDIA_RUNTIME) ||
        (lacks_docker2(scene) && !(kept && version_at_least(kept->version, TOOLKIT_FOR_DOCKER2)));
    for (const char *const *name = toolkit; *name && installs; name++)
        strlist_add(packages, str_format("%s=%s", *name, version));
    if (lacks_docker2(scene))
        strlist_add(packages, NVIDIA_DOCKER2);
    if (installs)
        return version;
    return kept ? kept->version : facts_program(scene->facts, "nvidia-container-runtime");
}

static void note_toolkit_faults(struct plan *plan, const char *version)
{
    if (!version_at_least(version, OLDEST_SAFE_TOOLKIT))
        plan_note(
            plan,
            "NVIDIA Container Toolkit %s has known container escapes; use " OLDEST_SAFE_TOOLKIT
            " or newer",
            version);
    if (str_equal(version_find(version), FAULTY_TOOLKIT))
        plan_note(plan,
                  "under NVIDIA Container Toolkit " FAULTY_TOOLKIT
                  " a GPU container with a read-only /etc/nvidia does not start; set "
                  "`toolkit.version` to %s and run `gkube upgrade`",
                  version_find(TOOLKIT_PACKAGE_VERSION));
}

void plan_untested_packages(const struct scene *scene, struct plan *plan)
{
    const char *series = str_equal(runtime_package(scene), "containerd.io")
                             ? scene->target->containerd_series
                             : NULL;
    if (lacks_runtime(scene))
        plan_version(
            plan, scene->target->runtime,
            str_or(scene->cluster->runtime_version, str_or(series, "from the repository")));
    if (lacks_runtime(scene) && uses_containerd(scene))
        plan_note_untested(plan, "containerd", str_or(scene->cluster->runtime_version, series),
                           CONTAINERD_SERIES);
    if (lacks_toolkit(scene))
        plan_note_untested(plan, "NVIDIA Container Toolkit", scene->host->toolkit.version,
                           version_find(TOOLKIT_PACKAGE_VERSION));
}

static void add_present(struct strlist *present, const char *const *names,
                        const struct facts *facts, struct strlist coming)
{
    for (; *names; names++) {
        bool comes = false;
        STRLIST_EACH(package, coming)
            comes |= str_equal(str_split(package, '=').items[0], *names);
        if (comes || facts_package(facts, *names))
            strlist_add(present, *names);
    }
}

/* Upgrading one restarts the runtime, or changes how containers get their GPUs. An adopted node's
 * runtime is its owner's to upgrade. */
static struct strlist packages_to_hold(const struct scene *scene, struct strlist coming)
{
    struct strlist names = {0};
    if (!facts_adopted(scene->facts))
        add_present(&names,
                    uses_docker(scene) ? LIST_OF(DOCKER_PACKAGES, CONTAINERD_PACKAGES)
                                       : LIST_OF(CONTAINERD_PACKAGES),
                    scene->facts, coming);
    if (on_gpu_hosts(scene)) {
        add_present(&names, toolkit, scene->facts, coming);
        add_present(&names, LIST_OF(NVIDIA_DOCKER2, "nvidia-container-runtime"), scene->facts,
                    coming);
    }
    return names;
}

/* All of gkube's holds here give way, since one package may need a newer version of another. */
static void plan_held_install(const struct scene *scene, struct plan *plan, struct strlist packages)
{
    struct strlist held = packages_to_hold(scene, packages), own = own_holds(scene),
                   in_the_way = {0};
    STRLIST_EACH(name, held)
        if (packages.count && strlist_has(own, name))
            strlist_add(&in_the_way, name);
    plan_release(plan, in_the_way);
    plan_install(plan, packages);
    if (can_hold(scene))
        plan_hold(plan, held);
    else if (!platform_is_retired(scene->platform))
        plan_note(plan,
                  "the runtime is not held, because the host lacks " VERSIONLOCK
                  "; `gkube up` installs it from the host's repositories, or from a new bundle");
}

/* One transaction, and before the driver's: that one holds the package lock while it compiles. */
static int decide_runtime_packages(const struct scene *scene, struct plan *plan, struct error *err)
{
    (void)err;
    struct strlist packages = lacks_runtime(scene) ? runtime_packages(scene) : (struct strlist){0};
    const char *version = on_gpu_hosts(scene) ? add_toolkit(scene, &packages) : NULL;
    plan_held_install(scene, plan, packages);

    const char *wanted = scene->host->toolkit.version;
    if (version && wanted && !version_in(version, wanted))
        plan_difference(plan, "upgrade",
                        "NVIDIA Container Toolkit %s is kept, and the inventory says %s", version,
                        wanted);
    const char *runtime = facts_program(scene->facts, runtime_program(scene));
    if (runtime && scene->cluster->runtime_version &&
        !version_in(runtime, scene->cluster->runtime_version))
        plan_difference(plan, "upgrade", "%s %s is kept, and the inventory says %s",
                        scene->target->runtime, runtime, scene->cluster->runtime_version);
    if (version && lacks_toolkit(scene))
        plan_version(plan, "NVIDIA Container Toolkit", version_find(version));
    if (version)
        note_toolkit_faults(plan, version);
    plan_untested_packages(scene, plan);
    return 0;
}

const struct step step_runtime_packages = {
    .name = "runtime-packages",
    .decide = decide_runtime_packages,
    .needs = LIST_OF("repositories", "nvidia-docker-1"),
    .files = LIST_OF(HELD_RECORD, INSTALLED_RECORD),
    .paths = LIST_OF(NVIDIA_RUNTIME),
    .packages = LIST_OF(CONTAINERD_PACKAGES, DOCKER_PACKAGES, VERSIONLOCK, NVIDIA_PACKAGES),
};
