#include "workflows/restore.h"
#include "cli/invocation.h"
#include "workflows/workflows.h"

static bool *all_masters(const struct cluster *cluster)
{
    bool *selected = NEW_ARRAY(bool, cluster->host_count);
    for (size_t i = 0; i < cluster_master_count(cluster); i++)
        selected[i] = true;
    return selected;
}

static int restore(struct invocation *invocation, json_t *fields, struct error *err)
{
    if (invocation_check_name(invocation, err) ||
        !(invocation->backup = open_backup(invocation, invocation->options->from, err)) ||
        restore_check_backup(invocation->cluster, invocation->backup, err) ||
        invocation_observe(invocation, &workflow_restore, all_masters(invocation->cluster), err))
        return -1;
    struct run *run = invocation->run;
    const struct pack *backup = invocation->backup;
    if (restore_check(run, backup, err) ||
        invocation_confirm(invocation, restore_losses(run, backup), "restoring", err))
        return -1;
    if (run->objects) {
        const char *path = save_precaution(invocation, err);
        if (!path)
            return -1;
        json_put(fields, "backup", path);
    }
    invocation_execute(invocation);
    if (invocation_verdict(invocation, err))
        return -1;

    json_set(fields, "restored", json_true());
    pack_close(backup);
    invocation->backup = NULL;
    if (invocation_next_run(invocation, &workflow_up, err))
        return fail_hint(err, "the backup is restored; `%s` does the rest",
                         command_line(invocation->options, "up"));
    return 0;
}

int command_restore(const struct options *options)
{
    struct error err = {0};
    if (!options->from) {
        error_set(&err, ERROR_USAGE, "name the backup, as in `%s`",
                  options->command->examples[0].line);
        return exit_with(options, &err);
    }
    struct invocation invocation;
    json_t *fields = json_pack("{s:b, s:n, s:n}", "restored", false, "backup", "kubeconfig");
    if (invocation_load(&invocation, options, &err) || restore(&invocation, fields, &err))
        return invocation_end(&invocation, fields, &err, 0);

    const char *kubeconfig = save_kubeconfig(&invocation, options->kubeconfig, &err);
    json_put(fields, "kubeconfig", kubeconfig);
    if (!options->json)
        printf("\n%s\nRestored the cluster %s from %s.\n",
               summary_table(summary_json(invocation.run)), invocation.cluster->name,
               options->from);
    return invocation_end(&invocation, fields, kubeconfig ? NULL : &err, EXIT_DONE);
}
