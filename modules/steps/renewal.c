/* New certificates from the same authorities, master by master, and then for kubelets that missed
 * their own renewal. */
#include "base/crypto.h"
#include "engine/admission.h"
#include "format/template.h"
#include "steps/kubeadm.h"

static bool has_expired(const char *certificate)
{
    long days;
    return certificate && certificate_days_left(certificate, &days) && days < 0;
}

static bool kubelet_is_locked_out(const struct scene *scene)
{
    return facts_has_path(scene->facts, JOINED_MARK) &&
           has_expired(strlist_join(facts_found(scene->facts, "kubelet-certificate"), "\n"));
}

static bool on_joined_masters(const struct scene *scene)
{
    return scene->host->is_master && facts_in_cluster(scene->facts);
}

static int decide_renewal(const struct scene *scene, struct plan *plan, struct error *err)
{
    if (has_expired(facts_text(scene->facts, CLUSTER_CA))) {
        error_set(err, ERROR_UNSUPPORTED, "the cluster's certificate authority itself has expired");
        return fail_hint(err, "gkube does not replace it; see \"Manual Rotation of CA "
                              "Certificates\" in Kubernetes' documentation");
    }
    /* After an expiry no API server can work until most of etcd has been renewed. */
    json_t *variables = json_pack("{s:s?, s:b}", "kubelet_config",
                                  kubelet_is_locked_out(scene) ? kubeadm_phase_config(scene) : NULL,
                                  "must_answer", scene->api_answers);
    struct action *action = plan_script(
        plan, "renew the certificates, and restart the control plane", "steps/renew.sh", variables);
    action->script = str_format("%s%s", template_text("host/etcd.sh"), action->script);
    plan_kubelet_start(plan, action);
    action->hint = "the files as they were are in " STATE_FOLDER "/certificates-before.tar";
    return 0;
}

static int decide_api_is_back(const struct scene *scene, struct plan *plan, struct error *err)
{
    (void)scene, (void)err;
    plan_api_wait(plan);
    return 0;
}

static bool on_locked_out_workers(const struct scene *scene)
{
    return on_workers(scene) && kubelet_is_locked_out(scene);
}

static int decide_kubelet_renewal(const struct scene *scene, struct plan *plan, struct error *err)
{
    if (scene->ahead || !json_object_get(scene->objects, CLUSTER_INFO)) {
        plan_kubelet_start(
            plan, plan_add(plan, ACTION_DEFERRED, "let the kubelet ask for a new certificate"));
        return 0;
    }
    json_t *values = kubeadm_values(scene);
    const char *kubeconfig = plan_token(plan, values, err);
    if (!kubeconfig)
        return -1;
    struct action *action =
        plan_script(plan, "let the kubelet ask for a new certificate", "steps/renew-kubelet.sh",
                    json_pack("{s:s}", "kubeconfig", kubeconfig));
    action->hint = "`journalctl -u kubelet` on the host says why it got none";
    plan_kubelet_start(plan, action);
    plan_token_removal(plan, values);
    return 0;
}

const struct step step_renewal = {
    .name = "renew",
    .applies = on_joined_masters,
    .decide = decide_renewal,
    .needs_masters = LIST_OF("renew"),
    .probes = LIST_OF(KUBELET_CERTIFICATE_PROBE),
};

const struct step step_api_is_back = {
    .name = "api",
    .applies = on_the_master,
    .decide = decide_api_is_back,
    .needs = LIST_OF("renew"),
    .needs_masters = LIST_OF("renew"),
    .is_check = true,
};

const struct step step_kubelet_renewal = {
    .name = "renew-kubelet",
    .applies = on_locked_out_workers,
    .decide = decide_kubelet_renewal,
    .needs_master = LIST_OF("api"),
    .objects = LIST_OF(CLUSTER_INFO),
    .reads_node = true,
};
