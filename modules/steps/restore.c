/*
 * Brings a backup back on the master, as an etcd of one member. The other masters give up their
 * copies first, and the `up` that follows joins them again. No data is deleted, only set aside.
 */
#include "base/crypto.h"
#include "base/version.h"
#include "format/template.h"
#include "format/yaml.h"
#include "steps/api_server.h"
#include "steps/kubeadm.h"

#define WORK "/var/lib/etcd/gkube-restore"

static bool backup_has_key(const struct scene *scene)
{
    return pack_member_has(scene->wishes->backup, BACKUP_FILES, "./api-server/encryption.yaml");
}

/* The backup's own settings hold what the user added. */
static const char *config_for(const struct scene *scene, struct error *err)
{
    json_t *documents = kubeadm_init_documents(scene, kubeadm_values(scene));
    const char *text = json_text(scene->wishes->backup->manifest, "cluster_configuration");
    json_t *saved = text ? yaml_read_map(text, "the backup's ClusterConfiguration", err) : NULL;
    if (text && !saved)
        return NULL;
    json_t *fresh = json_array_get(documents, 1);
    if (saved) {
        json_put(saved, "controlPlaneEndpoint", json_text(fresh, "controlPlaneEndpoint"));
        json_put(saved, "kubernetesVersion", json_text(fresh, "kubernetesVersion"));
        json_array_extend(json_at(saved, "apiServer.certSANs"),
                          json_at(fresh, "apiServer.certSANs"));
        json_array_set(documents, 1, saved);
    }
    /* A backup that was taken while the API was down may lack those settings, or have older ones.
     */
    if (backup_has_key(scene))
        api_server_configure(json_array_get(documents, 1), NULL);
    return kubeadm_config(documents);
}

static void plan_etcd_script(struct plan *plan, const char *summary, const char *template,
                             json_t *variables)
{
    json_put(variables, "work", WORK);
    struct action *action = plan_script(plan, summary, template, variables);
    action->script = str_format("%s%s", template_text("host/etcd.sh"), action->script);
    action->hint = "mend what the output names, and run the command again";
}

static int decide_unpack(const struct scene *scene, struct plan *plan, struct error *err)
{
    const struct pack *backup = scene->wishes->backup;
    const char *config = config_for(scene, err);
    if (!config)
        return -1;
    plan_send(plan, "etcd's snapshot", pack_part(backup, BACKUP_SNAPSHOT),
              WORK "/" BACKUP_SNAPSHOT);
    plan_send(plan, "the certificates", pack_part(backup, BACKUP_FILES), WORK "/" BACKUP_FILES);
    plan_etcd_script(plan, "make etcd's data from the snapshot", "steps/restore-unpack.sh",
                     json_pack("{s:s, s:s, s:s, s:s, s:s}", "config", config, "runtime",
                               scene->target->runtime, "name", node_name(scene->host), "address",
                               scene->address, "token", random_text(12)));
    return 0;
}

static bool on_other_used_masters(const struct scene *scene)
{
    return scene->host->is_master && !on_the_master(scene) &&
           facts_has_path(scene->facts, KUBEADM_MARK);
}

static int decide_withdraw(const struct scene *scene, struct plan *plan, struct error *err)
{
    (void)scene, (void)err;
    plan_etcd_script(plan, "stop the control plane, and set etcd's data aside",
                     "steps/restore-switch.sh", json_pack("{s:b}", "withdraws", true));
    return 0;
}

/* The snapshot may be of an earlier version, and of a master with another name. */
static void plan_catching_up(const struct scene *scene, struct plan *plan, const char *config)
{
    const char *version = scene->target->kubernetes_version;
    if (!str_equal(json_text(scene->wishes->backup->manifest, "kubernetes_version"), version)) {
        plan_kubeadm(plan, "init phase upload-config kubeadm", config);
        /* This phase also makes the role bindings that a newer control plane needs. */
        plan_kubeadm(plan, "init phase bootstrap-token --skip-token-print", config);
        plan_script(plan, str_format("move kube-proxy to %s", version), "steps/kube-proxy-image.sh",
                    json_pack("{s:s}", "image", kube_proxy_image(scene)));
    }
    if (version_at_least(version, "1.34"))
        return;
    plan_wait_for_node(plan, "the node to register", node_is_registered, NULL);
    plan_patch(plan, "tell kubeadm the node's runtime", node_path(node_name(scene->host)),
               annotation_patch("kubeadm.alpha.kubernetes.io/cri-socket",
                                cri_socket(scene->target->runtime, version)));
}

static int decide_restore(const struct scene *scene, struct plan *plan, struct error *err)
{
    const char *config = config_for(scene, err);
    if (!config)
        return -1;
    plan_etcd_script(plan, "put the backup in the place of etcd's data", "steps/restore-switch.sh",
                     json_pack("{s:b}", "withdraws", false));
    const char *manifest = facts_text(scene->facts, API_SERVER_MANIFEST);
    if (manifest && backup_has_key(scene) && !str_contains(manifest, ENCRYPTION_CONFIG))
        plan_kubeadm(plan, "init phase control-plane apiserver", config);
    /* What the skipped phases would make is in the snapshot. */
    if (!is_whole_master(scene->facts) || !facts_has_path(scene->facts, ADMIN_CONF) || !manifest)
        plan_kubeadm(plan, "init --skip-token-print --skip-phases=preflight,upload-config,addon",
                     config);
    else
        plan_service(plan, (struct service_state){.name = "kubelet", .restart = true});
    plan_api_wait(plan);
    plan_joined_mark(plan);
    plan_catching_up(scene, plan, config);
    plan_token_removal(plan, kubeadm_values(scene));
    return 0;
}

const struct step step_restore_unpack = {
    .name = "restore-unpack",
    .applies = on_the_master,
    .decide = decide_unpack,
    .needs = LIST_OF("kubelet", "api-proxy", "bundled-images"),
};

const struct step step_restore_withdraw = {
    .name = "restore-withdraw",
    .applies = on_other_used_masters,
    .decide = decide_withdraw,
    .needs = LIST_OF("kubelet"),
    .needs_master = LIST_OF("restore-unpack"),
};

const struct step step_restore = {
    .name = "restore",
    .applies = on_the_master,
    .decide = decide_restore,
    .probes = LIST_OF("probes/running-pods.sh"),
    .needs = LIST_OF("restore-unpack"),
    .needs_masters = LIST_OF("restore-withdraw"),
};
