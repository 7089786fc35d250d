/* Whether a master that gkube built takes its daily snapshots. */
#include "checks/snapshots.h"

#include "diagnosis/checks.h"

int see_snapshots(const struct patient *patient, struct error *err)
{
    const struct scene *scene = patient->scene;
    if (!scene->host->is_master || scene->target->adopted)
        return 0;
    const char *hint =
        "`journalctl -u gkube-snapshot` on the master says why, and `systemctl start "
        "gkube-snapshot` takes one now";
    struct snapshots snapshots = snapshots_of(scene->host, scene->facts);
    if (!snapshots.has_timer)
        return found(err, NULL, "run `gkube up`",
                     "the timer for daily snapshots of etcd does not run");
    if (snapshots.state == SNAPSHOTS_STALE)
        return found(err, snapshots.newest, hint, "the newest snapshot of etcd is %s old",
                     snapshot_age_text(snapshots.age));
    if (snapshots.state == SNAPSHOTS_UNKNOWN)
        return found(err, strlist_join(snapshots.names, "\n"),
                     "check the master's clock, and the disk of " SNAPSHOT_FOLDER,
                     "the age of the snapshots of etcd is unknown");
    if (snapshots.state == SNAPSHOTS_NONE && !snapshots.is_taking_one)
        return found(err, NULL, hint, "there is no snapshot of etcd");
    return 0;
}
