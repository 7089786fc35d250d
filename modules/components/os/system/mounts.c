/* Whether the host's file systems let gkube and the packages write and run what they must. */
#include "host/mounts.h"
#include "components/component.h"
#include "components/gpu/driver/choice.h"
#include "components/gpu/driver/installed.h"
#include "components/os/system/system.h"
#include "components/runtime/runtime.h"

struct directory_use {
    const char *name;
    bool is_used;
    const char *runs; /* what is run from there, or NULL */
};

static int check_directory(const struct step_context *ctx, struct directory_use use,
                           struct error *err)
{
    struct mount mount = mount_of(ctx->facts, use.name);
    if (!use.is_used || !mount.folder)
        return 0;
    const char *point = shell_quote(mount.point);
    if (mount.unmounted)
        return found(err, NULL,
                     str_format("run `mount %s`, or remove it from /etc/fstab",
                                shell_quote(mount.unmounted)),
                     "the disk for %s is not mounted, and would later hide what is written to %s",
                     mount.unmounted, mount.folder);
    if (mount.is_read_only)
        return found(err, NULL,
                     str_format("run `mount -o remount,rw %s`; if /etc/fstab does not say `ro`, "
                                "look for a disk error in `dmesg`",
                                point),
                     "%s is mounted read-only, and %s must be written to", mount.point,
                     mount.folder);
    if (mount.is_noexec && use.runs)
        return found(
            err, NULL,
            str_format(
                "run `mount -o remount,exec %s`, and remove `noexec` from its line in /etc/fstab",
                point),
            "%s is mounted noexec, and %s from %s", mount.point, use.runs, mount.folder);
    return 0;
}

/* nosuid and nodev do no harm, nor does noexec under the containers' layers. */
int check_mounts(const struct step_context *ctx, struct error *err)
{
    struct driver_choice choice = {0};
    bool is_new = !facts_joined(ctx->facts), gets_driver = installs_driver(ctx, &choice);
    bool gets_binaries = is_new || ctx->purpose == TO_OPERATE;
    bool gets_packages = !platform_is_retired(ctx->platform) &&
                         (is_new || gets_driver || lacks_runtime(ctx) || lacks_toolkit(ctx));
    const struct directory_use uses[] = {
        {"/etc", gets_binaries || gets_packages, NULL},
        {"/usr/bin", gets_packages, NULL},
        {"/usr/local/bin", gets_binaries, "the kubelet runs"},
        {"/opt/cni/bin", is_new, "the network plugins run"},
        {"/var/lib/dpkg", gets_packages && !platform_uses_rpm(ctx->platform),
         "dpkg runs the packages' scripts"},
        {"/var/lib/dkms", gets_driver && !choice.is_prebuilt, "the driver's build runs"},
        {STATE_DIR, gets_binaries || gets_packages,
         str_equal(choice.source, DRIVER_FROM_RUNFILE) ? "NVIDIA's installer runs" : NULL},
        {"/boot", is_new && on_gpu_hosts(ctx), NULL},
        {"/var/cache", gets_packages, NULL},
        {"/var/log", is_new, NULL},
        {"/tmp", gets_packages, NULL},
        {"/var/tmp", gets_packages, NULL},
        {"/var/backups", is_new && ctx->host->is_master, NULL},
        {ETCD_DIR, is_new && ctx->host->is_master, NULL},
        {KUBELET_DIR, is_new, NULL},
        {RUNTIME_CONTAINERD, is_new && !ctx->host->data_dir, NULL},
        {RUNTIME_DOCKER, is_new && !ctx->host->data_dir && uses_docker(ctx), NULL},
    };
    for (size_t i = 0; i < LENGTH(uses); i++)
        if (check_directory(ctx, uses[i], err))
            return -1;
    return 0;
}
