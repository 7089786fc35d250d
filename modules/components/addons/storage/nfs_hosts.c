/* The NFS server that gkube sets up, and each node's mount. */
#include "components/addons/storage/nfs.h"

#include "components/kubernetes/membership/membership.h"
#include "components/kubernetes/node/node.h"
#include "components/os/firewall/firewall.h"
#include "components/os/packages/packages.h"

#define SERVICE "gkube-nfs"
#define UNIT "/etc/systemd/system/" SERVICE ".service"
#define SCRIPT "/etc/gkube/nfs.sh"
#define EXPORTS "/etc/exports.d/gkube.exports"
#define EXPORTS_CHANGED "nfs-exports"

static bool has_nfs(const struct step_context *ctx)
{
    return nfs_settings(ctx);
}

static int decide_packages(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    if (check_same_export(ctx, err))
        return -1;
    bool is_rpm = platform_uses_rpm(ctx->platform);
    struct strlist packages = {0};
    if (ctx->host->is_node || is_nfs_server(ctx))
        strlist_add(&packages, is_rpm ? "nfs-utils" : "nfs-common");
    if (is_nfs_server(ctx) && !is_rpm)
        strlist_add(&packages, "nfs-kernel-server");
    plan_install(plan, packages);
    return 0;
}

/* A run that does not know every node takes nobody's access away. */
static struct strlist clients_of(const struct step_context *ctx)
{
    const struct peers *peers = &ctx->target->peers;
    struct strlist clients = {0}, old = str_words(facts_text(ctx->facts, EXPORTS));
    strlist_add(&clients, ctx->address);
    for (const struct peer *peer = peers->items; peer < peers->items + peers->count; peer++)
        strlist_add_once(&clients, peer->address);
    STRLIST_EACH(word, old)
        if (!peers->is_complete && strchr(word, '('))
            strlist_add_once(&clients, str_copy_bytes(word, strcspn(word, "(")));
    strlist_sort(clients);
    return clients;
}

/* Restarting the server would make every client wait out its grace period. */
static void plan_exports(struct plan *plan, const char *text, const char *path)
{
    bool changes = plan_file(
        plan, (struct file_change){EXPORTS, text, .mode = 0644, .pending = EXPORTS_CHANGED});
    if (changes || facts_pending(plan->ctx->facts, EXPORTS_CHANGED))
        plan_script(plan,
                    path ? str_format("export %s to the cluster's hosts", path)
                         : "end the NFS export",
                    "steps/storage/export.sh", json_pack("{s:s?}", "path", path));
}

static int decide_export(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    if (check_same_export(ctx, err))
        return -1;
    const json_t *settings = nfs_settings(ctx);
    const char *path = json_text(settings, "path");
    struct strlist clients = clients_of(ctx);
    struct strbuf text = {0};
    strbuf_addf(&text, "# Written by gkube.\n%s", path);
    STRLIST_EACH(client, clients)
        strbuf_addf(&text, " \\\n  %s(rw,sync,no_subtree_check,%sroot_squash)", client,
                    json_is_false(json_at(settings, "root_squash")) ? "no_" : "");
    plan_exports(plan, str_format("%s\n", text.data), path);
    plan_service(plan, (struct service_state){.name = "nfs-server"});
    return 0;
}

/* Containers that run keep the mount that they have, so a restart stops nothing. */
static int decide_mount(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    const json_t *settings = nfs_settings(ctx);
    const char *source = str_format("%s:%s", str_or(json_text(settings, "address"), ""),
                                    str_or(json_text(settings, "path"), ""));
    json_t *variables =
        json_pack("{s:s, s:s?, s:s?}", "folder", NFS_MOUNT, "source",
                  ctx->host->is_node ? source : NULL, "options", json_text(settings, "options"));
    plan_file(plan, (struct file_change){SCRIPT, template_script("files/nfs.sh", variables),
                                         .mode = 0644, .pending = SERVICE});
    plan_file(plan,
              (struct file_change){UNIT, template_text("files/" SERVICE ".service"), .mode = 0644,
                                   .pending = SERVICE, .is_unit = facts_text(ctx->facts, UNIT)});
    struct service_state service = {SERVICE, .health = "sh " SCRIPT " check"};
    service.restart =
        facts_service(ctx->facts, SERVICE).active && check_nfs_mount(ctx, &(struct error){0});
    struct action *action = plan_service(plan, service);
    if (action)
        action->hint = str_format("check that %s is exported to this host, and that it reaches the "
                                  "server's port 2049",
                                  source);
    return 0;
}

