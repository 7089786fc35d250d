/* Things that a host was set up with, and that would fail its installation half way. */
#include <fnmatch.h>

#include "components/component.h"
#include "components/gpu/toolkit/toolkit.h"
#include "components/preflight/preflight.h"
#include "components/runtime/runtime.h"

static bool without_gpus(const struct step_context *ctx)
{
    return !on_gpu_hosts(ctx);
}

static bool on_remote_masters(const struct step_context *ctx)
{
    return ctx->host->is_master && !ctx->host->ssh.is_local;
}

static bool would_get_docker(const struct step_context *ctx)
{
    return uses_docker(ctx) && lacks_runtime(ctx);
}

/* There gkube installs the package that has them. */
static bool has_its_modules(const struct step_context *ctx)
{
    return !platform_is_el(ctx->platform, "10") ||
           facts_package(ctx->facts, "kernel-modules-extra");
}

/* In the message, {} stands for what the probe has found under the key. */
static const struct obstacle {
    const char *check, *key;
    bool (*applies)(const struct step_context *ctx);
    const char *message, *hint;
} obstacles[] = {
    {"leftovers", "old-cluster-file", NULL, "{} is left from another cluster, and would be used",
     "if that cluster is gone, remove those files"},
    {"leftovers", "kubelet-drop-in", NULL, "{} would replace the kubelet's command",
     "remove it, or the package that it belongs to"},
    {"leftovers", "missing-runtime", without_gpus,
     "containerd's default runtime is {}, which does not exist, so no pod could start",
     "set default_runtime_name to runc in /etc/containerd/config.toml"},
    {"leftovers", "toolkit-path", on_gpu_hosts,
     TOOLKIT_CONFIG " has {}, which does not exist, so no pod would get a GPU", "remove that line"},
    {"packages", "docker-snap", would_get_docker,
     "Docker is a snap here, which cannot use NVIDIA's runtime as gkube sets it up",
     "run `snap remove docker`, or leave `runtime` at containerd"},
    {"fapolicyd", "fapolicyd", NULL,
     "fapolicyd would deny the kubelet and the network plugins, which are not installed from rpms",
     "allow /usr/local/bin/, /opt/cni/bin/ and the containers' binaries in /etc/fapolicyd/rules.d"},
    {"cgroups", "missing-controller", NULL, "the kernel runs without the cgroup controller {}",
     "remove `cgroup_disable` from its command line, and reboot"},
    {"kernel-settings", "missing-module", has_its_modules,
     "the running kernel cannot load the module {}",
     "install this kernel's modules or boot another, and check that kernel.modules_disabled is 0"},
    {"disk", "boot-is-full", on_gpu_hosts, "/boot has no room to rebuild the initramfs",
     "remove old kernels"},
    {"ssh-forwarding", "no-forwarding", on_remote_masters,
     "sshd has `{}`, and gkube reaches the API server through a forwarded port",
     "allow local forwarding for this user in sshd_config, with a Match block if necessary"},
};

int check_obstacles(const struct step_context *ctx, const char *check, struct error *err)
{
    for (const struct obstacle *row = obstacles; row < obstacles + LENGTH(obstacles); row++) {
        struct strlist things = facts_found(ctx->facts, row->key);
        if (!things.count || !str_equal(row->check, check) || (row->applies && !row->applies(ctx)))
            continue;
        const char *gap = strstr(row->message, "{}");
        if (!gap)
            return found(err, NULL, row->hint, "%s", row->message);
        return found(err, NULL, row->hint, "%.*s%s%s", (int)(gap - row->message), row->message,
                     strlist_summary(things, 4), gap + strlen("{}"));
    }
    return 0;
}
