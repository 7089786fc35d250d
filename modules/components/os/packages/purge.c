/* `down --purge`. A driver that gkube found is not gkube's to remove, and a runtime may have other
 * users. */
#include "components/component.h"
#include "components/gpu/driver/installed.h"
#include "components/kubernetes/membership/membership.h"
#include "components/os/packages/packages.h"

static bool when_purging(const struct step_context *ctx)
{
    return ctx->options->purge && (facts_has_path(ctx->facts, INSTALLED_RECORD) ||
                                   facts_has_path(ctx->facts, RUNFILE_MARK));
}

static void remove_files(struct plan *plan, const char *const *paths)
{
    struct strlist present = {0};
    for (; *paths; paths++)
        if (facts_has_path(plan->ctx->facts, *paths))
            strlist_add(&present, *paths);
    if (present.count)
        plan_script(plan, str_format("remove %s", strlist_summary(present, 3)),
                    "steps/os/remove-files.sh",
                    json_pack("{s:o}", "files", json_from_strlist(present)));
}

#define BINARIES "/usr/local/bin/kubelet", "/usr/local/bin/kubeadm"
#define OWN_FILES                                                                            \
    TOOLKIT_LIST, TOOLKIT_KEY, CUDA_LIST, CUDA_PIN, NON_FREE_LIST,                           \
        DNF_REPOSITORY("nvidia-toolkit"), DNF_KEY("nvidia-toolkit"), DNF_REPOSITORY("cuda"), \
        DNF_KEY("cuda"), DNF_REPOSITORY("epel"), DNF_KEY("epel")
#define DRIVER_FILES                                                                  \
    NOUVEAU_BLACKLIST, DRIVER_OPTIONS_FILE, DRIVER_MODULES_FILE, FABRIC_MODULES_FILE, \
        PERSISTENCED_DROP_IN

static int decide_purge(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    struct strlist own = str_words(facts_text(ctx->facts, INSTALLED_RECORD)), packages = {0};
    bool has_runfile = facts_has_path(ctx->facts, RUNFILE_MARK), takes_driver = has_runfile;
    STRLIST_EACH(name, own) {
        if (is_driver_package(name) || str_contains(name, "nvidia") || str_contains(name, "cuda"))
            strlist_add(&packages, name);
        takes_driver |= str_contains(name, "nvidia") &&
                        (str_contains(name, "dkms") || str_contains(name, "kmod"));
    }

    if (facts_adopted(ctx->facts) && packages.count)
        plan_toolkit_removal(plan);
    if (takes_driver)
        plan_driver_unload(plan);
    struct action *removal = plan_remove(plan, packages);
    if (removal)
        removal->effects = EFFECT_DISRUPT;
    /* A stream that stayed enabled would hide every other branch's packages. */
    if (takes_driver && !has_runfile)
        remove_files(plan, LIST_OF(STREAM_FILE(DRIVER_STREAMS)));
    if (!facts_adopted(ctx->facts))
        remove_files(plan, LIST_OF(BINARIES));
    remove_files(plan, takes_driver ? LIST_OF(OWN_FILES, DRIVER_FILES) : LIST_OF(OWN_FILES));
    if (takes_driver)
        plan_script(plan, "rebuild the initramfs", "steps/os/rebuild-initramfs.sh", NULL);
    return 0;
}

const struct step step_purge = {
    .name = "purge",
    .applies = when_purging,
    .decide = decide_purge,
    .needs = STEPS(&step_forget),
    .files = LIST_OF(INSTALLED_RECORD),
    .paths = LIST_OF(RUNFILE_MARK, BINARIES, STREAM_FILE(DRIVER_STREAMS), OWN_FILES, DRIVER_FILES),
    .packages = LIST_OF(NVIDIA_PACKAGES),
};
