#include "diagnosis/gpu_use.h"

#include "base/clock.h"
#include "cluster/claims.h"
#include "http/http.h"

enum {
    MOST_GPUS = 1024,
    /* gpushare does not say its unit. No GPU has more GiB than this, or fewer MiB. */
    MOST_GIB = 1000,
};

static void add_to(json_t *object, const char *key, long amount)
{
    json_int_t before = json_integer_value(json_object_get(object, key));
    json_set_member(object, key, json_integer(before + amount));
}

static json_t *resource_of(json_t *node, const char *name)
{
    json_t *resource = json_find(json_at(node, "resources"), "name", name);
    if (!resource) {
        resource = json_pack("{s:s, s:n, s:i, s:i, s:[], s:[]}", "name", name, "unit", "allocated",
                             0, "total", 0, "gpus", "pods");
        json_push(json_at(node, "resources"), resource);
    }
    return resource;
}

static void split_memory(json_t *resource, long gpus)
{
    long each = gpus ? json_long(resource, "total") / gpus : 0;
    json_put(resource, "unit", each > MOST_GIB ? "MiB" : "GiB");
    for (long index = 0; index < MIN(gpus, MOST_GPUS); index++)
        json_push(json_at(resource, "gpus"),
                  json_pack("{s:I, s:i, s:I}", "index", (json_int_t)index, "allocated", 0, "total",
                            (json_int_t)each));
}

/* A node that others set up has no label of gkube's. */
static const char *mode_of(const json_t *labels, const json_t *resources)
{
    const char *mode = "none";
    if (quantity_of(labels, "nvidia.com/gpu.replicas") > 1)
        mode = "time-slicing";
    JSON_EACH(resource, resources) {
        const char *name = json_text(resource, "name");
        if (str_equal(name, GPUSHARE_RESOURCE))
            mode = "gpushare";
        else if (str_contains(name, "/mig-"))
            mode = "mig";
        else if (str_ends(name, ".shared"))
            mode = "time-slicing";
    }
    return str_or(json_member(labels, SHARING_MARK), mode);
}

struct gpu_use gpu_use_new(void)
{
    return (struct gpu_use){
        json_object(),         json_array(), json_object(), json_object(), .claimed = json_object(),
        .taken = json_object()};
}

/* Someone else's labels may count MIG instances, and then say nothing of the GPUs. */
static long labelled_gpus(const json_t *node)
{
    bool counts_instances = str_contains(node_label(node, "nvidia.com/gpu.product"), "-MIG-") &&
                            !node_label(node, PHYSICAL_GPUS_LABEL);
    return counts_instances ? 0 : MAX(0, MIN(node_gpu_count(node), MOST_GPUS));
}

void gpu_use_add_node(struct gpu_use *use, const json_t *object)
{
    const char *name = json_text(object, "metadata.name");
    const json_t *labels = json_at(object, "metadata.labels");
    const json_t *slices = name ? json_object_get(use->slices, name) : NULL;
    const json_t *allocatable = json_at(object, "status.allocatable");
    json_t *node = json_pack("{s:s?, s:s?, s:b, s:s?, s:n, s:[]}", "name", name, "address",
                             node_address(object), "ready", node_is_ready(object), "model",
                             node_gpu_model(object), "sharing", "resources");
    json_set(node, "cordoned", json_boolean(node_is_cordoned(object)));
    json_set(node, "quarantined", json_boolean(api_annotation(object, QUARANTINE_MARK)));
    json_set(node, "devices", json_null());
    json_put(node, "allocator", slices || node_uses_dra(object) ? ALLOCATOR_DRA : ALLOCATOR_PLUGIN);
    if (json_object_size(slices) && !quantity_of(allocatable, GPU_RESOURCE))
        add_to(resource_of(node, GPU_RESOURCE), "total", (long)json_object_size(slices));
    struct strlist names = json_keys(allocatable);
    STRLIST_EACH(resource, names)
        if (is_gpu_resource(resource) && quantity_of(allocatable, resource))
            add_to(resource_of(node, resource), "total", quantity_of(allocatable, resource));
    if (quantity_of(allocatable, GPUSHARE_RESOURCE))
        split_memory(resource_of(node, GPUSHARE_RESOURCE),
                     quantity_of(allocatable, GPUSHARE_COUNT));
    json_put(node, "sharing", mode_of(labels, json_at(node, "resources")));

    /* One whose plugin is down is worth a line. */
    if (node_has_gpus(object) && !json_array_size(json_at(node, "resources")))
        resource_of(node, GPU_RESOURCE);
    if (!name)
        return;
    json_set_member(use->nodes, name, node);
    json_set_member(use->counts, name, json_integer(labelled_gpus(object)));
}

