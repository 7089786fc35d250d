/* A timer on each master saves a daily snapshot, in the format of a backup. */
#include "components/component.h"
#include "components/kubernetes/backup/backup.h"
#include "components/kubernetes/backup/snapshots.h"
#include "components/kubernetes/control_plane/api_server.h"
#include "components/kubernetes/control_plane/control_plane.h"
#include "components/kubernetes/membership/membership.h"
#include "components/kubernetes/node/node.h"

#define SCRIPT "/etc/gkube/snapshot.sh"
#define UNITS "/etc/systemd/system/"
#define FILES SCRIPT, UNITS SNAPSHOT_SERVICE, UNITS SNAPSHOT_TIMER

/* It has nothing that an upgrade changes: the versions are read when it runs. */
static const char *script_text(const struct step_context *ctx)
{
    json_t *fields = json_pack("{s:s, s:i, s:s, s:s}", "kind", "backup", "format", PACK_FORMAT,
                               "cluster", ctx->cluster->name, "master", ctx->host->name);
    json_t *variables = json_pack("{s:s, s:s, s:s}", "snapshots", SNAPSHOT_DIR, "master",
                                  ctx->host->name, "fields", json_compact(fields));
    return str_format("# Written by gkube.\n%s\ntake_snapshot() (\n%s)\n\n%s",
                      template_text("host/etcd.sh"), template_text("host/snapshot.sh"),
                      template_script("files/daily-snapshot.sh", variables));
}

/* systemd finds a new unit without a reload. */
static void plan_unit(struct plan *plan, const char *name)
{
    const char *path = str_format(UNITS "%s", name);
    bool is_loaded = facts_text(plan->ctx->facts, path);
    plan_file(plan,
              (struct file_change){path, template_text(str_format("files/%s", name)), .mode = 0644,
                                   .pending = SNAPSHOT_TIMER, .is_unit = is_loaded});
}

static int start_snapshot(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)ctx, (void)err;
    plan_add(plan, ACTION_SCRIPT, "start a snapshot of etcd in the background")->script =
        "systemctl start --no-block " SNAPSHOT_SERVICE "\n";
    return 0;
}

static int decide_snapshots(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    plan_file(plan, (struct file_change){SCRIPT, script_text(ctx), .mode = 0600});
    plan_unit(plan, SNAPSHOT_SERVICE);
    plan_unit(plan, SNAPSHOT_TIMER);
    plan_service(plan, (struct service_state){.name = SNAPSHOT_TIMER});
    /* It would hold plaintext Secrets that the same run is about to encrypt. */
    bool is_early = check_api_server(ctx, &(struct error){0});
    return facts_service(ctx->facts, SNAPSHOT_TIMER).active || is_early
               ? 0
               : start_snapshot(ctx, plan, err);
}

static int undo_snapshots(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    struct strlist files = list_of(LIST_OF(FILES));
    bool has_any = facts_found(ctx->facts, "snapshot").count;
    STRLIST_EACH(path, files)
        has_any |= facts_has_path(ctx->facts, path);
    if (has_any)
        plan_script(plan, "delete the snapshots of etcd, and remove their timer",
                    "steps/kubernetes/remove-snapshots.sh",
                    json_pack("{s:[s, s], s:o, s:s}", "units", SNAPSHOT_TIMER, SNAPSHOT_SERVICE,
                              "files", json_from_strlist(files), "snapshots", SNAPSHOT_DIR));
    return 0;
}

const struct step step_snapshots = {
    .name = "snapshots",
    .applies = on_own_masters,
    .decide = decide_snapshots,
    .needs = STEPS(&step_control_plane, &step_cluster, &step_join_master),
    /* The first snapshot then knows every Node, and the pod subnet that each was given. */
    .follows = &step_node,
    .files = LIST_OF(FILES),
    .services = LIST_OF(SNAPSHOT_TIMER),
};

const struct step step_fresh_snapshot = {
    .name = "snapshots",
    .applies = on_own_masters,
    .decide = start_snapshot,
    .needs_master = STEPS(&step_encrypt_secrets),
};

/* They hold the cluster's keys. A master that is reset only to join again keeps them. */
const struct step step_undo_snapshots = {
    .name = "undo-snapshots",
    .decide = undo_snapshots,
    .needs = STEPS(&step_reset),
    .paths = LIST_OF(FILES),
    .probes = LIST_OF("probes/snapshots.sh"),
};
