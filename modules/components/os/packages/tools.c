/* The packages that Kubernetes and the later steps call. */
#include "components/component.h"
#include "components/os/packages/packages.h"
#include "components/runtime/runtime.h"

/* Any of a tool's rpms will do, and the first is installed. curl-minimal conflicts with curl. */
static const struct tool {
    const char *deb, *rpms;
    const char *needed_before; /* a version of Kubernetes whose kubeadm does without */
} tools[] = {
    {"ca-certificates", "ca-certificates", NULL},
    {"curl", "curl curl-minimal", NULL},
    {"iptables", "iptables-nft iptables iptables-legacy", NULL},
    {NULL, "tar", NULL},
    {"conntrack", "conntrack-tools", "1.32"},
    {"ethtool", "ethtool", "1.32"},
    {"socat", "socat", "1.32"},
};

static const char *package_for(const struct step_context *ctx, const struct tool *tool)
{
    if (!platform_uses_rpm(ctx->platform))
        return tool->deb;
    struct strlist names = str_words(tool->rpms);
    STRLIST_EACH(name, names)
        if (facts_package(ctx->facts, name))
            return name;
    bool is_before_split = platform_is_el(ctx->platform, "8") || platform_is_retired(ctx->platform);
    return is_before_split && str_equal(tool->deb, "iptables") ? "iptables" : names.items[0];
}

static struct strlist missing_tools(const struct step_context *ctx)
{
    struct strlist missing = {0};
    /* An adopted node needs only the first two, which are for downloads. */
    size_t count = facts_adopted(ctx->facts) ? 2 : LENGTH(tools);
    for (const struct tool *tool = tools; tool < tools + count; tool++) {
        const char *name = package_for(ctx, tool);
        if (name && !facts_package(ctx->facts, name) &&
            !(tool->needed_before &&
              version_at_least(ctx->target->kubernetes_version, tool->needed_before)))
            strlist_add(&missing, name);
    }
    return missing;
}

/* All at once, so that the operator can fix the host in one go. */
static int check_retired_system(const struct step_context *ctx, struct plan *plan,
                                struct error *err)
{
    struct strlist missing = missing_tools(ctx);
    if (lacks_runtime(ctx))
        strlist_add(&missing, ctx->target->runtime);
    if (lacks_toolkit(ctx))
        strlist_add(&missing, str_or(ctx->host->toolkit.package, CONTAINER_TOOLKIT));
    const char *name = platform_name(ctx->platform);
    if (!missing.count) {
        plan_note(plan, "%s is past its end of life: gkube installs no package there", name);
        return 0;
    }
    error_set(
        err, ERROR_UNSUPPORTED,
        "%s is past its end of life, so gkube installs no package there, and the host lacks %s",
        name, strlist_join(missing, ", "));
    return fail_hint(err, "install that by hand, and gkube does the rest; or reinstall the host "
                          "with a current system");
}

static int decide_tools(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    if (platform_is_retired(ctx->platform))
        return check_retired_system(ctx, plan, err);
    struct strlist packages = missing_tools(ctx);
    if (platform_uses_rpm(ctx->platform) &&
        (on_gpu_hosts(ctx) || uses_dockershim(ctx) || can_get_versionlock(ctx)))
        strlist_add(&packages, VERSIONLOCK);
    if (target_uses_api_proxy(ctx->target))
        strlist_add(&packages, "haproxy");
    /* There br_netfilter and iptables' matches are in a package that cloud images leave out. */
    if (platform_is_el(ctx->platform, "10") && !facts_adopted(ctx->facts))
        strlist_add(&packages, kernel_rpm(ctx, "modules-extra"));
    plan_install(plan, packages);
    return 0;
}

/* A retired master, which only names the cluster's images for a bundle, is never bare. */
static int decide_for_bundle(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    return platform_is_retired(ctx->platform) ? 0 : decide_tools(ctx, plan, err);
}

const struct step step_tools = {
    .name = "tools",
    .if_adopted = on_gpu_hosts,
    .decide = decide_tools,
    .needs = STEPS(&step_nouveau, &step_sources),
    .paths = LIST_OF(NVIDIA_RUNTIME),
    .packages = LIST_OF("ca-certificates", "curl*", "iptables*", "tar", "conntrack*", "ethtool",
                        "socat", "haproxy", VERSIONLOCK, "kernel*-modules-extra", NVIDIA_DOCKER2),
    .decide_for_bundle = decide_for_bundle,
};
