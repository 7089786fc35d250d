/* The files for each registry, which both runtimes read at every pull. */
#include "components/runtime/registries.h"

#include "components/runtime/docker_flags.h"
#include "components/runtime/runtime.h"
#include "components/runtime/unit_flags.h"

#define DOCKER_CERTS "/etc/docker/certs.d"

static bool is_gkubes(const struct host_file *file)
{
    bool in_certs =
        str_starts(file->path, CONTAINERD_CERTS "/") || str_starts(file->path, DOCKER_CERTS "/");
    return in_certs &&
           (str_ends(file->path, "/" CA_FILE) ||
            (str_ends(file->path, "/" HOSTS_FILE) && str_starts(file->text, HOSTS_FILE_HEADER)));
}

/* Even an empty directory would hide containerd's `_default` one. */
static void plan_files(struct plan *plan, const json_t *wanted)
{
    const struct facts *facts = plan->ctx->facts;
    struct strlist paths = json_keys(wanted), directories = {0};
    STRLIST_EACH(path, paths)
        plan_file(plan, (struct file_change){path, json_member(wanted, path), .mode = 0644});

    for (size_t i = 0; i < facts->file_count; i++) {
        const char *path = facts->files[i].path;
        if (!is_gkubes(&facts->files[i]) || json_object_get(wanted, path))
            continue;
        plan_file(plan, (struct file_change){.path = path});
        strlist_add(&directories, path_directory(path));
    }
    if (directories.count)
        plan_script(plan, "remove the registries' empty directories",
                    "steps/runtime/remove-empty-folders.sh",
                    json_pack("{s:o}", "folders", json_from_strlist(directories)));
}

static int decide_registries(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    const json_t *ca_certificates = ctx->target->inputs.access->ca_certificates;
    json_t *files = json_object();
    struct strlist names = json_keys(ca_certificates);
    STRLIST_EACH(name, names)
        json_set_member(
            files,
            str_format("%s/%s/" CA_FILE, uses_docker(ctx) ? DOCKER_CERTS : CONTAINERD_CERTS, name),
            json_object_get(ca_certificates, name));
    if (uses_containerd(ctx) && containerd_hosts_files(ctx, files, err))
        return -1;
    plan_files(plan, files);
    return uses_docker(ctx) ? plan_docker_registries(plan, true, err) : 0;
}

static int undo_registries(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)ctx;
    plan_files(plan, json_object());
    return plan_docker_registries(plan, false, err);
}

static const char *const files[] = {CONTAINERD_CERTS "/*/*.crt",
                                    CONTAINERD_CERTS "/*/" HOSTS_FILE,
                                    DOCKER_CERTS "/*/" CA_FILE,
                                    DAEMON_JSON,
                                    DOCKER_LISTS_RECORD,
                                    KUBELET_LOGINS,
                                    ORIGINAL(KUBELET_LOGINS),
                                    EDITS(KUBELET_LOGINS),
                                    NULL};

const struct step step_registries = {
    .name = "registries",
    .if_adopted = on_gpu_hosts,
    .decide = decide_registries,
    .needs = STEPS(&step_proxy, &step_data_dir),
    .files = files,
    .probes = LIST_OF(RUNTIME_UNITS),
    .services = LIST_OF("docker.service"),
};

const struct step step_undo_registries = {
    .name = "undo-registries",
    .decide = undo_registries,
    .needs = STEPS(&step_undo_data_dir),
    .files = files,
    .services = LIST_OF("docker.service"),
};
