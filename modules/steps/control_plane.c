/* The first master's `kubeadm init`, and the repair of any master's files. */
#include "host/mounts.h"
#include "steps/kubeadm.h"

/* What kubeadm can write again, from the certificate authority, without touching any data. */
static const struct {
    const char *path, *phase;
} repairs[] = {
    {ADMIN_CONF, "kubeconfig admin"},
    {MANIFESTS "/etcd.yaml", "etcd local"},
    {API_SERVER_MANIFEST, "control-plane apiserver"},
    {MANIFESTS "/kube-controller-manager.yaml", "control-plane controller-manager"},
    {MANIFESTS "/kube-scheduler.yaml", "control-plane scheduler"},
};

static void plan_init(const struct scene *scene, struct plan *plan)
{
    /* An init that did not finish is continued with the certificates and data that it made. */
    bool resumes =
        facts_has_path(scene->facts, CLUSTER_CA_KEY) && facts_has_path(scene->facts, ADMIN_CONF);
    json_t *values = kubeadm_values(scene);
    plan_kubeadm(plan,
                 resumes ? "init --skip-token-print --skip-phases=preflight"
                         : "init --skip-token-print",
                 kubeadm_config(kubeadm_init_documents(scene, values)));
    plan_api_wait(plan);
    plan_token_removal(plan, values);
    plan_joined_mark(plan);
}

static int decide_control_plane(const struct scene *scene, struct plan *plan, struct error *err)
{
    (void)err;
    const struct facts *facts = scene->facts;
    if (facts_adopted(facts) || (!on_the_master(scene) && !is_whole_master(facts)))
        return 0;
    if (!facts_has_path(facts, JOINED_MARK)) {
        plan_init(scene, plan);
        return 0;
    }

    for (size_t i = 0; i < LENGTH(repairs); i++)
        if (!facts_has_path(facts, repairs[i].path))
            plan_kubeadm(plan, str_format("init phase %s", repairs[i].phase),
                         kubeadm_phase_config(scene));
    if (on_the_master(scene) && (plan->count || !scene->api_answers))
        plan_api_wait(plan);
    return 0;
}

const struct step step_control_plane = {
    .name = "control-plane",
    .applies = on_masters,
    .decide = decide_control_plane,
    .needs = LIST_OF("kubelet", "api-proxy", "bundled-images", "api-server-files"),
    .paths = LIST_OF(MANIFESTS "/etcd.yaml", MANIFESTS "/kube-controller-manager.yaml",
                     MANIFESTS "/kube-scheduler.yaml", ETCD_FOLDER "/*"),
};
