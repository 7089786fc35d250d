/*
 * Moves a running cluster to another endpoint, as when one master becomes three: the API servers'
 * certificates, what joining nodes are told, each kubelet, and last of all kube-proxy.
 */
#include "base/crypto.h"
#include "format/template.h"
#include "inventory/url.h"
#include "kube/kubeconfig.h"
#include "steps/kubeadm.h"

#define API_CERTIFICATE "/etc/kubernetes/pki/apiserver.crt"
#define KUBE_PROXY "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy"
#define RESTART_MARK "gkube/restart"
#define NODES_WITHOUT_PROXY "/api/v1/nodes?limit=5&labelSelector=%21" API_PROXY_LABEL

static const char *wanted_server(const struct scene *scene)
{
    return str_format("https://%s", target_endpoint(scene->target));
}

/* NULL if the kubeconfig names that server already, or none. */
static const char *with_server(const char *kubeconfig, const char *server)
{
    const char *old = kubeconfig ? kubeconfig_server(kubeconfig) : NULL;
    const char *at = old && !str_equal(old, server) ? strstr(kubeconfig, old) : NULL;
    return at ? str_format("%.*s%s%s", (int)(at - kubeconfig), kubeconfig, server, at + strlen(old))
              : NULL;
}

static bool where_balanced(const struct scene *scene)
{
    return scene->host->is_master && scene->target->endpoint;
}

static int decide_api_certificate(const struct scene *scene, struct plan *plan, struct error *err)
{
    (void)err;
    const char *name = place_host(scene->target->endpoint);
    const char *certificate = facts_text(scene->facts, API_CERTIFICATE);
    struct strlist names = certificate_names(str_or(certificate, ""));
    if (!is_whole_master(scene->facts) || strlist_has(names, name))
        return 0;
    /* Nodes that have not moved yet still use the old names. */
    json_t *documents = kubeadm_init_documents(scene, kubeadm_values(scene));
    json_array_extend(json_at(json_array_get(documents, 1), "apiServer.certSANs"),
                      json_from_strlist(names));
    plan_script(plan, str_format("put %s in the API server's certificate", name),
                "steps/api-certificate.sh",
                json_pack("{s:s}", "config", kubeadm_config(documents)));
    return 0;
}

/* A master may go on using its own API server, as kubeadm has its kubelet do. */
static void plan_kubeconfig(struct plan *plan, const char *path, const char *pending)
{
    const struct scene *scene = plan->scene;
    const char *old = facts_text(scene->facts, path), *server = wanted_server(scene);
    const char *text = with_server(old, server);
    if (!text || (scene->host->is_master &&
                  !with_server(old, str_format("https://%s:%d", scene->address, API_PORT))))
        return;
    const char *answers =
        template_script("steps/api-answers.sh", json_pack("{s:s}", "server", server));
    plan_file(plan, (struct file_change){path, text, .validate = answers, .pending = pending})
        ->hint = str_format("this host must reach the API at %s before it is moved there", server);
}

static bool in_own_clusters(const struct scene *scene)
{
    return !scene->target->adopted;
}

static int decide_endpoint(const struct scene *scene, struct plan *plan, struct error *err)
{
    (void)err;
    plan_kubeconfig(plan, ADMIN_CONF, NULL);
    size_t before = plan->count;
    plan_kubeconfig(plan, KUBELET_CONF, "kubelet");
    if (plan->count > before)
        plan_service(plan, kubelet_service(scene));
    return 0;
}

static bool on_own_master(const struct scene *scene)
{
    return on_the_master(scene) && in_own_clusters(scene);
}

/* A patch for the kubeconfig in a ConfigMap, or NULL if it needs none. */
static json_t *server_patch(const struct scene *scene, const char *path, const char *key)
{
    json_t *data = json_at(json_object_get(scene->objects, path), "data");
    const char *text = with_server(json_member(data, key), wanted_server(scene));
    return text ? json_pack("{s:{s:s}}", "data", key, text) : NULL;
}

