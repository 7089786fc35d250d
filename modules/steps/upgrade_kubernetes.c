/* Moves one node to the target's Kubernetes: kubeadm, then what kubeadm manages, then the kubelet.
 */
#include "base/version.h"
#include "engine/placement.h"
#include "steps/kubeadm.h"
#include "steps/registries.h"
#include "steps/upgrade.h"

const char *kubernetes_behind(const struct scene *scene)
{
    const char *oldest = facts_program(scene->facts, "kubelet");
    const char *server = running_version(scene->facts);
    if (server && version_compare(server, oldest) < 0)
        oldest = server;
    return !scene->target->adopted && oldest &&
                   version_compare(oldest, scene->target->kubernetes_version) < 0
               ? oldest
               : NULL;
}

static const char *staged(const struct scene *scene, const char *program)
{
    return str_format("/usr/local/lib/gkube/%s-%s", program, scene->target->kubernetes_version);
}

/* The kubelet comes last: its version says that the node is done. A kubectl of another version than
 * the kubelet's is the user's own. */
static struct strlist programs_of(const struct scene *scene)
{
    bool has_kubectl = scene->host->is_master && str_equal(facts_program(scene->facts, "kubectl"),
                                                           facts_program(scene->facts, "kubelet"));
    return list_of(has_kubectl ? LIST_OF("kubeadm", "kubectl", "kubelet")
                               : LIST_OF("kubeadm", "kubelet"));
}

static struct action *plan_new_kubeadm(struct plan *plan, const char *arguments, const char *config)
{
    struct action *action = plan_kubeadm(plan, arguments, config);
    action->script =
        str_format("kubeadm=%s\n%s", shell_quote(staged(plan->scene, "kubeadm")), action->script);
    action->timeout = MINUTES(40);
    return action;
}

void plan_kubernetes_downloads(struct plan *plan)
{
    const struct scene *scene = plan->scene;
    struct strlist programs = programs_of(scene);
    STRLIST_EACH(program, programs)
        if (!facts_has_path(scene->facts, staged(scene, program)))
            plan_program_download(plan, program, staged(scene, program));

    const char *gates = gates_flag(json_at(kubelet_settings(scene), "featureGates"));
    if (gates)
        plan_script(plan, "try the feature gates on the new kubelet", "steps/try-gates.sh",
                    json_pack("{s:s, s:s}", "kubelet", staged(scene, "kubelet"), "gates", gates))
            ->hint =
            "take that gate out of `kubernetes.feature_gates`, and run `gkube up` with the "
            "old version first";

    if (scene->host->is_master && !kubeadm_lacks_login(scene))
        plan_new_kubeadm(plan, "config images pull", kubeadm_phase_config(scene));
    else
        plan_pull(plan, node_images(scene));
}

static bool runs_version(const json_t *node, const void *version)
{
    return node_is_ready(node) &&
           version_compare(json_text(node, "status.nodeInfo.kubeletVersion"), version) == 0;
}

static bool goes_first(const struct scene *scene)
{
    json_t *config = cluster_configuration(scene, &(struct error){0});
    return scene->host->is_master && config &&
           version_compare(json_text(config, "kubernetesVersion"),
                           scene->target->kubernetes_version) < 0;
}

/* `upgrade apply` first runs a Job, which tolerates only the masters' taint, and fails if that
 * stays Pending. It skips the Job by itself only if every node is cordoned. */
static bool job_has_no_node(const struct scene *scene)
{
    json_t *spec =
        json_pack("{s:[{s:s, s:s}]}", "tolerations", "key",
                  release_master_taint(scene->target->kubernetes_version), "effect", "NoSchedule");
    return scene->open_nodes && !pod_fits_any(spec, scene->open_nodes);
}

static int decide_kubernetes(const struct scene *scene, struct plan *plan, struct error *err)
{
    const char *version = scene->target->kubernetes_version;
    if (!cluster_configuration(scene, err))
        return -1;
    if (!kubernetes_behind(scene))
        return 0;

    bool is_first = goes_first(scene);
    const char *verb = is_first ? str_format("apply v%s --yes", version) : "node";
    struct strlist waivers = json_to_strlist(kubeadm_waivers(scene));
    if (is_first && job_has_no_node(scene))
        strlist_add(&waivers, "CreateJob");
    const char *waived = strlist_join(waivers, ",");
    plan_new_kubeadm(
        plan,
        str_format("upgrade %s%s%s", verb, *waived ? " --ignore-preflight-errors=" : "", waived),
        NULL)
        ->effects = EFFECT_DISRUPT;

    plan_script(plan, str_format("install the kubelet %s", version), "steps/switch-programs.sh",
                json_pack("{s:o, s:s}", "programs", json_from_strlist(programs_of(scene)),
                          "version", version));
    struct service_state kubelet = kubelet_service(scene);
    kubelet.restart = true;
    plan_service(plan, kubelet);
    plan_wait_for_node(plan, str_format("the node to be Ready with %s", version), runs_version,
                       version);
    return 0;
}

const struct step step_upgrade_kubernetes = {
    .name = "upgrade-kubernetes",
    .decide = decide_kubernetes,
    .needs = LIST_OF("upgrade-begin"),
    .objects = LIST_OF(KUBEADM_CONFIG_MAP),
    .reads_open_nodes = goes_first,
};
