/*
 * A service whose data is on a disk of its own waits for that disk. Otherwise etcd would start an
 * empty cluster in the directory beneath, and the runtime would fill the system's disk.
 */
#include "components/component.h"
#include "components/kubernetes/membership/membership.h"
#include "components/os/system/system.h"
#include "components/runtime/runtime.h"
#include "host/mounts.h"

#define DROP_IN(service) "/etc/systemd/system/" service ".service.d/gkube-disks.conf"

/* systemd reads octal escapes as /etc/fstab does, and would expand or unquote these. */
static const char *unit_word(const char *path)
{
    struct strbuf word = {0};
    for (; *path; path++)
        if (*path == '%' || *path == '$')
            strbuf_addf(&word, "%c%c", *path, *path);
        else
            strbuf_addf(&word, strchr("\"'", *path) ? "\\%03o" : "%c", *path);
    return strbuf_text(&word);
}

/* The requirement waits for a disk in /etc/fstab. The command fails until any other has come. */
static void plan_drop_in(struct plan *plan, const char *service, struct strlist names)
{
    struct strbuf text = {0};
    STRLIST_EACH(name, names) {
        struct mount mount = mount_of(plan->ctx->facts, name);
        if (!mount.folder)
            return;
        if (str_equal(mount.point, "/"))
            continue;
        const char *point = unit_word(mount.point);
        strbuf_addf(&text,
                    "\n# Disk: %s holds %s\n[Unit]\nRequiresMountsFor=%s\nStartLimitIntervalSec=0\n"
                    "[Service]\nExecStartPre=/bin/mountpoint %s\n",
                    mount.point, mount.folder, point, point);
        if (!mount.returns_at_boot)
            plan_note(plan,
                      "%s is on the disk at %s, which is not in /etc/fstab: after a reboot, %s "
                      "waits until it is mounted",
                      mount.folder, mount.point, service);
    }
    plan_file(plan, (struct file_change){
                        str_format(DROP_IN("%s"), service),
                        text.data ? str_format("# Written by gkube.\n%s", text.data) : NULL,
                        .mode = 0644});
}

/* No service restarts. The next boot reads the files anyway, so no container is put at risk. */
static void plan_reload(struct plan *plan)
{
    if (plan->count && !reload_effects(plan->ctx->facts))
        plan_script(plan, "reload systemd", "steps/os/reload-systemd.sh", NULL);
}

static int decide_disks(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    plan_drop_in(plan, "kubelet",
                 list_of(LIST_OF(KUBELET_DIR, ctx->host->is_master ? ETCD_DIR : NULL)));
    plan_drop_in(plan, RUNTIME_CONTAINERD, list_of(LIST_OF(RUNTIME_CONTAINERD)));
    if (uses_docker(ctx))
        plan_drop_in(plan, RUNTIME_DOCKER, list_of(LIST_OF(RUNTIME_DOCKER)));
    if (mount_of(ctx->facts, KUBELET_DIR).is_noexec)
        plan_note(
            plan, KUBELET_DIR
            " is mounted noexec, so pods cannot run binaries from an emptyDir or a ConfigMap");
    /* On a new host, the kubelet's unit is about to have systemd reload. */
    if (facts_joined(ctx->facts))
        plan_reload(plan);
    return 0;
}

static const char *const drop_ins[] = {DROP_IN("kubelet"), DROP_IN(RUNTIME_CONTAINERD),
                                       DROP_IN(RUNTIME_DOCKER), NULL};

static int undo_disks(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)ctx, (void)err;
    for (const char *const *path = drop_ins; *path; path++)
        plan_file(plan, (struct file_change){.path = *path});
    plan_reload(plan);
    return 0;
}

const struct step step_disks = {
    .name = "disks",
    .decide = decide_disks,
    .needs = STEPS(&step_data_dir),
    .files = drop_ins,
    .probes = LIST_OF(MOUNTS_PROBE),
};

const struct step step_undo_disks = {
    .name = "undo-disks",
    .decide = undo_disks,
    .needs = STEPS(&step_reset),
    .files = drop_ins,
};
