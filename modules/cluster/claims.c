#include "cluster/claims.h"

#include "cluster/gpu_resources.h"

bool node_uses_dra(const json_t *node)
{
    return str_equal(node_label(node, PLUGIN_GATE), GATE_DRA);
}

const char *node_slices_path(const char *name)
{
    return str_format(GPU_SLICES ",spec.nodeName=%s", name);
}

/* While a pool is being replaced, slices of its last generation are listed too. */
json_t *slices_gpus(const json_t *slices)
{
    json_t *nodes = json_object(), *generations = json_object();
    JSON_EACH(slice, json_at(slices, "items")) {
        const char *node = json_text(slice, "spec.nodeName");
        long generation = json_long(slice, "spec.pool.generation");
        if (!node || generation < amount_of(generations, node))
            continue;
        if (generation > amount_of(generations, node) || !json_object_get(nodes, node))
            json_set_member(nodes, node, json_object());
        json_set_member(generations, node, json_integer(generation));
        JSON_EACH(device, json_at(slice, "spec.devices"))
            if (str_equal(json_text(device, "attributes.type.string"), "gpu"))
                json_set_member(json_object_get(nodes, node), json_text(device, "name"),
                                json_at(device, "attributes.uuid.string"));
    }
    return nodes;
}

void node_count_slices(json_t *node, const json_t *gpus)
{
    if (json_object_size(gpus))
        json_set_member(json_object_at(node, "status.allocatable"), GPU_RESOURCE,
                        json_string(str_format("%zu", json_object_size(gpus))));
}

static const char *claim_path(const char *namespace, const char *name)
{
    return name
               ? str_format(DRA_API "/namespaces/%s/resourceclaims/%s", str_or(namespace, ""), name)
               : NULL;
}

struct strlist pod_claim_paths(const json_t *pod)
{
    const char *namespace = json_text(pod, "metadata.namespace");
    struct strlist paths = {0};
    for (const char *const *list = LIST_OF("spec.resourceClaims", "status.resourceClaimStatuses");
         *list; list++)
        JSON_EACH(entry, json_at(pod, *list))
            strlist_add_once(&paths, claim_path(namespace, json_text(entry, "resourceClaimName")));
    strlist_add_once(
        &paths, claim_path(namespace,
                           json_text(pod, "status.extendedResourceClaimStatus.resourceClaimName")));
    return paths;
}

json_t *claims_by_path(const json_t *list)
{
    json_t *claims = json_object();
    JSON_EACH(claim, json_at(list, "items"))
        json_set_member(
            claims,
            claim_path(json_text(claim, "metadata.namespace"), json_text(claim, "metadata.name")),
            claim);
    return claims;
}

/* Access for monitoring takes no GPU from anyone. */
void claim_add_gpus(const json_t *claim, const json_t *gpus, struct strlist *uuids)
{
    JSON_EACH(result, json_at(claim, "status.allocation.devices.results")) {
        const char *device = str_or(json_text(result, "device"), "");
        if (str_equal(json_text(result, "driver"), DRA_CLASS) &&
            !json_is_true(json_at(result, "adminAccess")))
            strlist_add_once(uuids, str_or(json_member(gpus, device), device));
    }
}

long claim_asks_for(const json_t *claim)
{
    long count = 0;
    JSON_EACH(request, json_at(claim, "spec.devices.requests")) {
        const json_t *first = json_at(request, "exactly")
                                  ? json_at(request, "exactly")
                                  : json_array_get(json_at(request, "firstAvailable"), 0);
        if (str_equal(json_text(first, "deviceClassName"), DRA_CLASS))
            count += MAX(1, MIN(json_long(first, "count"), MOST_UNITS));
    }
    return count;
}

/* Pods can share a claim. Its GPUs then count for the first. */
static void add_claims(struct node_facts *facts, const json_t *gpus, const json_t *claims)
{
    struct strlist counted = {0};
    node_count_slices(facts->node, gpus);
    for (struct pod *pod = facts->pods; pod < facts->pods + facts->pod_count; pod++) {
        size_t before = counted.count;
        STRLIST_EACH(path, pod->claims)
            claim_add_gpus(json_object_get(claims, path), gpus, &pod->claimed_gpus);
        STRLIST_EACH(uuid, pod->claimed_gpus)
            strlist_add_once(&counted, uuid);
        if (counted.count == before)
            continue;
        pod->gpus = (long)(counted.count - before);
        pod->gpu_limits = json_pack("{s:I}", GPU_RESOURCE, (json_int_t)pod->gpus);
    }
}

int node_facts_read_claims(struct kube *kube, struct node_facts *facts, struct error *err)
{
    if (!node_uses_dra(facts->node))
        return 0;
    const char *name = json_text(facts->node, "metadata.name"), *slices = node_slices_path(name);
    struct strlist paths = list_of(LIST_OF(slices));
    for (size_t i = 0; i < facts->pod_count; i++)
        STRLIST_EACH(path, facts->pods[i].claims)
            strlist_add_once(&paths, path);
    json_t *objects = api_objects_read(kube, paths, err);
    if (objects)
        add_claims(facts, json_object_get(slices_gpus(json_object_get(objects, slices)), name),
                   objects);
    return objects ? 0 : -1;
}

int node_facts_list_claims(struct kube *kube, struct node_facts *facts, size_t count,
                           struct error *err)
{
    json_t *gpus = NULL, *claims = NULL;
    for (struct node_facts *node = facts; node < facts + count; node++) {
        if (!node_uses_dra(node->node))
            continue;
        if (!gpus && claims_read_all(kube, &gpus, &claims, err))
            return -1;
        add_claims(node, json_object_get(gpus, json_text(node->node, "metadata.name")), claims);
    }
    return 0;
}

int claims_read_all(struct kube *kube, json_t **gpus, json_t **claims, struct error *err)
{
    json_t *objects = api_objects_read(kube, list_of(LIST_OF(GPU_SLICES, ALL_CLAIMS)), err);
    *gpus = slices_gpus(json_object_get(objects, GPU_SLICES));
    *claims = claims_by_path(json_object_get(objects, ALL_CLAIMS));
    return objects ? 0 : -1;
}
