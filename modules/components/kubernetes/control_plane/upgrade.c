/* Upgrades Kubernetes on one node: kubeadm, then what kubeadm manages, then the kubelet. */
#include "cluster/placement.h"
#include "components/component.h"
#include "components/kubernetes/control_plane/control_plane.h"
#include "components/kubernetes/control_plane/kubeadm.h"
#include "components/kubernetes/kubelet/kubelet.h"
#include "components/kubernetes/node/node.h"
#include "components/runtime/registries.h"
#include "components/runtime/runtime.h"

const char *kubernetes_behind(const struct step_context *ctx)
{
    const char *oldest = facts_program(ctx->facts, "kubelet");
    const char *server = running_version(ctx->facts);
    if (server && version_compare(server, oldest) < 0)
        oldest = server;
    return !ctx->target->adopted && oldest &&
                   version_compare(oldest, ctx->target->kubernetes_version) < 0
               ? oldest
               : NULL;
}

static const char *staged(const struct step_context *ctx, const char *binary)
{
    return str_format("/usr/local/lib/gkube/%s-%s", binary, ctx->target->kubernetes_version);
}

/* The kubelet comes last: its version says that the node is done. A kubectl of another version than
 * the kubelet's is the user's own. */
static struct strlist binaries_of(const struct step_context *ctx)
{
    bool has_kubectl = ctx->host->is_master && str_equal(facts_program(ctx->facts, "kubectl"),
                                                         facts_program(ctx->facts, "kubelet"));
    return list_of(has_kubectl ? LIST_OF("kubeadm", "kubectl", "kubelet")
                               : LIST_OF("kubeadm", "kubelet"));
}

static struct action *plan_new_kubeadm(struct plan *plan, const char *arguments, const char *config)
{
    struct action *action = plan_kubeadm(plan, arguments, config);
    action->script =
        str_format("kubeadm=%s\n%s", shell_quote(staged(plan->ctx, "kubeadm")), action->script);
    action->timeout = MINUTES(40);
    return action;
}

void plan_kubernetes_downloads(struct plan *plan)
{
    const struct step_context *ctx = plan->ctx;
    struct strlist binaries = binaries_of(ctx);
    STRLIST_EACH(binary, binaries)
        if (!facts_has_path(ctx->facts, staged(ctx, binary)))
            plan_binary_download(plan, binary, staged(ctx, binary));

    const char *gates = gates_flag(json_at(kubelet_settings(ctx), "featureGates"));
    if (gates)
        plan_script(plan, "try the feature gates on the new kubelet",
                    "steps/kubernetes/try-gates.sh",
                    json_pack("{s:s, s:s}", "kubelet", staged(ctx, "kubelet"), "gates", gates))
            ->hint = "remove that gate from `kubernetes.feature_gates`, and run `gkube up` with "
                     "the old version first";

    if (ctx->host->is_master && !kubeadm_lacks_login(ctx))
        plan_new_kubeadm(plan, "config images pull", kubeadm_phase_config(ctx));
    else
        plan_pull(plan, node_images(ctx));
}

static bool runs_version(const json_t *node, const void *version)
{
    return node_is_ready(node) &&
           version_compare(json_text(node, "status.nodeInfo.kubeletVersion"), version) == 0;
}

static bool goes_first(const struct step_context *ctx)
{
    json_t *config = cluster_configuration(ctx, &(struct error){0});
    return ctx->host->is_master && config &&
           version_compare(json_text(config, "kubernetesVersion"),
                           ctx->target->kubernetes_version) < 0;
}

/* `upgrade apply` first runs a Job, which tolerates only the masters' taint, and fails if that
 * stays Pending. It skips the Job by itself only if every node is cordoned. */
static bool job_has_no_node(const struct step_context *ctx)
{
    json_t *spec =
        json_pack("{s:[{s:s, s:s}]}", "tolerations", "key",
                  release_master_taint(ctx->target->kubernetes_version), "effect", "NoSchedule");
    return ctx->open_nodes && !pod_fits_any(spec, ctx->open_nodes);
}

static int decide_kubernetes(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    const char *version = ctx->target->kubernetes_version;
    if (!cluster_configuration(ctx, err))
        return -1;
    if (!kubernetes_behind(ctx))
        return 0;

    bool is_first = goes_first(ctx);
    const char *verb = is_first ? str_format("apply v%s --yes", version) : "node";
    struct strlist waivers = json_to_strlist(kubeadm_waivers(ctx));
    if (is_first && job_has_no_node(ctx))
        strlist_add(&waivers, "CreateJob");
    const char *waived = strlist_join(waivers, ",");
    plan_new_kubeadm(
        plan,
        str_format("upgrade %s%s%s", verb, *waived ? " --ignore-preflight-errors=" : "", waived),
        NULL)
        ->effects = EFFECT_DISRUPT;

    plan_script(plan, str_format("install the kubelet %s", version),
                "steps/kubernetes/switch-programs.sh",
                json_pack("{s:o, s:s}", "programs", json_from_strlist(binaries_of(ctx)), "version",
                          version));
    struct service_state kubelet = kubelet_service(ctx);
    kubelet.restart = true;
    plan_service(plan, kubelet);
    plan_wait_for_node(plan, str_format("the node to be Ready with %s", version), runs_version,
                       version);
    return 0;
}

const struct step step_upgrade_kubernetes = {
    .name = "upgrade-kubernetes",
    .if_adopted = on_any_host,
    .decide = decide_kubernetes,
    .needs = STEPS(&step_upgrade_begin),
    .objects = LIST_OF(KUBEADM_CONFIG_MAP),
    .reads_open_nodes = goes_first,
};
