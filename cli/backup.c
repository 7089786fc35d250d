#include "cli/invocation.h"
#include "workflows/workflows.h"

int check_output_is_new(const struct options *options, struct error *err)
{
    if (!options->output || options->force || !file_exists(options->output))
        return 0;
    error_set(err, ERROR_USAGE, "%s exists", options->output);
    return fail_hint(err, "choose another name, or replace it with --force");
}

static const char *save_backup(struct invocation *invocation, const char *path, struct error *err)
{
    const char *stamp = strlist_join(str_split(clock_timestamp(0), ':'), "");
    /* It holds the cluster's keys, so it never falls back on /tmp. */
    const char *folder = state_folder() ? str_format("%s/backups", state_folder())
                                        : path_folder(invocation->cluster->path);
    /* Two clusters may have one name, and their nightly backups one time. */
    path = path ? path
                : str_format("%s/%s-%s-%.8s.backup", folder, invocation->cluster->name, stamp,
                             invocation->run->target.id);
    return backup_take(invocation->run, path, err) ? NULL : path;
}

const char *save_precaution(struct invocation *invocation, struct error *err)
{
    const char *path = save_backup(invocation, NULL, err);
    if (!path)
        return NULL;
    path = str_printable(path);
    invocation_report(
        &(struct event){EVENT_NOTE, .message = str_format("saved the backup %s", path)},
        invocation);
    return path;
}

/* It takes no lock: a nightly backup must not fail because an upgrade waits for a job. */
int command_backup(const struct options *options)
{
    struct error err = {0};
    struct invocation invocation;
    if (invocation_load(&invocation, options, &err) || check_output_is_new(options, &err) ||
        invocation_observe(&invocation, &workflow_credentials,
                           NEW_ARRAY(bool, invocation.cluster->host_count), &err))
        return invocation_end(&invocation, NULL, &err, 0);
    const char *path = save_backup(&invocation, options->output, &err);
    if (!path)
        return invocation_end(&invocation, NULL, &err, 0);

    invocation_end_progress(&invocation);
    if (!options->json)
        printf("Saved %s. It holds the cluster's keys and Secrets: keep it as you would those.\n",
               path);
    return invocation_end(&invocation, json_pack("{s:s}", "backup", str_printable(path)), NULL,
                          EXIT_DONE);
}