int check_nfs_mount(const struct step_context *ctx, struct error *err)
{
    if (!has_nfs(ctx) || !ctx->host->is_node || probed(ctx, "nfs-mount"))
        return 0;
    return found(err, NULL, "`gkube up` mounts it, or says why it cannot",
                 "the NFS export is not mounted at " NFS_MOUNT ", so no pod can use its volumes");
}

static void plan_label(struct plan *plan, const char *value)
{
    const struct step_context *ctx = plan->ctx;
    if (!str_equal(node_label(ctx->node.node, NFS_LABEL), value))
        plan_patch(plan,
                   value ? str_format("set label " NFS_LABEL "=%s", value)
                         : "remove label " NFS_LABEL,
                   node_path(node_name(ctx->host)), label_patch(NFS_LABEL, value));
}

static int decide_label(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    if (has_nfs(ctx))
        plan_label(plan, ctx->host->is_node ? NFS_MOUNTED : "none");
    return 0;
}

static int undo_host(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    plan_unit_removal(plan, SERVICE, UNIT);
    if (facts_text(ctx->facts, SCRIPT))
        plan_add(plan, ACTION_SCRIPT, "unmount " NFS_MOUNT)->script = "sh " SCRIPT " remove\n";
    plan_file(plan, (struct file_change){.path = SCRIPT});
    plan_exports(plan, NULL, NULL);
    return 0;
}

static bool may_be_left_over(const struct step_context *ctx)
{
    return !cluster_addon(ctx->cluster, NFS) &&
           (facts_text(ctx->facts, SCRIPT) || facts_text(ctx->facts, EXPORTS) ||
            facts_pending(ctx->facts, EXPORTS_CHANGED));
}

static int decide_cleanup(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    if (has_nfs(ctx))
        return 0;
    plan_label(plan, NULL);
    return undo_host(ctx, plan, err);
}

const struct step step_nfs_packages = {
    .name = "nfs-packages",
    .applies = has_nfs,
    .if_adopted = on_any_host,
    .decide = decide_packages,
    .needs = STEPS(&step_tools),
    .packages = LIST_OF("nfs-*"),
};

const struct step step_nfs_export = {
    .name = "nfs-export",
    .applies = is_nfs_server,
    .if_adopted = on_any_host,
    .decide = decide_export,
    .needs = STEPS(&step_nfs_packages, &step_firewall),
    .files = LIST_OF(EXPORTS),
    .services = LIST_OF("nfs-server.service"),
};

const struct step step_nfs_mount = {
    .name = "nfs-mount",
    .applies = has_nfs,
    .if_adopted = on_any_host,
    .decide = decide_mount,
    .needs = STEPS(&step_nfs_packages),
    .follows = &step_nfs_export,
    .files = LIST_OF(SCRIPT, UNIT),
    .services = LIST_OF(SERVICE ".service"),
    .probes = LIST_OF("probes/nfs-mount.sh"),
};

const struct step step_nfs_label = {
    .name = "nfs-label",
    .applies = has_nfs,
    .if_adopted = on_any_host,
    .decide = decide_label,
    .needs = STEPS(&step_nfs_mount, &step_node),
    .reads_node = true,
};

const struct step step_nfs_cleanup = {
    .name = "nfs-cleanup",
    .applies = may_be_left_over,
    .if_adopted = on_any_host,
    .decide = decide_cleanup,
    .needs = STEPS(&step_nfs_label),
    .needs_master = STEPS(&step_nfs),
    .files = LIST_OF(SCRIPT, UNIT, EXPORTS),
    .objects = LIST_OF(CLUSTER_RECORD),
    .reads_node = true,
};

/* Pods of an adopted cluster may go on using their volumes. */
static bool when_pods_are_gone(const struct step_context *ctx)
{
    return ctx->purpose == TO_SHRINK || !ctx->target->adopted;
}

const struct step step_undo_nfs = {
    .name = "undo-nfs",
    .applies = when_pods_are_gone,
    .decide = undo_host,
    .needs = STEPS(&step_reset),
    .files = LIST_OF(SCRIPT, UNIT, EXPORTS),
};
