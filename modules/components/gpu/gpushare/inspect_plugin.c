/* With gpushare, masters get a copy of gkube under the name of `kubectl inspect gpushare`. */
#include "base/defaults.h"
#include "components/component.h"
#include "components/gpu/gpushare/gpushare.h"
#include "components/gpu/sharing/allocatable.h"
#include "components/kubernetes/control_plane/control_plane.h"
#include "components/kubernetes/membership/membership.h"

#define BINARY "/usr/local/bin/kubectl-inspect-gpushare"
/* The version that was copied; on a second line, why it does not run there. */
#define RECORD STATE_DIR "/inspect-gpushare"

static bool on_masters_with_gpushare(const struct step_context *ctx)
{
    return ctx->host->is_master && any_host_shares_by(ctx->cluster, SHARING_GPUSHARE);
}

static int decide_inspect_plugin(const struct step_context *ctx, struct plan *plan,
                                 struct error *err)
{
    (void)err;
    struct strlist record = str_lines(facts_text(ctx->facts, RECORD));
    bool is_there = facts_has_path(ctx->facts, BINARY);
    bool is_current = record.count && version_at_least(record.items[0], GKUBE_VERSION);
    /* One that gkube did not put there is someone's own. */
    if (is_there && (is_current || record.count != 1))
        return 0;
    if (is_current && record.count > 1) {
        plan_note(plan,
                  "`kubectl inspect gpushare` does not run here (%s); use `gkube gpus`, or fix "
                  "that and remove " RECORD,
                  record.items[1]);
        return 0;
    }
    plan_script(
        plan, "install `kubectl inspect gpushare`, if it can run here",
        "steps/gpu/install-inspect.sh",
        json_pack("{s:s, s:s, s:s}", "path", BINARY, "record", RECORD, "version", GKUBE_VERSION))
        ->sends_gkube = true;
    return 0;
}

static int undo_inspect_plugin(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    size_t lines = str_lines(facts_text(ctx->facts, RECORD)).count;
    struct strlist files = list_of(lines == 1 ? LIST_OF(BINARY, RECORD) : LIST_OF(RECORD));
    if (lines)
        plan_script(plan, "remove `kubectl inspect gpushare`", "steps/os/remove-files.sh",
                    json_pack("{s:o}", "files", json_from_strlist(files)));
    return 0;
}

const struct step step_inspect_plugin = {
    .name = "inspect-plugin",
    .applies = on_masters_with_gpushare,
    .if_adopted = on_any_host,
    .decide = decide_inspect_plugin,
    .needs = STEPS(&step_join_master),
    .files = LIST_OF(RECORD),
    .paths = LIST_OF(BINARY),
};

const struct step step_undo_inspect_plugin = {
    .name = "undo-inspect-plugin",
    .decide = undo_inspect_plugin,
    .needs = STEPS(&step_reset),
    .files = LIST_OF(RECORD),
};
