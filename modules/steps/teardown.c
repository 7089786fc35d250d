/* Taking a host out of Kubernetes. Each subject's own file undoes its settings. */
#include "steps/steps.h"

static bool is_stamped(const struct scene *scene)
{
    return facts_has_path(scene->facts, HOST_RECORD) || facts_has_path(scene->facts, ADOPTED_MARK);
}

static bool when_resetting(const struct scene *scene)
{
    return facts_adopted(scene->facts) ? scene->purpose == TO_SHRINK : is_stamped(scene);
}

/* A kubelet that ran on would register its node again. All else is its owner's to remove. */
static void stop_adopted_kubelet(struct plan *plan)
{
    plan_script(plan, "stop and disable the kubelet", "steps/stop-kubelet.sh", NULL);
    plan_note(
        plan,
        "gkube did not join this host, and so does not reset it: `kubeadm reset` on it "
        "stops its last containers; to bring it back, run `systemctl enable --now kubelet` on it "
        "and `gkube add-node`");
}

struct action *plan_reset(struct plan *plan, const char *runtime)
{
    const char *socket = cri_socket(runtime, facts_program(plan->scene->facts, "kubeadm"));
    struct action *action =
        plan_script(plan, "stop the kubelet and its pods, and remove Kubernetes' data",
                    "steps/reset.sh", json_pack("{s:s}", "socket", socket));
    action->hint = "mend what the output names, and run the command again";
    const struct node_facts *node = &plan->scene->node;
    for (size_t i = 0; i < node->pod_count; i++)
        if (node->pods[i].is_workload)
            action_ends_pod(action, &node->pods[i]);
    return action;
}

static int decide_reset(const struct scene *scene, struct plan *plan, struct error *err)
{
    if (facts_adopted(scene->facts)) {
        stop_adopted_kubelet(plan);
        return 0;
    }
    /* The master, whose record says what the cluster runs, may be gone. */
    json_t *record = json_parse(facts_text(scene->facts, HOST_RECORD), HOST_RECORD, err);
    if (!record)
        return -1;
    plan_reset(plan, json_text(record, "runtime"));
    plan_file(plan, (struct file_change){.path = KUBELET_UNIT});
    return 0;
}

void plan_gentle_restart(struct plan *plan, const char *service, bool stops_containers)
{
    const struct facts *facts = plan->scene->facts;
    if (!plan->count || !facts_service(facts, service).active)
        return;
    bool keeps_pods = facts_adopted(facts) && plan->scene->purpose == TO_DESTROY;
    if (stops_containers && (facts->workloads.count || keeps_pods))
        plan_note(plan, "%s keeps gkube's settings until it is restarted, which would stop %s",
                  service, keeps_pods ? "the node's pods" : strlist_summary(facts->workloads, 3));
    else
        plan_service(plan, (struct service_state){.name = service, .restart = true});
}

void plan_life_without_toolkit(struct plan *plan)
{
    /* These are the runtimes that plan_gentle_restart() has left as they ran. */
    const struct facts *facts = plan->scene->facts;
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

static int decide_forget(const struct scene *scene, struct plan *plan, struct error *err)
{
    (void)scene, (void)err;
    plan_script(plan, "remove the cluster's stamp", "steps/forget.sh", NULL);
    return 0;
}

const struct step step_reset = {
    .name = "reset",
    .applies = when_resetting,
    .decide = decide_reset,
    .needs = LIST_OF("drain", "leave-etcd", "undo-kubelet"),
    .files = LIST_OF(KUBELET_UNIT),
};

const struct step step_forget = {
    .name = "forget",
    .applies = is_stamped,
    .decide = decide_forget,
    .needs =
        LIST_OF("withdraw", "undo-node", "delete-node", "undo-system", "undo-firewall",
                "undo-selinux", "undo-containerd", "undo-docker", "undo-toolkit", "undo-sharing",
                "undo-isolation", "undo-api-server", "undo-gpushare", "undo-api-proxy",
                "undo-limits", "undo-inotify", "undo-snapshots", "release-holds"),
};
