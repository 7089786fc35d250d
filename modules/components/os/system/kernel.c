/* What kubeadm and the kubelet ask of a host's kernel. */
#include "components/component.h"
#include "components/os/system/system.h"

/* RHEL 8's, which has what Kubernetes needs of 4.19. */
#define BACKPORTED_KERNEL "4.18"

static bool refuses_cgroups(const struct step_context *ctx)
{
    return !ctx->facts->has_cgroup_v2 && version_at_least(ctx->target->kubernetes_version, "1.35");
}

/* Earlier versions of kubeadm take 3.10, and later ones only warn. */
static bool refuses_kernel(const struct step_context *ctx)
{
    const char *version = ctx->target->kubernetes_version;
    return version_at_least(version, "1.32") && !version_at_least(version, "1.34") &&
           !version_at_least(ctx->facts->kernel, "4.19");
}

/* A kubelet first starts with its cluster's settings, which in an adopted one are not gkube's. */
static bool allows_cgroup_v1(const struct step_context *ctx)
{
    const struct adoption *adopted = ctx->target->adopted;
    return json_is_false(json_at(
        adopted ? adopted->kubelet_defaults : ctx->cluster->kubernetes.kubelet, "failCgroupV1"));
}

bool waives_system_verification(const struct step_context *ctx)
{
    return refuses_cgroups(ctx) || refuses_kernel(ctx);
}

int check_kernel(const struct step_context *ctx, struct error *err)
{
    const char *version = ctx->target->kubernetes_version;
    if (!refuses_kernel(ctx) || version_at_least(ctx->facts->kernel, BACKPORTED_KERNEL))
        return 0;
    error_set(err, ERROR_UNSUPPORTED, "kernel %s is too old for Kubernetes %s", ctx->facts->kernel,
              version);
    return fail_hint(err, "boot a kernel from " BACKPORTED_KERNEL " on%s",
                     ctx->target->adopted ? "" : ", or set `kubernetes.version` to 1.31");
}

int check_cgroups(const struct step_context *ctx, struct error *err)
{
    const char *version = ctx->target->kubernetes_version;
    if (!refuses_cgroups(ctx) || allows_cgroup_v1(ctx))
        return 0;
    error_set(err, ERROR_UNSUPPORTED, "the host uses cgroup v1, which Kubernetes %s refuses",
              version);
    return fail_hint(
        err, "boot it with systemd.unified_cgroup_hierarchy=1, or set %s",
        ctx->target->adopted
            ? "`failCgroupV1: false` in the ConfigMap kube-system/kubelet-config"
            : "`kubernetes.version` to 1.34 or `kubernetes.kubelet.failCgroupV1` to false");
}
