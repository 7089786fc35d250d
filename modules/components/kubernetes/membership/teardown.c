/* Removing Kubernetes from a host. Each component undoes its own settings. */
#include "components/component.h"
#include "components/kubernetes/kubelet/kubelet.h"
#include "components/kubernetes/membership/membership.h"
#include "components/runtime/runtime.h"

static bool has_cluster_record(const struct step_context *ctx)
{
    return facts_has_path(ctx->facts, HOST_RECORD) || facts_has_path(ctx->facts, ADOPTED_MARK);
}

static bool when_resetting(const struct step_context *ctx)
{
    return facts_adopted(ctx->facts) ? ctx->purpose == TO_SHRINK : has_cluster_record(ctx);
}

/* A kubelet left running would register its node again. All else is its owner's to remove. */
static void stop_adopted_kubelet(struct plan *plan)
{
    plan_script(plan, "stop and disable the kubelet", "steps/kubernetes/stop-kubelet.sh", NULL);
    plan_note(
        plan,
        "gkube did not join this host, and so does not reset it: `kubeadm reset` on it "
        "stops its last containers; to bring it back, run `systemctl enable --now kubelet` on it "
        "and `gkube add-node`");
}

struct action *plan_reset(struct plan *plan, const char *runtime)
{
    const char *socket = cri_socket(runtime, facts_program(plan->ctx->facts, "kubeadm"));
    struct action *action =
        plan_script(plan, "stop the kubelet and its pods, and remove Kubernetes' data",
                    "steps/kubernetes/reset.sh", json_pack("{s:s}", "socket", socket));
    action->hint = "fix the error above, and run the command again";
    const struct node_facts *node = &plan->ctx->node;
    for (size_t i = 0; i < node->pod_count; i++)
        if (node->pods[i].is_workload)
            action_ends_pod(action, &node->pods[i]);
    return action;
}

static int decide_reset(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    if (facts_adopted(ctx->facts)) {
        stop_adopted_kubelet(plan);
        return 0;
    }
    /* The master, whose record says what the cluster runs, may be gone. */
    json_t *record = json_parse(facts_text(ctx->facts, HOST_RECORD), HOST_RECORD, err);
    if (!record)
        return -1;
    plan_reset(plan, json_text(record, "runtime"));
    plan_file(plan, (struct file_change){.path = KUBELET_UNIT});
    return 0;
}

void plan_restart_if_harmless(struct plan *plan, const char *service, bool stops_containers)
{
    const struct facts *facts = plan->ctx->facts;
    if (!plan->count || !facts_service(facts, service).active)
        return;
    bool keeps_pods = facts_adopted(facts) && plan->ctx->purpose == TO_DESTROY;
    if (stops_containers && (facts->workloads.count || keeps_pods))
        plan_note(plan, "%s keeps gkube's settings until it is restarted, which would stop %s",
                  service, keeps_pods ? "the node's pods" : strlist_summary(facts->workloads, 3));
    else
        plan_service(plan, (struct service_state){.name = service, .restart = true});
}

void plan_toolkit_removal(struct plan *plan)
{
    /* These are the runtimes that plan_restart_if_harmless() has left as they ran. */
    const struct facts *facts = plan->ctx->facts;
    struct service containerd = facts_service(facts, "containerd");
    const char *stale = str_equal(facts->docker.default_runtime, "nvidia") ? "docker"
                        : containerd.active && containerd.kills_children   ? "containerd"
                                                                           : NULL;
    if (stale)
        plan_service(plan, (struct service_state){
                               .name = stale, .restart = true, .restart_effects = EFFECT_DISRUPT});
    plan_note(plan, "reboot this node soon: a DaemonSet's container that NVIDIA's runtime started "
                    "cannot be stopped without it");
}

static int decide_forget(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)ctx, (void)err;
    plan_script(plan, "remove the host's record of the cluster", "steps/kubernetes/forget.sh",
                NULL);
    return 0;
}

const struct step step_reset = {
    .name = "reset",
    .applies = when_resetting,
    .decide = decide_reset,
    .needs = STEPS(&step_drain, &step_leave_etcd, &step_undo_kubelet),
    .files = LIST_OF(KUBELET_UNIT),
};

const struct step step_forget = {
    .name = "forget",
    .applies = has_cluster_record,
    .decide = decide_forget,
    .needs_all = true,
};