static int decide_cluster_endpoint(const struct scene *scene, struct plan *plan, struct error *err)
{
    const char *endpoint = target_endpoint(scene->target);
    json_t *config = cluster_configuration(scene, err);
    if (!config)
        return -1;
    if (json_object_size(config) &&
        !str_equal(json_text(config, "controlPlaneEndpoint"), endpoint)) {
        json_put(config, "controlPlaneEndpoint", endpoint);
        plan_cluster_configuration(plan, str_format("give kubeadm the endpoint %s", endpoint),
                                   config);
    }
    json_t *patch = server_patch(scene, CLUSTER_INFO, "kubeconfig");
    if (patch)
        plan_patch(plan, str_format("send new nodes to %s", endpoint), CLUSTER_INFO, patch);
    return 0;
}

static struct strlist nodes_without_proxy(const struct scene *scene)
{
    struct strlist names = {0};
    JSON_EACH(node, json_at(json_object_get(scene->objects, NODES_WITHOUT_PROXY), "items"))
        strlist_add(&names, json_text(node, "metadata.name"));
    return names;
}

/* All nodes share kube-proxy's setting, so it moves only when each of them can follow. */
static int decide_kube_proxy(const struct scene *scene, struct plan *plan, struct error *err)
{
    (void)err;
    const char *endpoint = target_endpoint(scene->target);
    json_t *map = json_object_get(scene->objects, KUBE_PROXY_CONFIG);
    json_t *patch = server_patch(scene, KUBE_PROXY_CONFIG, KUBE_PROXY_KUBECONFIG);
    struct strlist behind = nodes_without_proxy(scene);
    if (patch && target_uses_api_proxy(scene->target) && behind.count && !scene->ahead) {
        plan_note(plan, "kube-proxy depends on one master until `gkube up` has also reached %s",
                  strlist_summary(behind, 4));
        return 0;
    }
    if (patch) {
        json_object_update(patch, annotation_patch(RESTART_MARK, "pending"));
        plan_patch(plan, str_format("send kube-proxy to %s", endpoint), KUBE_PROXY_CONFIG, patch);
    }
    if (!patch && !api_annotation(map, RESTART_MARK))
        return 0;
    plan_patch(
        plan, "restart kube-proxy, node by node", KUBE_PROXY,
        json_pack("{s:{s:o}}", "spec", "template", annotation_patch("gkube/endpoint", endpoint)));
    plan_patch(plan, "note that kube-proxy was restarted", KUBE_PROXY_CONFIG,
               annotation_patch(RESTART_MARK, NULL));
    return 0;
}

const struct step step_api_certificate = {
    .name = "api-certificate",
    .applies = where_balanced,
    .decide = decide_api_certificate,
    .needs = LIST_OF("control-plane"),
    .files = LIST_OF(API_CERTIFICATE),
};

const struct step step_cluster_endpoint = {
    .name = "cluster-endpoint",
    .applies = on_own_master,
    .decide = decide_cluster_endpoint,
    .needs = LIST_OF("api-certificate"),
    .objects = LIST_OF(KUBEADM_CONFIG_MAP, CLUSTER_INFO),
};

const struct step step_endpoint = {
    .name = "endpoint",
    .applies = in_own_clusters,
    .decide = decide_endpoint,
    .needs = LIST_OF("api-proxy", "kubelet-settings"),
    .needs_master = LIST_OF("cluster-endpoint"),
    .files = LIST_OF(KUBELET_CONF, ADMIN_CONF),
    .reads_node = true,
};

const struct step step_kube_proxy_endpoint = {
    .name = "kube-proxy-endpoint",
    .applies = on_own_master,
    .decide = decide_kube_proxy,
    .needs = LIST_OF("node"),
    .follows = "node",
    .objects = LIST_OF(KUBE_PROXY_CONFIG, NODES_WITHOUT_PROXY),
};
