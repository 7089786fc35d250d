#include "cluster/node_facts.h"

#include "base/version.h"
#include "cluster/admission.h"
#include "cluster/claims.h"
#include "cluster/gpu_resources.h"

/* A claim does not say what kind of device it is for. */
bool pod_holds_devices(const struct pod *pod)
{
    return pod->gpu_limits || pod->has_claims;
}

/* A bare pod with a GPU is someone's job whatever its restartPolicy: they delete it when done. */
bool pod_is_job(const struct pod *pod)
{
    return pod->is_workload && !pod->stays &&
           (pod->runs_to_completion || (pod_holds_devices(pod) && !pod->has_controller));
}

const char *pod_name(const struct pod *pod)
{
    return str_format("%s/%s", pod->namespace, pod->name);
}

long node_gpus_in_use(const struct node_facts *facts)
{
    long used = 0;
    for (size_t i = 0; i < facts->pod_count; i++)
        used += facts->pods[i].gpus;
    return used;
}

/* NVIDIA's feature discovery and MPS daemon run the same image, but never talk to the kubelet. */
json_t *plugin_container(const json_t *spec)
{
    const char *volume = NULL;
    JSON_EACH(candidate, json_at(spec, "volumes"))
        if (str_contains(json_text(candidate, "hostPath.path"), "/device-plugins"))
            volume = json_text(candidate, "name");

    JSON_EACH(container, json_at(spec, "containers")) {
        const char *image = json_text(container, "image");
        if (volume && str_contains(image, "/k8s-device-plugin") && !str_contains(image, "rocm/") &&
            json_find(json_at(container, "volumeMounts"), "name", volume))
            return json_deep_copy(json_pack("{s:s, s:o*, s:o*}", "image", image, "args",
                                            json_at(container, "args"), "env",
                                            json_at(container, "env")));
    }
    return NULL;
}

const char *plugin_version(const json_t *container)
{
    const char *image = json_text(container, "image");
    return image ? version_find(strchr(strrchr(image, '/'), ':')) : NULL;
}

void node_facts_add_pod(struct node_facts *facts, const json_t *object)
{
    struct pod pod = {
        .namespace = str_copy(json_text(object, "metadata.namespace")),
        .name = str_copy(json_text(object, "metadata.name")),
        .uid = str_copy(json_text(object, "metadata.uid")),
        .gpu_limits = pod_gpu_limits(json_at(object, "spec")),
        .plugin = plugin_container(json_at(object, "spec")),
        .is_ending = json_at(object, "metadata.deletionTimestamp") != NULL,
        .has_claims = json_array_size(json_at(object, "spec.resourceClaims")) > 0,
        .claims = pod_claim_paths(object),
    };
    pod.gpus = MAX(amount_of(pod.gpu_limits, GPU_RESOURCE),
                   amount_of(pod.gpu_limits, ALPHA_GPU_RESOURCE)) +
               amount_of(pod.gpu_limits, SHARED_GPU_RESOURCE);
    const char *controller = NULL;
    JSON_EACH(owner, json_at(object, "metadata.ownerReferences"))
        if (json_is_true(json_at(owner, "controller")))
            controller = json_text(owner, "kind");
    pod.has_controller = controller != NULL;
    const char *policy = json_text(object, "spec.restartPolicy");
    pod.runs_to_completion = str_equal(policy, "Never") || str_equal(policy, "OnFailure") ||
                             str_equal(controller, "Job");
    pod.stays = str_equal(controller, "DaemonSet") || str_equal(controller, "Node");

    json_t *labels = json_at(object, "metadata.labels");
    bool is_system = str_equal(pod.namespace, "kube-system");
    if (is_system && str_equal(json_member(labels, "k8s-app"), "kube-dns"))
        pod.dns_placement = json_pack(
            "{s:o*, s:o*}", "tolerations", json_deep_copy(json_at(object, "spec.tolerations")),
            "nodeSelector", json_deep_copy(json_at(object, "spec.nodeSelector")));
    bool is_ours = pod.dns_placement || (is_system && json_member(labels, TEST_LABEL)) ||
                   (str_equal(pod.namespace, ADDON_NAMESPACE) && json_member(labels, SYSTEM_LABEL));
    pod.is_workload = !is_ours && (!pod.stays || pod_holds_devices(&pod));
    admission_describe_pod(&pod, object);

    /* Memory-backed volumes, which training jobs mount on /dev/shm, hold nothing that lasts. */
    JSON_EACH(volume, json_at(object, "spec.volumes"))
        pod.has_local_data |= json_at(volume, "emptyDir") &&
                              !str_equal(json_text(volume, "emptyDir.medium"), "Memory");
    pod.loses_data = !is_ours && !pod.stays && (!controller || pod.has_local_data);

    APPEND(facts->pods, facts->pod_count) = pod;
}

