/* Whether a node is Ready, and its pods can resolve names. */
#include "base/defaults.h"
#include "components/component.h"
#include "components/gpu/dra/dra.h"
#include "components/gpu/plugin/plugin.h"
#include "components/kubernetes/kubelet/kubelet.h"
#include "components/kubernetes/node/node.h"
#include "components/network/network.h"

static bool flannel_is_up(const json_t *node)
{
    return json_find(json_at(node, "status.conditions"), "reason", "FlannelIsUp");
}

static bool is_ready_with_flannel(const json_t *node, const void *boot_id)
{
    return node_is_ready_since_boot(node, boot_id) && flannel_is_up(node);
}

/* A new node is Ready a moment before Flannel can give out addresses. The kubelet would try the
 * pods that it got in between again only after 10 to 15 s; their replacements start at once. */
static void plan_second_start(const struct step_context *ctx, struct plan *plan)
{
    const char *waiting =
        str_format("&fieldSelector=status.phase=Pending,spec.nodeName=%s", node_name(ctx->host));
    if (on_the_master(ctx))
        plan_delete(plan, "replace CoreDNS's pods if they started before the pod network",
                    str_format("%s%s", DNS_PODS, waiting));
    if (has_gpus(ctx))
        plan_delete(plan, "replace the device plugin's pod if it started before the pod network",
                    str_format("/api/v1/namespaces/kube-system/pods?labelSelector=%s%s",
                               ctx->host->uses_dra ? "name=" DRA_DRIVER : PLUGIN_PODS, waiting));
}

static int decide_ready(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    if (check_network_is_named(ctx, err))
        return -1;
    if (node_is_ready_since_boot(ctx->node.node, ctx->facts->boot_id))
        return 0;
    if (require_network(ctx, err))
        return -1;
    if (!facts_joined(ctx->facts) && !ctx->ahead) {
        error_set(err, ERROR_CHECK, "the host has not joined the cluster");
        return fail_hint(err, "run `gkube up`");
    }
    bool has_flannel = str_equal(network_kind(ctx), NETWORK_FLANNEL);
    struct action *wait = plan_wait_for_node(
        plan, "the node to be Ready",
        has_flannel ? is_ready_with_flannel : node_is_ready_since_boot, ctx->facts->boot_id);
    wait->pod_selector = has_flannel ? "app=flannel"
                         : network_is_chart(network_kind(ctx))
                             ? "k8s-app%20in%20(calico-node,cilium)"
                             : NULL;
    /* Their images are larger, and Calico's operator must start first. */
    if (network_is_chart(network_kind(ctx)))
        wait->timeout = MINUTES(15);
    wait->hint = "`journalctl -u kubelet` on the host has more";
    if (has_flannel && !ctx->verify_again && !flannel_is_up(ctx->node.node))
        plan_second_start(ctx, plan);
    return 0;
}

const struct step step_ready = {
    .name = "ready",
    .if_adopted = on_any_host,
    .decide = decide_ready,
    .needs = STEPS(&step_node, &step_kubelet_settings),
    .needs_master = STEPS(&step_network, &step_network_chart),
    .objects = LIST_OF(NETWORK_RECORD),
    .reads_node = true,
    .is_check = true,
};

static int decide_dns(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    const char *domain = str_or(json_text(ctx->cluster->kubernetes.kubelet, "clusterDomain"),
                                ctx->target->adopted ? ctx->target->adopted->dns_domain : NULL);
    const char *name = str_format("kubernetes.default.svc.%s", str_or(domain, "cluster.local"));
    const char *script =
        template_script("steps/kubernetes/dns-test.sh", json_pack("{s:s}", "name", name));
    struct test test = {
        .name = "dns",
        .key = DNS_VERIFIED,
        .summary = "look up a service's name from a pod",
        .image = DNS_TEST_IMAGE,
        .command = json_pack("[s, s, s]", "sh", "-c", script),
        .expected = str_format("Name:\t%s", name),
        .hint = str_format("check that CoreDNS runs (`kubectl -n kube-system get pods`), that the "
                           "host has a name server and a route to the services' subnet, and that "
                           "no firewall drops UDP port %s between the nodes",
                           str_equal(network_kind(ctx), NETWORK_CALICO) ? "4789" : "8472"),
    };
    return plan_test_once(plan, test, json_array(), err);
}

const struct step step_dns = {
    .name = "dns",
    .if_adopted = on_any_host,
    .decide = decide_dns,
    .needs = STEPS(&step_ready),
    .objects = LIST_OF(NETWORK_RECORD),
    .reads_node = true,
    .is_check = true,
};
