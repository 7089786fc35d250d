/* New certificates from the same CAs, master by master, and then for kubelets that missed their own
 * renewal. */
#include "base/crypto.h"
#include "components/component.h"
#include "components/kubernetes/certificates/certificates.h"
#include "components/kubernetes/control_plane/control_plane.h"
#include "components/kubernetes/control_plane/kubeadm.h"

static bool has_expired(const char *certificate)
{
    long days;
    return certificate && certificate_days_left(certificate, &days) && days < 0;
}

static bool kubelet_is_locked_out(const struct step_context *ctx)
{
    return facts_has_path(ctx->facts, JOINED_MARK) &&
           has_expired(strlist_join(facts_found(ctx->facts, "kubelet-certificate"), "\n"));
}

static bool on_joined_masters(const struct step_context *ctx)
{
    return ctx->host->is_master && facts_in_cluster(ctx->facts);
}

static int decide_renewal(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    if (has_expired(facts_text(ctx->facts, CLUSTER_CA))) {
        error_set(err, ERROR_UNSUPPORTED, "the cluster's CA certificate has expired");
        return fail_hint(err, "gkube does not replace it; see \"Manual Rotation of CA "
                              "Certificates\" in Kubernetes' documentation");
    }
    /* After an expiry no API server can work until most of etcd has been renewed. */
    json_t *variables = json_pack("{s:s?, s:b}", "kubelet_config",
                                  kubelet_is_locked_out(ctx) ? kubeadm_phase_config(ctx) : NULL,
                                  "must_answer", ctx->api_answers);
    struct action *action =
        plan_etcd_script(plan, "renew the certificates, and restart the control plane",
                         "steps/kubernetes/renew.sh", variables);
    plan_kubelet_start(plan, action);
    action->hint = "the previous files are in " STATE_DIR "/certificates-before.tar";
    return 0;
}

static int decide_api_is_back(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)ctx, (void)err;
    plan_api_wait(plan);
    return 0;
}

static bool on_locked_out_workers(const struct step_context *ctx)
{
    return on_workers(ctx) && kubelet_is_locked_out(ctx);
}

static int decide_kubelet_renewal(const struct step_context *ctx, struct plan *plan,
                                  struct error *err)
{
    if (ctx->ahead || !context_object(ctx, CLUSTER_INFO)) {
        plan_kubelet_start(
            plan, plan_add(plan, ACTION_DEFERRED, "have the kubelet request a new certificate"));
        return 0;
    }
    json_t *values = kubeadm_values(ctx);
    const char *kubeconfig = plan_token(plan, values, err);
    if (!kubeconfig)
        return -1;
    struct action *action = plan_script(plan, "have the kubelet request a new certificate",
                                        "steps/kubernetes/renew-kubelet.sh",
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
    .needs_masters = STEPS(&step_renewal),
    .probes = LIST_OF(KUBELET_CERTIFICATE_PROBE),
};

const struct step step_api_is_back = {
    .name = "api",
    .applies = on_the_master,
    .decide = decide_api_is_back,
    .needs = STEPS(&step_renewal),
    .needs_masters = STEPS(&step_renewal),
    .is_check = true,
};

const struct step step_kubelet_renewal = {
    .name = "renew-kubelet",
    .applies = on_locked_out_workers,
    .decide = decide_kubelet_renewal,
    .needs_master = STEPS(&step_api_is_back),
    .objects = LIST_OF(CLUSTER_INFO),
    .reads_node = true,
};