void gpu_use_place(json_t *resource, json_t *claim, long index, long amount)
{
    JSON_EACH(gpu, json_at(resource, "gpus")) {
        if (json_long(gpu, "index") != index)
            continue;
        add_to(gpu, "allocated", amount);
        JSON_EACH(share, json_at(claim, "gpus"))
            if (json_long(share, "index") == index) {
                add_to(share, "allocated", amount);
                return;
            }
        json_push(json_at(claim, "gpus"), json_pack("{s:I, s:I}", "index", (json_int_t)index,
                                                    "allocated", (json_int_t)amount));
    }
}

/* Alibaba's own scheduler writes {CONTAINER: {GPU: AMOUNT}}, and the extender one GPU's index. */
static void place_shares(json_t *resource, json_t *claim, const json_t *pod)
{
    SCRATCH(scratch);
    const char *text = api_annotation(pod, "scheduler.framework.gpushare.allocation");
    const json_t *split = text ? json_loads(text, 0, NULL) : NULL;
    struct strlist containers = json_keys(split);
    arena_use(scratch.outer);

    long index;
    STRLIST_EACH(container, containers) {
        const json_t *amounts = json_object_get(split, container);
        struct strlist indexes = json_keys(amounts);
        STRLIST_EACH(key, indexes) {
            json_int_t amount = json_integer_value(json_object_get(amounts, key));
            if (str_to_long(key, &index) && amount > 0 && amount <= MOST_UNITS)
                gpu_use_place(resource, claim, index, (long)amount);
        }
    }
    if (!json_array_size(json_at(claim, "gpus")) &&
        str_to_long(api_annotation(pod, "ALIYUN_COM_GPU_MEM_IDX"), &index))
        gpu_use_place(resource, claim, index, json_long(claim, "allocated"));
}

static json_t *identity_of(const json_t *pod)
{
    return json_pack("{s:s?, s:s?, s:s?}", "namespace", json_text(pod, "metadata.namespace"),
                     "name", json_text(pod, "metadata.name"), "uid",
                     json_text(pod, "metadata.uid"));
}

static void add_pending(struct gpu_use *use, const json_t *pod, const char *resource, long amount)
{
    json_t *claim = identity_of(pod);
    const json_t *scheduling = json_find(json_at(pod, "status.conditions"), "type", "PodScheduled");
    json_put(claim, "resource", resource);
    add_to(claim, "requested", amount);
    json_put(claim, "reason", json_text(scheduling, "message"));
    json_push(use->pending, claim);
}

static json_t *claim_of(const json_t *pod, long amount)
{
    json_t *claim = identity_of(pod);
    const char *started = json_text(pod, "status.startTime");
    millis age = started ? clock_since(started) : NEVER;
    add_to(claim, "allocated", amount);
    json_set(claim, "gpus", json_array());
    json_set(claim, "age_seconds", age == NEVER ? json_null() : json_integer(MAX(age, 0) / 1000));
    for (const char *const *key = LIST_OF("idle", "processes", "memory_used_mib"); *key; key++)
        json_set_member(claim, *key, json_null());
    return claim;
}

/* Its limits, or what its claims have or ask for. A claim that pods share counts for the first. */
static const json_t *amounts_of(struct gpu_use *use, const json_t *pod)
{
    const char *node = json_text(pod, "spec.nodeName");
    json_t *limits = pod_gpu_limits(json_at(pod, "spec"));
    struct strlist paths = pod_claim_paths(pod), uuids = {0}, own = {0};
    long asked = 0;
    STRLIST_EACH(path, paths) {
        const json_t *claim = json_object_get(use->claims, path);
        asked += claim_asks_for(claim);
        if (node)
            claim_add_gpus(claim, json_object_get(use->slices, node), &uuids);
    }
    STRLIST_EACH(uuid, uuids) {
        const char *key = str_format("%s %s", node, uuid);
        if (!json_object_get(use->taken, key))
            strlist_add(&own, uuid);
        json_set_member(use->taken, key, json_true());
    }
    if (uuids.count)
        json_set_member(use->claimed, json_text(pod, "metadata.uid"), json_from_strlist(own));
    return uuids.count                ? json_pack("{s:I}", GPU_RESOURCE, (json_int_t)own.count)
           : limits || node || !asked ? limits
                                      : json_pack("{s:I}", GPU_RESOURCE, (json_int_t)asked);
}

