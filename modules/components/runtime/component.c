/* The container runtime: containerd, or Docker with cri-dockerd. */
#include "components/component.h"
#include "base/defaults.h"
#include "cluster/admission.h"
#include "components/preflight/preflight.h"
#include "components/runtime/runtime.h"
#include "components/shared_file.h"
#include "host/mounts.h"

static int check_runtime(const struct step_context *ctx, struct error *err)
{
    const char *version = ctx->target->kubernetes_version;
    const char *docker = facts_program(ctx->facts, "dockerd");
    const char *containerd = facts_program(ctx->facts, "containerd");
    const char *oldest = release_for(version)->oldest_containerd;

    if (str_equal(ctx->target->runtime, RUNTIME_DOCKER)) {
        bool is_too_new = version_at_least(docker, LAST_DOCKER_FOR_DOCKERSHIM) &&
                          !version_in(docker, LAST_DOCKER_FOR_DOCKERSHIM);
        if (!is_too_new || !release_has_dockershim(version))
            return 0;
        error_set(err, ERROR_UNSUPPORTED, "Docker %s is too new for the kubelet of Kubernetes %s",
                  docker, version);
        return fail_hint(err, "install Docker " LAST_DOCKER_FOR_DOCKERSHIM
                              " or older, or choose Kubernetes 1.24 or newer");
    }
    if (!containerd || version_at_least(containerd, oldest))
        return 0;
    error_set(err, ERROR_UNSUPPORTED, "containerd %s is too old for Kubernetes %s", containerd,
              version);
    return fail_hint(err, "upgrade it to %s or newer, or remove it so that gkube installs one",
                     oldest);
}

/* Their names in /proc/self/mountinfo. */
static int check_runtime_disk(const struct step_context *ctx, struct error *err)
{
    struct strlist unfit = str_words("overlay nfs nfs4 cifs smb3 ceph lustre gpfs beegfs fuseblk "
                                     "ecryptfs vfat exfat ntfs3");
    struct mount mount = mount_of(ctx->facts, ctx->target->runtime);
    if (ctx->host->data_dir || probed(ctx, "own-snapshotter") ||
        !(strlist_has(unfit, mount.type) || str_starts(mount.type, "fuse.")))
        return 0;
    return found(err, NULL, "set `data_dir` to a directory on a local ext4 or xfs disk",
                 "%s is on %s, which cannot hold containers' layers", mount.folder, mount.type);
}

static const char *runtime_of(const struct step_context *ctx)
{
    const char *runtime = ctx->target->runtime;
    return uses_docker(ctx) || str_equal(runtime, RUNTIME_CONTAINERD) ? runtime : NULL;
}

static int diagnose_runtime(const struct step_context *ctx, struct error *err)
{
    const char *name = runtime_of(ctx);
    if (!name || facts_service(ctx->facts, name).active)
        return 0;
    return found(err, probed(ctx, str_format("journal-%s", name)),
                 "`gkube plan` shows any error in its configuration, and `gkube up` starts it",
                 "%s is not running", name);
}

static int diagnose_cri(const struct step_context *ctx, struct error *err)
{
    const char *plugins = probed(ctx, "cri-plugins");
    if (!uses_containerd(ctx) || !plugins || str_equal(plugins, "ok"))
        return 0;
    return found(
        err, probed(ctx, "journal-cri"),
        "`gkube up` removes it from `disabled_plugins`; remove any key that it rejects yourself",
        "containerd runs without its CRI plugin, which the kubelet needs");
}

/* The probe prints "RUNTIME true|false" for each of containerd's. */
static int diagnose_cgroup_driver(const struct step_context *ctx, struct error *err)
{
    json_t *config = read_yaml_file(ctx->facts, KUBELET_CONFIG, &(struct error){0});
    const char *kubelets = json_text(config, "cgroupDriver");
    const char *runtimes = uses_docker(ctx) ? ctx->facts->docker.cgroup_driver : NULL;
    struct strlist lines = facts_found(ctx->facts, "systemd-cgroup");
    STRLIST_EACH(line, lines)
        if (uses_containerd(ctx) &&
            str_equal(str_split(line, ' ').items[0], probed(ctx, "default-runtime")))
            runtimes = str_ends(line, " true") ? "systemd" : "cgroupfs";
    if (!kubelets || !runtimes || str_equal(kubelets, runtimes))
        return 0;
    return found(err, NULL, RUN_UP,
                 "the kubelet's cgroup driver is %s and the runtime's %s, so pods keep restarting",
                 kubelets, runtimes);
}

/* Someone else's plugin may use a RuntimeClass instead. */
static int diagnose_default_runtime(const struct step_context *ctx, struct error *err)
{
    const char *name =
        uses_docker(ctx) ? ctx->facts->docker.default_runtime : probed(ctx, "default-runtime");
    if (!name || str_equal(name, "nvidia") ||
        (ctx->target->adopted && ctx->target->adopted->foreign_plugin))
        return 0;
    return found(err, NULL, "`gkube up` makes it the default",
                 "pods start under %s and not under NVIDIA's runtime, so none sees a GPU", name);
}

static const struct check checks[] = {
    {"runtime-disk", check_runtime_disk, .preflight = BEFORE_JOINING},
    {"runtime-version", check_runtime, .preflight = ON_OWN_HOSTS},
    {"registries", check_registries, .preflight = BEFORE_JOINING},
    {"runtime", diagnose_runtime, .needs = MEMBERSHIP | BASICS, .breaks = BASICS},
    {"cri", diagnose_cri, .needs = MEMBERSHIP | BASICS, .breaks = BASICS},
    {"default-runtime", diagnose_default_runtime, .needs = OWN_GPUS | BASICS, .breaks = PLUGIN},
    {"cgroup-driver", diagnose_cgroup_driver, .needs = MEMBERSHIP | BASICS, .breaks = BASICS},
    {0},
};

const struct component component_runtime = {
    .name = "runtime",
    .steps = {[PREPARE] =
                  STEPS(&step_runtime_packages, &step_proxy, &step_data_disk, &step_data_dir,
                        &step_registries, &step_containerd, &step_docker_limits, &step_docker,
                        &step_cri_dockerd, &step_images, &step_bundled_images),
              [RECONFIGURE] =
                  STEPS(&step_containerd, &step_docker_limits, &step_docker, &step_cri_dockerd),
              [UNINSTALL] = STEPS(&step_undo_cri_dockerd, &step_undo_proxy, &step_undo_data_dir,
                                  &step_undo_registries, &step_undo_limits, &step_undo_containerd,
                                  &step_undo_docker)},
    .checks = checks,
};
