/*
 * SELinux stays as it is. By default neither runtime confines containers, and nothing is needed.
 * Where one does, the control plane and the pod network need their directories, and pods the GPUs.
 */
#include "components/component.h"
#include "components/kubernetes/kubelet/kubelet.h"
#include "components/kubernetes/membership/membership.h"
#include "components/os/system/system.h"
#include "components/runtime/docker_flags.h"
#include "components/runtime/runtime.h"
#include "components/shared_file.h"
#include "format/toml.h"
#include "format/toml/syntax.h"

#define RECORD STATE_DIR "/selinux"
#define LOCAL_LABELS "/etc/selinux/targeted/contexts/files/file_contexts.local"
#define DEVICES "container_use_devices"
#define DEVICES_STATE "/sys/fs/selinux/booleans/" DEVICES

static bool confines_containers(const struct step_context *ctx)
{
    const struct facts *facts = ctx->facts;
    if (!facts->has_selinux)
        return false;
    if (uses_docker(ctx))
        return str_contains(facts_service(facts, "docker").command, "--selinux-enabled") ||
               json_is_true(json_at(read_json_or_null(facts, DAEMON_JSON), "selinux-enabled"));

    for (size_t i = 0; i < facts->file_count; i++) {
        struct error ignored = {0};
        const struct host_file *file = &facts->files[i];
        const struct toml *config = str_starts(file->path, "/etc/containerd/")
                                        ? toml_parse(file->text, file->path, &ignored)
                                        : NULL;
        const json_t *plugins = config ? toml_get(config, "plugins") : NULL;
        struct strlist names = json_keys(plugins);
        STRLIST_EACH(name, names)
            if (json_is_true(json_at(json_object_get(plugins, name), "enable_selinux")))
                return true;
    }
    return false;
}

/* An item is a directory, or the name of a boolean. */
static void plan_items(struct plan *plan, const char *verb, struct strlist items)
{
    if (items.count)
        plan_script(plan,
                    str_format("%s containers, in SELinux: %s", verb, strlist_join(items, ", ")),
                    "steps/os/selinux.sh",
                    json_pack("{s:s, s:o, s:s}", "verb", verb, "items", json_from_strlist(items),
                              "record", RECORD));
}

static int decide_selinux(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    const struct facts *facts = ctx->facts;
    struct strlist directories = list_of(LIST_OF(CNI_DIR, "/etc/cni/net.d", "/run/flannel"));
    struct strlist missing = {0};
    if (ctx->host->is_master) {
        strlist_add(&directories, "/etc/kubernetes");
        strlist_add(&directories, "/var/lib/etcd");
    }
    STRLIST_EACH(directory, directories)
        if (!facts_adopted(facts) &&
            !str_contains(facts_text(facts, LOCAL_LABELS), str_format("%s(/.*)?", directory)))
            strlist_add(&missing, directory);
    if (on_gpu_hosts(ctx) && !str_starts(facts_text(facts, DEVICES_STATE), "1"))
        strlist_add(&missing, DEVICES);

    if (missing.count && platform_uses_rpm(ctx->platform) && !platform_is_retired(ctx->platform))
        plan_install(plan, list_of(LIST_OF("container-selinux", "policycoreutils-python-utils")));
    plan_items(plan, "allow", missing);
    return 0;
}

static int undo_selinux(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    plan_items(plan, "deny", str_words(facts_text(ctx->facts, RECORD)));
    return 0;
}

const struct step step_selinux = {
    .name = "selinux",
    .applies = confines_containers,
    .if_adopted = on_gpu_hosts,
    .decide = decide_selinux,
    .needs = STEPS(&step_runtime_packages),
    .files = LIST_OF(LOCAL_LABELS, DEVICES_STATE, DAEMON_JSON, "/etc/containerd/config.toml",
                     "/etc/containerd/conf.d/*.toml"),
    .services = LIST_OF("docker.service"),
    .packages = LIST_OF("container-selinux", "policycoreutils-python-utils"),
};

const struct step step_undo_selinux = {
    .name = "undo-selinux",
    .decide = undo_selinux,
    .needs = STEPS(&step_reset),
    .files = LIST_OF(RECORD),
};
