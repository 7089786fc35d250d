/* The NVIDIA runtime's own configuration, where the device plugin's options need it. */
#include "components/gpu/toolkit/toolkit.h"

#include "components/gpu/isolation/isolation.h"
#include "components/gpu/plugin/plugin.h"
#include "components/kubernetes/membership/membership.h"
#include "components/runtime/runtime.h"
#include "components/shared_file.h"

static void accept_volume_mounts(struct toml_editor *editor, const struct step_context *ctx)
{
    (void)ctx;
    editor_set(editor, ACCEPTS_MOUNTS, json_true(), UNTIL_UNDONE);
}

static bool uses_volume_mounts(const struct step_context *ctx)
{
    return str_equal(wanted_list_strategy(ctx), VOLUME_MOUNTS) ||
           str_equal(installed_list_strategy(ctx), VOLUME_MOUNTS);
}

/* The file is read even where gkube has nothing to set: a broken one stops every container. */
static int decide_toolkit(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    const char *text = facts_text(ctx->facts, TOOLKIT_CONFIG);
    if (plan_isolation_files(plan, err))
        return -1;
    if (uses_volume_mounts(ctx) && ctx->ahead && !text)
        return plan_defer(plan, "merge gkube's setting into " TOOLKIT_CONFIG
                                ", which the package installs");
    if (uses_volume_mounts(ctx))
        return plan_toml_edit(plan, (struct file_change){.path = TOOLKIT_CONFIG},
                              accept_volume_mounts, err);

    const struct toml *config = toml_parse(text, TOOLKIT_CONFIG, err);
    if (!config)
        return refuse_invalid_file(err);
    if (json_is_false(toml_get(config, ACCEPTS_VARIABLE)))
        plan_note(plan,
                  TOOLKIT_CONFIG ":%zu: with " ACCEPTS_VARIABLE " off, pods get GPUs only by "
                                 "`plugin: {list_strategy: " VOLUME_MOUNTS "}`",
                  toml_line(config, ACCEPTS_VARIABLE));
    return 0;
}

static int undo_toolkit(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)ctx;
    return plan_toml_undo(plan, (struct file_change){.path = TOOLKIT_CONFIG}, err);
}

const struct step step_toolkit = {
    .name = "toolkit",
    .applies = on_gpu_hosts,
    .if_adopted = on_gpu_hosts,
    .decide = decide_toolkit,
    .needs = STEPS(&step_runtime_packages),
    .files = LIST_OF(TOOLKIT_CONFIG, EDITS(TOOLKIT_CONFIG), ISOLATING_RUNTIME, ISOLATED_CONFIG,
                     EXEMPT_PODS, ISOLATING_HOOK),
};

const struct step step_undo_toolkit = {
    .name = "undo-toolkit",
    .decide = undo_toolkit,
    .needs = STEPS(&step_reset, &step_undo_device_links),
    .files = LIST_OF(TOOLKIT_CONFIG, ORIGINAL(TOOLKIT_CONFIG), EDITS(TOOLKIT_CONFIG)),
    .paths = LIST_OF(NO_ORIGINAL(TOOLKIT_CONFIG)),
};
