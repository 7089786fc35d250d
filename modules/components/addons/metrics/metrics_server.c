/* metrics-server, which `kubectl top` and autoscalers ask. */
#include "components/addons/metrics/metrics.h"

#include "base/defaults.h"
#include "components/kubernetes/membership/membership.h"
#include "components/kubernetes/node/node.h"

#define NAME "metrics-server"
#define API_SERVICE "/apis/apiregistration.k8s.io/v1/apiservices/v1beta1.metrics.k8s.io"
#define SECRET ADDON_OBJECT("api", "secrets", NAME)

enum {
    CERTIFICATE_DAYS = 3650
};

/* By the oldest Kubernetes that each supports. */
static const struct {
    const char *kubernetes, *tag;
} releases[] = {{"1.31", "v0.8.1"}, {"1.27", "v0.7.2"}, {"1.0", "v0.6.4"}};

static const char *image_for(const struct step_context *ctx)
{
    size_t i = 0;
    while (i + 1 < LENGTH(releases) &&
           !version_at_least(ctx->target->kubernetes_version, releases[i].kubernetes))
        i++;
    const char *own = str_format(KUBERNETES_REGISTRY "/" NAME "/" NAME ":%s", releases[i].tag);
    return mirror_image(ctx->cluster,
                        str_or(cluster_addon(ctx->cluster, METRICS_SERVER)->image, own));
}

static struct key_pair new_pair(void)
{
    return self_signed_new(NAME "." ADDON_NAMESPACE ".svc", CERTIFICATE_DAYS);
}

static bool applies(const struct step_context *ctx)
{
    return addon_applies(ctx, &component_metrics_server);
}

static json_t *availability(const json_t *service)
{
    return json_find(json_at(service, "status.conditions"), "type", "Available");
}

static bool is_available(const json_t *service, const void *unused)
{
    (void)unused;
    return str_equal(json_text(availability(service), "status"), "True");
}

static int decide(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    if (!cluster_addon(ctx->cluster, METRICS_SERVER)) {
        plan_deployments(plan, &component_metrics_server, NULL);
        return 0;
    }
    const json_t *live = context_object(ctx, API_SERVICE);
    if (live && !api_annotation(live, OWNER_MARK)) {
        error_set(err, ERROR_UNSUPPORTED,
                  "the cluster has a metrics server that gkube did not install");
        return fail_hint(err,
                         "write `" METRICS_SERVER ": false` under `addons`, or remove the other");
    }
    json_t *secret = tls_secret(ADDON_NAMESPACE, NAME, context_object(ctx, SECRET), new_pair);
    json_t *values = json_pack("{s:s, s:s, s:s}", "image", image_for(ctx), "authorities",
                               kubelet_authorities(ctx), "certificate",
                               json_member(json_at(secret, "data"), "tls.crt"));
    json_t *objects = template_objects("manifests/" NAME ".yaml", values);
    json_insert(objects, 0, secret);
    plan_deployments(plan, &component_metrics_server, objects);
    if (!plan->count && is_available(live, NULL))
        return 0;
    struct action *wait = plan_wait(plan, ACTION_WAIT, "the metrics API");
    wait->path = API_SERVICE;
    wait->done = is_available;
    wait->hint =
        "the control-plane nodes must reach the pod network; `kubectl get apiservices` says more";
    return 0;
}

static bool is_wanted(const struct step_context *ctx)
{
    return cluster_addon(ctx->cluster, METRICS_SERVER);
}

static bool has_usage(const json_t *metrics, const void *unused)
{
    (void)unused;
    return json_text(metrics, "usage.memory");
}

static int decide_test(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    if (!ctx->ahead && !addon_note(ctx, NAME))
        return fail(err, ERROR_BUSY, "not verified: `gkube up` has not installed " NAME " yet");
    plan_node_metrics(plan,
                      (struct node_metrics){
                          "gkube/metrics-verified", "`kubectl top` to show the node",
                          str_format("/apis/metrics.k8s.io/v1beta1/nodes/%s", node_name(ctx->host)),
                          "name=gkube-" NAME,
                          "its pod must reach this node's port 10250, and `gkube up` must have "
                          "given the kubelet its certificate",
                          has_usage});
    return 0;
}

static int diagnose(const struct step_context *ctx, struct error *err)
{
    const json_t *service = context_object(ctx, API_SERVICE);
    if (!on_the_master(ctx) || !is_wanted(ctx) || is_available(service, NULL))
        return 0;
    return found(err, json_text(availability(service), "message"),
                 "`gkube up` restores it, or says why it cannot",
                 "the metrics API does not answer, so `kubectl top` and autoscalers fail");
}

static const struct step step_metrics_server = {
    .name = NAME,
    .applies = applies,
    .if_adopted = on_any_host,
    .decide = decide,
    .needs = STEPS(&step_cluster, &step_kubelet_ca),
    .follows = &step_kubelet_certificate,
    .objects = LIST_OF(
        ADDON_READS, KUBELET_CA, API_SERVICE, SECRET, ADDON_OBJECT("api", "serviceaccounts", NAME),
        ADDON_OBJECT("api", "configmaps", NAME), ADDON_OBJECT("api", "services", NAME),
        ADDON_OBJECT("apis/apps", "deployments", NAME), RBAC_OBJECT("clusterroles", "gkube-" NAME),
        RBAC_OBJECT("clusterroles", "gkube-metrics-reader"),
        RBAC_OBJECT("clusterrolebindings", "gkube-" NAME),
        RBAC_OBJECT("namespaces/kube-system/rolebindings", "gkube-" NAME)),
    .addon = METRICS_SERVER,
};

static const struct step step_test = {
    .name = "top",
    .applies = is_wanted,
    .if_adopted = on_any_host,
    .decide = decide_test,
    .needs = STEPS(&step_ready, &step_kubelet_certificate),
    .needs_master = STEPS(&step_metrics_server),
    .objects = LIST_OF(CLUSTER_RECORD, KUBELET_CA),
    .addon = METRICS_SERVER,
    .reads_node = true,
    .is_check = true,
};

static const struct step step_read_service = {
    .name = NAME,
    .applies = applies,
    .if_adopted = on_any_host,
    .objects = LIST_OF(API_SERVICE),
    .addon = METRICS_SERVER,
    .is_check = true,
};

const struct component component_metrics_server = {
    .name = NAME,
    .addon = {.key = METRICS_SERVER},
    .steps = {[INSTALL] = STEPS(&step_kubelet_ca, &step_kubelet_certificate, &step_metrics_server,
                                &step_test),
              [VERIFY] = STEPS(&step_test),
              [DOCTOR] = STEPS(&step_read_kubelet_certificate, &step_read_service)},
    .checks = (const struct check[]){{"metrics", check_kubelet_certificate, .needs = PODS},
                                     {"metrics", diagnose, .needs = PODS},
                                     {0}},
};
