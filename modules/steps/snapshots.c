/* A timer on each master saves a daily snapshot, in the format of a backup. */
#include "checks/snapshots.h"

#include "format/template.h"
#include "steps/api_server.h"
#include "steps/steps.h"

#define SCRIPT "/etc/gkube/snapshot.sh"
#define UNITS "/etc/systemd/system/"
#define FILES SCRIPT, UNITS SNAPSHOT_SERVICE, UNITS SNAPSHOT_TIMER

static bool on_built_masters(const struct scene *scene)
{
    return scene->host->is_master && !scene->target->adopted;
}

/* It has nothing that an upgrade changes: the versions are read when it runs. */
static const char *script_text(const struct scene *scene)
{
    json_t *fields = json_pack("{s:s, s:i, s:s, s:s}", "kind", "backup", "format", PACK_FORMAT,
                               "cluster", scene->cluster->name, "master", scene->host->name);
    json_t *variables = json_pack("{s:s, s:s, s:s}", "snapshots", SNAPSHOT_FOLDER, "master",
                                  scene->host->name, "fields", json_compact(fields));
    return str_format("# Written by gkube.\n%s\ntake_snapshot() (\n%s)\n\n%s",
                      template_text("host/etcd.sh"), template_text("host/snapshot.sh"),
                      template_script("files/daily-snapshot.sh", variables));
}

/* systemd finds a new unit without a reload. */
static void plan_unit(struct plan *plan, const char *name)
{
    const char *path = str_format(UNITS "%s", name);
    bool is_loaded = facts_text(plan->scene->facts, path);
    plan_file(plan,
              (struct file_change){path, template_text(str_format("files/%s", name)), .mode = 0644,
                                   .pending = SNAPSHOT_TIMER, .is_unit = is_loaded});
}

static int start_snapshot(const struct scene *scene, struct plan *plan, struct error *err)
{
    (void)scene, (void)err;
    plan_add(plan, ACTION_SCRIPT, "start a snapshot of etcd in the background")->script =
        "systemctl start --no-block " SNAPSHOT_SERVICE "\n";
    return 0;
}

static int decide_snapshots(const struct scene *scene, struct plan *plan, struct error *err)
{
    plan_file(plan, (struct file_change){SCRIPT, script_text(scene), .mode = 0600});
    plan_unit(plan, SNAPSHOT_SERVICE);
    plan_unit(plan, SNAPSHOT_TIMER);
    plan_service(plan, (struct service_state){.name = SNAPSHOT_TIMER});
    /* It would hold Secrets in clear that the same run is about to encrypt. */
    bool is_early = check_api_server(scene, &(struct error){0});
    return facts_service(scene->facts, SNAPSHOT_TIMER).active || is_early
               ? 0
               : start_snapshot(scene, plan, err);
}

static int undo_snapshots(const struct scene *scene, struct plan *plan, struct error *err)
{
    (void)err;
    struct strlist files = list_of(LIST_OF(FILES));
    bool has_any = facts_found(scene->facts, "snapshot").count;
    STRLIST_EACH(path, files)
        has_any |= facts_has_path(scene->facts, path);
    if (has_any)
        plan_script(plan, "delete the snapshots of etcd, and remove their timer",
                    "steps/remove-snapshots.sh",
                    json_pack("{s:[s, s], s:o, s:s}", "units", SNAPSHOT_TIMER, SNAPSHOT_SERVICE,
                              "files", json_from_strlist(files), "snapshots", SNAPSHOT_FOLDER));
    return 0;
}

const struct step step_snapshots = {
    .name = "snapshots",
    .applies = on_built_masters,
    .decide = decide_snapshots,
    .needs = LIST_OF("control-plane", "cluster", "join-master"),
    /* The first snapshot then knows every Node, and the pod subnet that each was given. */
    .follows = "node",
    .files = LIST_OF(FILES),
    .services = LIST_OF(SNAPSHOT_TIMER),
};

const struct step step_fresh_snapshot = {
    .name = "snapshots",
    .applies = on_built_masters,
    .decide = start_snapshot,
    .needs_master = LIST_OF("encrypt-secrets"),
};

/* They hold the cluster's keys. A master that is reset only to join again keeps them. */
const struct step step_undo_snapshots = {
    .name = "undo-snapshots",
    .decide = undo_snapshots,
    .needs = LIST_OF("reset"),
    .paths = LIST_OF(FILES),
    .probes = LIST_OF("probes/snapshots.sh"),
};
