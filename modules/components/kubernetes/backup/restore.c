/*
 * Restores a backup on the master, as an etcd of one member. The other masters give up their copies
 * first, and the `up` that follows joins them again. No data is deleted, only set aside.
 */
#include "base/crypto.h"
#include "components/component.h"
#include "components/kubernetes/backup/backup.h"
#include "components/kubernetes/control_plane/api_server.h"
#include "components/kubernetes/control_plane/control_plane.h"
#include "components/kubernetes/control_plane/kubeadm.h"
#include "components/kubernetes/kubelet/kubelet.h"
#include "components/runtime/runtime.h"
#include "components/teams/teams.h"
#include "format/yaml.h"

#define WORK "/var/lib/etcd/gkube-restore"

static bool backup_has_key(const struct step_context *ctx)
{
    return pack_member_has(ctx->options->backup, BACKUP_FILES, "./api-server/encryption.yaml");
}

/* The backup's own settings hold what the user added. */
static const char *config_for(const struct step_context *ctx, struct error *err)
{
    json_t *documents = kubeadm_init_documents(ctx, kubeadm_values(ctx));
    const char *text = json_text(ctx->options->backup->manifest, "cluster_configuration");
    json_t *saved = text ? yaml_read_map(text, "the backup's ClusterConfiguration", err) : NULL;
    if (text && !saved)
        return NULL;
    json_t *fresh = json_array_get(documents, 1);
    if (saved) {
        json_put(saved, "controlPlaneEndpoint", json_text(fresh, "controlPlaneEndpoint"));
        json_put(saved, "kubernetesVersion", json_text(fresh, "kubernetesVersion"));
        json_array_extend(json_at(saved, "apiServer.certSANs"),
                          json_at(fresh, "apiServer.certSANs"));
        json_replace(documents, 1, saved);
    }
    /* A backup taken while the API was down may lack those settings, or have older ones. */
    if (backup_has_key(ctx))
        api_server_configure(json_array_get(documents, 1), NULL);
    return kubeadm_config(documents);
}

static void plan_restore_script(struct plan *plan, const char *summary, const char *template,
                                json_t *variables)
{
    json_put(variables, "work", WORK);
    plan_etcd_script(plan, summary, template, variables)->hint =
        "fix the error above, and run the command again";
}

static int decide_unpack(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    const struct pack *backup = ctx->options->backup;
    const char *config = config_for(ctx, err);
    if (!config)
        return -1;
    plan_send(plan, "etcd's snapshot", pack_part(backup, BACKUP_SNAPSHOT),
              WORK "/" BACKUP_SNAPSHOT);
    plan_send(plan, "the certificates", pack_part(backup, BACKUP_FILES), WORK "/" BACKUP_FILES);
    plan_restore_script(
        plan, "unpack etcd's data from the snapshot", "steps/kubernetes/restore-unpack.sh",
        json_pack("{s:s, s:s, s:s, s:s, s:s}", "config", config, "runtime", ctx->target->runtime,
                  "name", node_name(ctx->host), "address", ctx->address, "token", random_text(12)));
    return 0;
}

static bool on_other_used_masters(const struct step_context *ctx)
{
    return ctx->host->is_master && !on_the_master(ctx) && facts_has_path(ctx->facts, KUBEADM_MARK);
}

static int decide_withdraw(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)ctx, (void)err;
    plan_restore_script(plan, "stop the control plane, and set etcd's data aside",
                        "steps/kubernetes/restore-switch.sh",
                        json_pack("{s:b}", "withdraws", true));
    return 0;
}

/* The snapshot may be of an earlier version, and of a master with another name. */
static void plan_catching_up(const struct step_context *ctx, struct plan *plan, const char *config)
{
    const char *version = ctx->target->kubernetes_version;
    if (!str_equal(json_text(ctx->options->backup->manifest, "kubernetes_version"), version)) {
        plan_kubeadm(plan, "init phase upload-config kubeadm", config);
        /* This phase also makes the role bindings that a newer control plane needs. */
        plan_kubeadm(plan, "init phase bootstrap-token --skip-token-print", config);
        plan_script(plan, str_format("move kube-proxy to %s", version),
                    "steps/kubernetes/kube-proxy-image.sh",
                    json_pack("{s:s}", "image", kube_proxy_image(ctx)));
    }
    if (version_at_least(version, "1.34"))
        return;
    plan_wait_for_node(plan, "the node to register", node_is_registered, NULL);
    plan_patch(plan, "tell kubeadm the node's runtime", node_path(node_name(ctx->host)),
               annotation_patch("kubeadm.alpha.kubernetes.io/cri-socket",
                                cri_socket(ctx->target->runtime, version)));
}

static int decide_restore(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    const char *config = config_for(ctx, err);
    if (!config)
        return -1;
    plan_restore_script(plan, "replace etcd's data with the backup",
                        "steps/kubernetes/restore-switch.sh",
                        json_pack("{s:b}", "withdraws", false));
    const char *manifest = facts_text(ctx->facts, API_SERVER_MANIFEST);
    if (manifest && backup_has_key(ctx) && !str_contains(manifest, ENCRYPTION_CONFIG))
        plan_kubeadm(plan, "init phase control-plane apiserver", config);
    /* What the skipped phases would make is in the snapshot. */
    if (!is_complete_master(ctx->facts) || !facts_has_path(ctx->facts, ADMIN_CONF) || !manifest)
        plan_kubeadm(plan, "init --skip-token-print --skip-phases=preflight,upload-config,addon",
                     config);
    else
        plan_service(plan, (struct service_state){.name = "kubelet", .restart = true});
    plan_api_wait(plan);
    plan_joined_mark(plan);
    plan_catching_up(ctx, plan, config);
    plan_token_removal(plan, kubeadm_values(ctx));
    return 0;
}

const struct step step_restore_unpack = {
    .name = "restore-unpack",
    .applies = on_the_master,
    .decide = decide_unpack,
    .needs = STEPS(&step_kubelet, &step_api_proxy, &step_bundled_images),
};

const struct step step_restore_withdraw = {
    .name = "restore-withdraw",
    .applies = on_other_used_masters,
    .decide = decide_withdraw,
    .needs = STEPS(&step_kubelet),
    .needs_master = STEPS(&step_restore_unpack, &step_members_before_restore),
};

const struct step step_restore = {
    .name = "restore",
    .applies = on_the_master,
    .decide = decide_restore,
    .probes = LIST_OF("probes/running-pods.sh"),
    .needs = STEPS(&step_restore_unpack, &step_members_before_restore),
    .needs_masters = STEPS(&step_restore_withdraw),
};
