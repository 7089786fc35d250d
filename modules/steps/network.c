/* The pod network: Flannel, the user's own manifest, or none. */
#include "base/crypto.h"
#include "base/defaults.h"
#include "engine/inputs.h"
#include "format/template.h"
#include "inventory/mirrors.h"
#include "steps/steps.h"

#define RBAC "/apis/rbac.authorization.k8s.io/v1"

static void plan_flannel(const struct scene *scene, struct plan *plan)
{
    json_t *network =
        json_pack("{s:s, s:{s:s}}", "Network", scene->target->pod_cidr, "Backend", "Type", "vxlan");
    json_t *values = json_pack("{s:s, s:s, s:s}", "net_conf", json_pretty(network), "image",
                               mirror_image(scene->cluster, FLANNEL_IMAGE), "cni_image",
                               mirror_image(scene->cluster, FLANNEL_CNI_IMAGE));
    plan_objects(plan, template_objects("manifests/flannel.yaml", values));
}

static int plan_manifest(const struct scene *scene, struct plan *plan, struct error *err)
{
    const char *source = network_source(scene->cluster);
    json_t *documents = manifest_objects(scene->target->inputs.network, source, err);
    if (!documents)
        return -1;
    if (!json_array_size(documents)) {
        error_set(err, ERROR_INVALID_FILE, "%s holds no Kubernetes object", source);
        return fail_hint(err, "use `network: none` to install the pod network yourself");
    }
    JSON_EACH(object, documents)
        plan_apply(plan, object);
    return 0;
}

static const char *manifest_hash(const struct scene *scene)
{
    const char *text = scene->target->inputs.network;
    return text ? str_or(scene->cluster->kubernetes.network_sha256, sha256_hex(text)) : NULL;
}

static json_t *manifest_to_compare(const struct scene *scene)
{
    const char *hash = manifest_hash(scene);
    if (!hash ||
        !str_equal(hash, json_text(json_object_get(scene->objects, NETWORK_RECORD), "data.sha256")))
        return NULL;
    return manifest_objects(scene->target->inputs.network, "", &(struct error){0});
}

/* A network's own controllers edit its objects, and undoing that could cut every pod off. So an
 * object is applied again only if it is missing, or the manifest's text has changed. */
static int decide_network(const struct scene *scene, struct plan *plan, struct error *err)
{
    json_t *recorded = json_at(json_object_get(scene->objects, NETWORK_RECORD), "data");
    const char *kind = network_kind(scene), *installed = json_text(recorded, "kind");
    if (installed && !str_equal(installed, kind) && !str_equal(installed, NETWORK_NONE) &&
        !str_equal(kind, NETWORK_NONE)) {
        error_set(err, ERROR_UNSUPPORTED,
                  "the cluster's pod network came from %s, and changing it would cut every pod off",
                  str_equal(installed, NETWORK_FLANNEL) ? "gkube's Flannel" : "a manifest");
        return fail_hint(
            err, "leave `kubernetes.network` out, or set it to none and move the pods by hand");
    }

    const char *applied = json_text(recorded, "sha256");
    const struct inputs *inputs = &scene->target->inputs;
    /* Until the API is back, nobody knows what the cluster runs. */
    if (inputs->network && !scene->api_answers && facts_in_cluster(scene->facts))
        return plan_defer(plan, "apply the pod network if its manifest has changed");
    if (network_check(scene->cluster, inputs, applied, err))
        return -1;
    const char *hash = str_or(manifest_hash(scene), applied);
    if (str_equal(kind, NETWORK_FLANNEL))
        plan_flannel(scene, plan);
    else if (!str_equal(hash, applied) && plan_manifest(scene, plan, err))
        return -1;
    JSON_EACH(entry, scene->drift)
        if (json_at(entry, "missing"))
            plan_apply(plan, json_at(entry, "object"));

    plan_objects(plan, json_pack("[{s:s, s:s, s:{s:s, s:s}, s:{s:s, s:s, s:s*}}]", "apiVersion",
                                 "v1", "kind", "ConfigMap", "metadata", "namespace", "kube-system",
                                 "name", "gkube-network", "data", "format",
                                 str_format("%d", RECORD_FORMAT), "kind", kind, "sha256",
                                 str_equal(kind, NETWORK_MANIFEST) ? hash : NULL));
    return 0;
}

const struct step step_network = {
    .name = "network",
    .applies = on_the_master,
    .decide = decide_network,
    .needs = LIST_OF("cluster"),
    .compares = manifest_to_compare,
    .objects = LIST_OF(NETWORK_RECORD, "/api/v1/namespaces/kube-flannel",
                       "/api/v1/namespaces/kube-flannel/serviceaccounts/flannel",
                       RBAC "/clusterroles/flannel", RBAC "/clusterrolebindings/flannel",
                       "/api/v1/namespaces/kube-flannel/configmaps/kube-flannel-cfg",
                       "/apis/apps/v1/namespaces/kube-flannel/daemonsets/kube-flannel-ds"),
};
