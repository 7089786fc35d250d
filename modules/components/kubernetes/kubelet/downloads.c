/* Kubernetes' binaries, fetched while the package manager is busy. */
#include "base/defaults.h"
#include "components/component.h"
#include "components/kubernetes/kubelet/kubelet.h"
#include "components/os/packages/packages.h"
#include "components/runtime/runtime.h"

#define BINARY_DIR "/usr/local/bin"

static const char *const cni_binaries[] = {CNI_DIR "/bridge", CNI_DIR "/host-local",
                                           CNI_DIR "/loopback", CNI_DIR "/portmap", NULL};

/* Upstream publishes a checksum beside each of these files. */
static struct download release_file(const struct step_context *ctx, enum source source,
                                    const char *file, const char *path)
{
    return (struct download){
        str_format("%s/%s", mirror_url(ctx->cluster, source), file), path, .mode = 0755,
        .checksum_url = str_format("%s/%s.sha256", mirror_trusted_url(ctx->cluster, source), file)};
}

void plan_binary_download(struct plan *plan, const char *name, const char *path)
{
    const struct step_context *ctx = plan->ctx;
    const char *version = ctx->target->kubernetes_version;
    const char *file =
        str_format("v%s/bin/linux/%s/%s", version, ctx->platform.processor->name, name);
    plan_fetch(plan, str_format("%s %s", name, version),
               release_file(ctx, SOURCE_KUBERNETES, file, path));
}

static void plan_binary(const struct step_context *ctx, struct plan *plan, const char *name)
{
    const char *version = ctx->target->kubernetes_version, *found = facts_program(ctx->facts, name);
    /* A kubectl of another version may be the user's own, and nothing in the cluster runs it. */
    if (str_equal(found, version) || (found && str_equal(name, "kubectl")))
        return;
    if (found && facts_joined(ctx->facts)) {
        plan_difference(plan, "upgrade", "%s %s is kept, although the cluster runs %s", name, found,
                        version);
        return;
    }
    if (str_equal(name, "kubelet")) {
        plan_version(plan, "Kubernetes", version);
        plan_note_untested(plan, "Kubernetes", version, DEFAULT_KUBERNETES_VERSION);
    }
    plan_binary_download(plan, name, str_format(BINARY_DIR "/%s", name));
}

static void plan_archive(struct plan *plan, const char *what, enum source source, const char *file,
                         const char *directory)
{
    struct download download = release_file(plan->ctx, source, file, directory);
    download.unpack = true;
    plan_fetch(plan, what, download);
}

static int decide_binaries(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    const char *processor = ctx->platform.processor->name;
    plan_binary(ctx, plan, "kubelet");
    plan_binary(ctx, plan, "kubeadm");
    if (ctx->host->is_master)
        plan_binary(ctx, plan, "kubectl");

    const char *crictl = release_for(ctx->target->kubernetes_version)->crictl;
    if (crictl && !uses_dockershim(ctx) && !facts_program(ctx->facts, "crictl"))
        plan_archive(plan, str_format("crictl %s", crictl), SOURCE_CRICTL,
                     str_format("v%s/crictl-v%s-linux-%s.tar.gz", crictl, crictl, processor),
                     BINARY_DIR);

    bool has_cni = true;
    for (const char *const *path = cni_binaries; *path; path++)
        has_cni &= facts_has_path(ctx->facts, *path);
    if (!has_cni)
        plan_archive(plan, "CNI plugins " CNI_PLUGINS_VERSION, SOURCE_CNI_PLUGINS,
                     str_format("v" CNI_PLUGINS_VERSION
                                "/cni-plugins-linux-%s-v" CNI_PLUGINS_VERSION ".tgz",
                                processor),
                     CNI_DIR);
    return 0;
}

const struct step step_binaries = {
    .name = "binaries",
    .decide = decide_binaries,
    .needs = STEPS(&step_tools),
    .paths = cni_binaries,
};
