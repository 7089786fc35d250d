/* The packages that Kubernetes and the later steps call. */
#include "base/version.h"
#include "steps/packages.h"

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

static const char *package_for(const struct scene *scene, const struct tool *tool)
{
    if (!platform_uses_rpm(scene->platform))
        return tool->deb;
    struct strlist names = str_words(tool->rpms);
    STRLIST_EACH(name, names)
        if (facts_package(scene->facts, name))
            return name;
    bool is_before_split =
        platform_is_el(scene->platform, "8") || platform_is_retired(scene->platform);
    return is_before_split && str_equal(tool->deb, "iptables") ? "iptables" : names.items[0];
}

static struct strlist missing_tools(const struct scene *scene)
{
    struct strlist missing = {0};
    /* An adopted node needs only the first two, which are for downloads. */
    size_t count = facts_adopted(scene->facts) ? 2 : LENGTH(tools);
    for (const struct tool *tool = tools; tool < tools + count; tool++) {
        const char *name = package_for(scene, tool);
        if (name && !facts_package(scene->facts, name) &&
            !(tool->needed_before &&
              version_at_least(scene->target->kubernetes_version, tool->needed_before)))
            strlist_add(&missing, name);
    }
    return missing;
}

/* All at once, so that the operator needs one visit to the host. */
static int check_retired_system(const struct scene *scene, struct plan *plan, struct error *err)
{
    struct strlist missing = missing_tools(scene);
    if (lacks_runtime(scene))
        strlist_add(&missing, scene->target->runtime);
    if (lacks_toolkit(scene))
        strlist_add(&missing, str_or(scene->host->toolkit.package, CONTAINER_TOOLKIT));
    const char *name = platform_name(scene->platform);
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

static int decide_tools(const struct scene *scene, struct plan *plan, struct error *err)
{
    if (platform_is_retired(scene->platform))
        return check_retired_system(scene, plan, err);
    struct strlist packages = missing_tools(scene);
    if (platform_uses_rpm(scene->platform) &&
        (on_gpu_hosts(scene) || uses_dockershim(scene) || can_get_versionlock(scene)))
        strlist_add(&packages, VERSIONLOCK);
    if (target_uses_api_proxy(scene->target))
        strlist_add(&packages, "haproxy");
    /* There br_netfilter and iptables' matches are in a package that cloud images leave out. */
    if (platform_is_el(scene->platform, "10") && !facts_adopted(scene->facts))
        strlist_add(&packages, kernel_rpm(scene, "modules-extra"));
    plan_install(plan, packages);
    return 0;
}

const struct step step_tools = {
    .name = "tools",
    .decide = decide_tools,
    .needs = LIST_OF("nouveau", "sources"),
    .paths = LIST_OF(NVIDIA_RUNTIME),
    .packages = LIST_OF("ca-certificates", "curl*", "iptables*", "tar", "conntrack*", "ethtool",
                        "socat", "haproxy", VERSIONLOCK, "kernel*-modules-extra", NVIDIA_DOCKER2),
};
