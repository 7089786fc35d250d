#include "workflows/backup.h"

#include "cli/invocation.h"
#include "cli/log_files.h"
#include "workflows/workflows.h"

int check_output_is_new(const struct options *options, struct error *err)
{
    if (!options->output || options->force || !file_exists(options->output))
        return 0;
    error_set(err, ERROR_USAGE, "%s exists", options->output);
    return fail_hint(err, "choose another name, or replace it with --force");
}

static const char *default_path(const struct invocation *invocation)
{
    const char *stamp = strlist_join(str_split(clock_timestamp(0), ':'), "");
    /* It holds the cluster's keys, so it never falls back on /tmp. */
    const char *folder = state_folder() ? str_format("%s/backups", state_folder())
                                        : path_folder(invocation->cluster->path);
    /* Two clusters may have one name, and their nightly backups one time. */
    return str_format("%s/%s-%s-%.8s.backup", folder, invocation->cluster->name, stamp,
                      invocation->run->target.id);
}

const char *save_precaution(struct invocation *invocation, struct error *err)
{
    const char *path = default_path(invocation);
    if (invocation_find_passphrase(invocation, IF_ONE_IS_SET, err) ||
        !backup_take(invocation->run, path, invocation->passphrase, err))
        return NULL;
    path = str_printable(path);
    const char *note =
        str_format("saved the %sbackup %s", invocation->passphrase ? "encrypted " : "", path);
    invocation_report(&(struct event){EVENT_NOTE, .message = note}, invocation);
    return path;
}

/* It takes no lock: a nightly backup must not fail because an upgrade waits for a job. */
int command_backup(const struct options *options)
{
    if (options->file_to_check || options->file_to_decrypt)
        return examine_backup(options);
    struct error err = {0};
    struct invocation invocation;
    if (invocation_load(&invocation, options, &err) || check_output_is_new(options, &err) ||
        invocation_find_passphrase(&invocation, options->encrypt ? TO_ENCRYPT : IF_ONE_IS_SET,
                                   &err) ||
        invocation_observe(&invocation, &workflow_credentials,
                           NEW_ARRAY(bool, invocation.cluster->host_count), &err))
        return invocation_end(&invocation, NULL, &err, 0);
    const char *path = options->output ? options->output : default_path(&invocation);
    const json_t *manifest = backup_take(invocation.run, path, invocation.passphrase, &err);
    if (!manifest)
        return invocation_end(&invocation, NULL, &err, 0);

    invocation_end_progress(&invocation);
    json_t *left_out = json_at(manifest, "left_out");
    if (!options->json)
        printf("%sSaved %s. %s\n", left_out_text(left_out), path,
               invocation.passphrase
                   ? "It is encrypted, and cannot be restored without the passphrase."
                   : "It holds the cluster's keys and Secrets: keep it as you would those.");
    return invocation_end(&invocation,
                          json_pack("{s:s, s:b, s:O}", "backup", str_printable(path), "encrypted",
                                    invocation.passphrase != NULL, "left_out", left_out),
                          NULL, EXIT_DONE);
}