void gpu_use_add_pod(struct gpu_use *use, const json_t *pod)
{
    const char *node_name = json_text(pod, "spec.nodeName");
    json_t *node = node_name ? json_object_get(use->nodes, node_name) : NULL;
    const json_t *limits = amounts_of(use, pod);
    struct strlist names = json_keys(limits);
    STRLIST_EACH(name, names) {
        long amount = amount_of(limits, name);
        if (!node_name)
            add_pending(use, pod, name, amount);
        if (!node)
            continue;
        json_t *resource = resource_of(node, name), *claim = claim_of(pod, amount);
        json_push(json_at(resource, "pods"), claim);
        add_to(resource, "allocated", amount);
        if (str_equal(name, GPUSHARE_RESOURCE))
            place_shares(resource, claim, pod);
    }
}

static void visit_node(const json_t *node, void *use)
{
    gpu_use_add_node(use, node);
}

static void visit_pod(const json_t *pod, void *use)
{
    gpu_use_add_pod(use, pod);
}

int gpu_use_read(struct kube *kube, const char *node, struct gpu_use *use, struct error *err)
{
    if (!node)
        return kube_list(kube, "/api/v1/nodes", visit_node, use, err) ||
                       kube_list(kube, UNFINISHED_PODS, visit_pod, use, err)
                   ? -1
                   : 0;

    json_t *object;
    if (kube_get(kube, node_path(http_escape(node)), &object, err))
        return -1;
    if (!json_text(object, "metadata.name")) {
        error_set(err, ERROR_USAGE, "the cluster has no node \"%s\"", node);
        return fail_hint(err, "omit the name to list all nodes");
    }
    gpu_use_add_node(use, object);
    return kube_list(kube, str_format(UNFINISHED_PODS ",spec.nodeName=%s", http_escape(node)),
                     visit_pod, use, err);
}

/* The one of `sums` that has these fields, which are all that tell sums apart. */
static json_t *sum_for(json_t *sums, json_t *fields)
{
    const char *key = json_compact(fields);
    if (!json_object_get(sums, key))
        json_set_member(sums, key, fields);
    return json_object_get(sums, key);
}

static json_t *kind_of(const json_t *resource, const char *sharing)
{
    return json_pack("{s:s, s:s?, s:s*}", "name", json_text(resource, "name"), "unit",
                     json_text(resource, "unit"), "sharing", sharing);
}

static void add_to_total(json_t *totals, const json_t *resource, const char *sharing)
{
    json_t *total = sum_for(totals, kind_of(resource, sharing));
    add_to(total, "allocated", json_long(resource, "allocated"));
    add_to(total, "total", json_long(resource, "total"));
}

static void add_to_namespaces(json_t *namespaces, const json_t *resource, const char *sharing)
{
    JSON_EACH(claim, json_at(resource, "pods")) {
        json_t *sum =
            sum_for(namespaces,
                    json_pack("{s:s?, s:s, s:s?, s:s}", "namespace", json_text(claim, "namespace"),
                              "resource", json_text(resource, "name"), "unit",
                              json_text(resource, "unit"), "sharing", sharing));
        long amount = json_long(claim, "allocated");
        add_to(sum, "pods", 1);
        add_to(sum, "allocated", amount);
        add_to(sum, "idle", json_is_true(json_at(claim, "idle")) ? amount : 0);
        add_to(sum, "unknown", json_is_null(json_at(claim, "idle")) ? amount : 0);
    }
}

static json_t *list_sums(const json_t *sums, bool sorted)
{
    json_t *list = json_array();
    struct strlist keys = json_keys(sums);
    if (sorted)
        strlist_sort(keys);
    STRLIST_EACH(key, keys)
        json_push(list, json_object_get(sums, key));
    return list;
}

json_t *gpu_use_report(const struct gpu_use *use)
{
    json_t *nodes = json_array(), *totals = json_object(), *by_sharing = json_object(),
           *namespaces = json_object();
    struct strlist names = json_keys(use->nodes);
    STRLIST_EACH(name, names) {
        json_t *node = json_object_get(use->nodes, name), *resources = json_at(node, "resources");
        if (json_array_size(resources))
            json_push(nodes, node);
        JSON_EACH(resource, resources) {
            add_to_total(totals, resource, NULL);
            add_to_total(by_sharing, resource, json_text(node, "sharing"));
            add_to_namespaces(namespaces, resource, json_text(node, "sharing"));
        }
    }
    return json_pack("{s:o, s:o, s:o, s:o, s:o}", "nodes", nodes, "pending", use->pending, "totals",
                     list_sums(totals, false), "totals_by_sharing", list_sums(by_sharing, false),
                     "namespaces", list_sums(namespaces, true));
}
