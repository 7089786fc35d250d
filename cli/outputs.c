/* No file that a command writes is one that it reads, or one that it writes already. */
#include <sys/stat.h>

#include "cli/flags.h"
#include "cli/invocation.h"
#include "inventory/files.h"
#include "ssh/files.h"

struct output {
    const char *path, *role;
};

struct outputs {
    struct output *items;
    size_t count;
};

static const char *flag_value(const struct options *options, const struct flag *flag)
{
    return *(const char *const *)((const char *)options + flag->offset);
}

static struct outputs named_outputs(const struct options *options)
{
    struct outputs outputs = {0};
    EACH_FLAG(flag, options->command)
        if (flag->kind == OUTPUT_FILE && flag_value(options, flag))
            APPEND(outputs.items, outputs.count) =
                (struct output){flag_value(options, flag), str_format("--%s", flag->name)};
    if (options->merge)
        APPEND(outputs.items, outputs.count) = (struct output){kubectl_config_path(), "--merge"};
    if (options->command->run == command_init)
        APPEND(outputs.items, outputs.count) =
            (struct output){options->inventory, "the new inventory"};
    return outputs;
}

static void note(json_t *roles, const char *path, const char *role)
{
    const char *identity = file_identity(path);
    if (!json_object_get(roles, identity))
        json_set_raw_member(roles, identity, json_string_nocheck(role));
}

/* What each is, by its identity. */
static json_t *inputs_of(const struct options *options, const struct cluster *cluster)
{
    json_t *roles = json_object();
    EACH_FLAG(flag, options->command)
        if (flag->kind == INPUT_FILE && flag_value(options, flag))
            note(roles, flag_value(options, flag), str_format("the file of --%s", flag->name));
    note(roles, "/proc/self/exe", "gkube itself");
    if (!cluster)
        return roles;

    struct inventory_files files = inventory_files(cluster);
    EACH_INVENTORY_FILE(file, files)
        note(roles, file->path, file->role);
    const json_t *logins = login_files(cluster);
    struct strlist paths = json_keys(logins), credentials = cloud_credential_files(cluster);
    STRLIST_EACH(path, paths)
        note(roles, path, json_member(logins, path));
    STRLIST_EACH(path, credentials)
        note(roles, path, "a file of the cloud's credentials");
    return roles;
}

static int refuse(struct output output, const char *role, struct error *err)
{
    error_set(err, ERROR_USAGE, "%s would overwrite %s, which is %s", output.role, output.path,
              role);
    return fail_hint(err, "nothing was changed; name another file to write");
}

int check_outputs(const struct options *options, const struct cluster *cluster, struct error *err)
{
    SCRATCH(scratch);
    struct outputs outputs = named_outputs(options);
    if (!outputs.count)
        return 0;
    json_t *roles = inputs_of(options, cluster);
    if (flag_named(options->command, "--kubeconfig") && !options->kubeconfig) {
        struct strlist paths = default_kubeconfigs(cluster, cluster->name);
        STRLIST_EACH(path, paths)
            note(roles, path, "the cluster's kubeconfig");
    }

    for (const struct output *output = outputs.items; output < outputs.items + outputs.count;
         output++) {
        struct stat status = {.st_mode = S_IFREG};
        stat(output->path, &status);
        const char *role = json_member(roles, file_identity(output->path));
        /* A terminal and /dev/null hold nothing, and a pipe takes several outputs in turn. */
        if (role && !S_ISCHR(status.st_mode))
            return refuse(*output, role, err);
        if (S_ISREG(status.st_mode))
            note(roles, output->path, str_format("also the file of %s", output->role));
    }
    return 0;
}
