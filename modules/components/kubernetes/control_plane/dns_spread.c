/* CoreDNS starts while the first master is the only node, and would go down with it. */
#include "cluster/pod_state.h"
#include "components/component.h"
#include "components/kubernetes/control_plane/control_plane.h"
#include "components/kubernetes/node/node.h"
#include "components/network/network.h"

#define DNS_DEPLOYMENT "/apis/apps/v1/namespaces/kube-system/deployments/coredns"

static bool lists_several_masters(const struct cluster *cluster)
{
    return cluster_master_count(cluster) > 1;
}

static bool where_it_can_spread(const struct step_context *ctx)
{
    return on_the_master(ctx) && lists_several_masters(ctx->cluster);
}

static bool is_rolled_out(const json_t *deployment, const void *unused)
{
    (void)unused;
    return json_long(deployment, "status.readyReplicas") >= json_long(deployment, "spec.replicas");
}

/* kubeadm's own anti-affinity sends the pod that replaces it to another node. */
static int decide_dns_spread(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    const char *node = NULL, *name = NULL;
    size_t count = 0;
    JSON_EACH(pod, json_at(context_object(ctx, DNS_PODS), "items")) {
        if (json_at(pod, "metadata.deletionTimestamp"))
            continue;
        if (count++ && !str_equal(json_text(pod, "spec.nodeName"), node))
            return 0;
        node = json_text(pod, "spec.nodeName");
        name = json_text(pod, "metadata.name");
    }
    if (count < 2 || !node)
        return 0;
    plan_delete(plan, str_format("move one of CoreDNS's pods off %s", node),
                pod_path_of("kube-system", name));
    struct action *wait = plan_wait(plan, ACTION_WAIT, "CoreDNS");
    wait->path = DNS_DEPLOYMENT;
    wait->done = is_rolled_out;
    return 0;
}

const struct step step_dns_spread = {
    .name = "dns-spread",
    .applies = where_it_can_spread,
    .decide = decide_dns_spread,
    .needs = STEPS(&step_uncordon),
    .needs_masters = STEPS(&step_uncordon),
    .objects = LIST_OF(DNS_PODS),
    .has_objects_in = lists_several_masters,
};
