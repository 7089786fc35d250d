/* etcd's daily snapshots, and restoring a backup. */
#include "components/component.h"
#include "components/kubernetes/backup/backup.h"
#include "components/kubernetes/backup/snapshots.h"

static int diagnose_snapshots(const struct step_context *ctx, struct error *err)
{
    if (!ctx->host->is_master || ctx->target->adopted)
        return 0;
    const char *hint = "`journalctl -u gkube-snapshot` on the control-plane node says why, and "
                       "`systemctl start gkube-snapshot` takes one now";
    struct snapshots snapshots = snapshots_of(ctx->host, ctx->facts);
    if (!snapshots.has_timer)
        return found(err, NULL, "run `gkube up`",
                     "the timer for daily snapshots of etcd is not running");
    if (snapshots.state == SNAPSHOTS_STALE)
        return found(err, snapshots.newest, hint, "the newest snapshot of etcd is %s old",
                     snapshot_age_text(snapshots.age));
    if (snapshots.state == SNAPSHOTS_UNKNOWN)
        return found(err, strlist_join(snapshots.names, "\n"),
                     "check the control-plane node's clock, and the disk of " SNAPSHOT_DIR,
                     "the age of the snapshots of etcd is unknown");
    if (snapshots.state == SNAPSHOTS_NONE && !snapshots.is_taking_one)
        return found(err, NULL, hint, "there is no snapshot of etcd");
    return 0;
}

static const struct check checks[] = {
    {"snapshots", diagnose_snapshots, .needs = MEMBERSHIP | BASICS},
    {0},
};

const struct component component_backup = {
    .name = "backup",
    .steps = {[INSTALL] = STEPS(&step_snapshots),
              [STATUS] = STEPS(&step_snapshot_age),
              [DOCTOR] = STEPS(&step_snapshot_age),
              [UNINSTALL] = STEPS(&step_undo_snapshots)},
    .checks = checks,
};