static void visit_own_pod(const json_t *pod, void *facts)
{
    node_facts_add_pod(facts, pod);
}

int node_facts_read(struct kube *kube, const char *name, struct node_facts *facts,
                    struct error *err)
{
    *facts = (struct node_facts){0};
    if (kube_get(kube, node_path(name), &facts->node, err))
        return -1;
    const char *path = str_format(UNFINISHED_PODS ",spec.nodeName=%s", name);
    return kube_list(kube, path, visit_own_pod, facts, err)
               ? -1
               : node_facts_read_claims(kube, facts, err);
}

struct listing {
    json_t *index_by_name;
    struct node_facts *facts;
    json_t *unlisted_nodes;
};

static struct node_facts *listed(const struct listing *listing, const char *name)
{
    json_t *index = name ? json_object_get(listing->index_by_name, name) : NULL;
    return index ? &listing->facts[json_integer_value(index)] : NULL;
}

static void visit_node(const json_t *node, void *listing)
{
    struct node_facts *facts = listed(listing, json_text(node, "metadata.name"));
    /* The largest parts of a Node, which no step reads. */
    json_object_del(json_at(node, "metadata"), "managedFields");
    json_object_del(json_at(node, "status"), "images");
    if (facts)
        facts->node = json_deep_copy(node);
    else
        json_push(((struct listing *)listing)->unlisted_nodes, json_deep_copy(node));
}

static void visit_pod(const json_t *pod, void *listing)
{
    struct node_facts *facts = listed(listing, json_text(pod, "spec.nodeName"));
    if (facts)
        node_facts_add_pod(facts, pod);
}

static struct listing listing_of(struct strlist names, struct node_facts *facts,
                                 json_t *unlisted_nodes)
{
    struct listing listing = {json_object(), facts, unlisted_nodes};
    for (size_t i = 0; i < names.count; i++)
        json_set_member(listing.index_by_name, names.items[i], json_integer((json_int_t)i));
    return listing;
}

int node_facts_list_nodes(struct kube *kube, struct strlist names, struct node_facts *facts,
                          json_t *unlisted_nodes, struct error *err)
{
    struct listing listing = listing_of(names, facts, unlisted_nodes);
    return kube_list(kube, "/api/v1/nodes", visit_node, &listing, err);
}

int node_facts_list_pods(struct kube *kube, struct strlist names, struct node_facts *facts,
                         struct error *err)
{
    struct listing listing = listing_of(names, facts, NULL);
    return kube_list(kube, UNFINISHED_PODS, visit_pod, &listing, err);
}

json_t *api_objects_read(struct kube *kube, struct strlist paths, struct error *err)
{
    json_t *objects = json_object(), **found = NEW_ARRAY(json_t *, paths.count);
    if (kube_get_all(kube, paths, found, err))
        return NULL;
    for (size_t i = 0; i < paths.count; i++)
        if (found[i])
            json_set_member(objects, paths.items[i], found[i]);
    return objects;
}
