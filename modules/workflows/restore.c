#include "workflows/restore.h"

#include "base/version.h"
#include "steps/steps.h"

bool restore_is_possible(const struct pack *backup)
{
    return !json_at(backup->manifest, "record.adopted") &&
           json_text(backup->manifest, "record.cluster_id") &&
           json_text(backup->manifest, "kubernetes_version") &&
           pack_part(backup, BACKUP_SNAPSHOT) && pack_part(backup, BACKUP_FILES);
}

int restore_check_backup(const struct cluster *cluster, const struct pack *backup,
                         struct error *err)
{
    const char *path = backup->path;
    const char *name = json_text(backup->manifest, "cluster");
    if (!str_equal(name, cluster->name)) {
        error_set(err, ERROR_USAGE, "%s is a backup of the cluster %s, and the inventory is of %s",
                  path, str_or(name, "?"), cluster->name);
        return fail_hint(err,
                         "use that cluster's inventory; a backup has it as the member `inventory`");
    }
    if (!restore_is_possible(backup)) {
        error_set(err, ERROR_UNSUPPORTED, "gkube restores only a cluster that it built");
        return fail_hint(
            err, "`gkube backup --decrypt %s | tar -x` gives etcd's snapshot and /etc/kubernetes",
            shell_quote(path));
    }
    return 0;
}

/* One that was left out could go on serving the old data. */
static int check_masters(const struct run *run, struct error *err)
{
    EACH_MEMBER(member, run) {
        if (!member->host->is_master || (member->selected && !member->stopped))
            continue;
        error_set(err, member->error ? member->error->code : ERROR_CHECK,
                  "nothing was changed, because every master must take part, and %s cannot",
                  member->host->name);
        return fail_hint(err, "mend it; or take it out of the inventory, and keep it powered off");
    }
    return 0;
}

/* An API server reads what the minor version before it has written, but nothing newer. */
static int check_version(const struct run *run, const struct pack *backup, struct error *err)
{
    const char *saved = json_text(backup->manifest, "kubernetes_version");
    long gap = version_minor(run->target.kubernetes_version) - version_minor(saved);
    if (gap == 0 || gap == 1)
        return 0;
    error_set(err, ERROR_UNSUPPORTED, "the backup is of Kubernetes %s, and the master runs %s",
              saved, run->target.kubernetes_version);
    return fail_hint(err, "use another backup, or reinstall the master");
}

int restore_check(const struct run *run, const struct pack *backup, struct error *err)
{
    return check_masters(run, err) || check_version(run, backup, err) ? -1 : 0;
}

const char *restore_losses(const struct run *run, const struct pack *backup)
{
    EACH_MEMBER(member, run)
        if (member->selected && facts_has_path(member->facts, ETCD_DATA))
            return str_format(
                "This takes the cluster %s back to %s.\n  What was created since then is deleted, "
                "and its pods are stopped.\n  Pods on other masters than %s are stopped.\n  The "
                "present data is kept on each master, under " STATE_FOLDER ".\n",
                run->cluster->name, str_or(json_text(backup->manifest, "created"), "the backup"),
                run->master->host->name);
    return NULL;
}
