#include "cluster/admission.h"

#include <math.h>

#include "cluster/gpu_resources.h"
#include "cluster/placement.h"
#include "format/yaml.h"
#include "host/kubelet_facts.h"

static const char *const resource_names[] = {
    [RESOURCE_CPU] = "cpu",
    [RESOURCE_MEMORY] = "memory",
    [RESOURCE_STORAGE] = "ephemeral-storage",
    [RESOURCE_PODS] = "pods",
};

enum {
    SYSTEM_CRITICAL_PRIORITY = 2000000000,
    DEFAULT_MAX_PODS = 110
};

/* With another value the kubelet places or confines running pods anew. */
static const char *const policies[] = {
    "cpuManagerPolicy",
    "cpuManagerPolicyOptions",
    "memoryManagerPolicy",
    "reservedMemory",
    "topologyManagerPolicy",
    "topologyManagerPolicyOptions",
    "topologyManagerScope",
    "cgroupDriver",
    "cgroupRoot",
    "cgroupsPerQOS",
    "localStorageCapacityIsolation",
    "featureGates.CPUManager",
    "featureGates.DevicePlugins",
    "featureGates.DynamicResourceAllocation",
    "featureGates.InPlacePodVerticalScaling",
    "featureGates.PodLevelResources",
    "featureGates.SidecarContainers",
    "featureGates.SupplementalGroupsPolicy",
    "featureGates.UserNamespacesSupport",
};

/* A Kubernetes quantity, such as 500m, 1.5Gi or 1e9; or a percentage of `whole`. */
static double amount(const json_t *value, double whole)
{
    static const struct {
        const char *suffix;
        double factor;
    } units[] = {{"n", 1e-9},    {"u", 1e-6},    {"m", 1e-3},    {"k", 1e3},     {"M", 1e6},
                 {"G", 1e9},     {"T", 1e12},    {"P", 1e15},    {"E", 1e18},    {"Ki", 0x1p10},
                 {"Mi", 0x1p20}, {"Gi", 0x1p30}, {"Ti", 0x1p40}, {"Pi", 0x1p50}, {"Ei", 0x1p60}};
    if (!json_is_string(value))
        return json_number_value(value);
    char *suffix;
    double number = strtod(json_string_value(value), &suffix);
    for (size_t i = 0; i < LENGTH(units); i++)
        if (str_equal(suffix, units[i].suffix))
            return number * units[i].factor;
    return str_equal(suffix, "%") ? number * whole / 100 : number;
}

static double amount_in(const json_t *object, const char *path, enum resource resource)
{
    return amount(json_object_get(json_at(object, path), resource_names[resource]), 0);
}

/* Init containers run one after another, except for sidecars. */
static double pod_request(const json_t *spec, enum resource resource)
{
    double running = 0, peak = amount_in(spec, "resources.requests", resource);
    JSON_EACH(container, json_at(spec, "initContainers")) {
        double own = amount_in(container, "resources.requests", resource);
        peak = MAX(peak, running + own);
        running += str_equal(json_text(container, "restartPolicy"), "Always") ? own : 0;
    }
    JSON_EACH(container, json_at(spec, "containers"))
        running += amount_in(container, "resources.requests", resource);
    return MAX(peak, running) + amount_in(spec, "overhead", resource);
}

static bool any_awaits_gpus(const json_t *containers, const json_t *statuses)
{
    JSON_EACH(container, containers)
        if (pod_gpu_limits(json_pack("{s:[O]}", "containers", container)) &&
            !json_at(json_find(statuses, "name", json_text(container, "name")), "state.running"))
            return true;
    return false;
}

void admission_describe_pod(struct pod *pod, const json_t *object)
{
    const json_t *spec = json_at(object, "spec"), *status = json_at(object, "status");
    for (enum resource resource = 0; resource < RESOURCE_PODS; resource++)
        pod->requests[resource] = pod_request(spec, resource);
    pod->requests[RESOURCE_PODS] = 1;
    pod->created = str_copy(json_text(object, "metadata.creationTimestamp"));
    pod->is_critical = json_long(spec, "priority") >= SYSTEM_CRITICAL_PRIORITY;
    if (!pod->is_workload)
        return;

    pod->has_sysctls = json_array_size(json_at(spec, "securityContext.sysctls"));
    pod->awaits_gpus =
        pod->gpu_limits && !pod->claims.count &&
        (any_awaits_gpus(json_at(spec, "initContainers"),
                         json_at(status, "initContainerStatuses")) ||
         any_awaits_gpus(json_at(spec, "containers"), json_at(status, "containerStatuses")));
    pod->placement = json_object();
    for (const char *const *path = LIST_OF("nodeSelector", REQUIRED_AFFINITY); *path; path++)
        if (json_at(spec, *path))
            json_set(pod->placement, *path, json_deep_copy(json_at(spec, *path)));
    /* Every pod has two for the node's conditions, and a cluster has many pods. */
    JSON_EACH(toleration, json_at(spec, "tolerations"))
        if (!str_starts(json_text(toleration, "key"), "node.kubernetes.io/"))
            json_append_under(pod->placement, "tolerations", json_deep_copy(toleration));
}

struct restart {
    const struct step_context *ctx;
    const json_t *node, *before, *after; /* the last two are KubeletConfigurations */
};

/* "0-3,8" has five. */
static double count_cpus(const char *list)
{
    struct strlist ranges = str_split(list, ',');
    long count = 0;
    STRLIST_EACH(range, ranges) {
        const char *dash = strchr(range, '-');
        count += dash ? strtol(dash + 1, NULL, 10) - strtol(range, NULL, 10) + 1 : 1;
    }
    return (double)count;
}

static double hard_threshold(const json_t *config, const char *signal, const char *fallback,
                             double capacity)
{
    const json_t *all = json_at(config, "evictionHard"), *own = json_object_get(all, signal);
    bool has_defaults = !all || json_is_true(json_at(config, "mergeDefaultEvictionSettings"));
    double threshold = amount(!own && has_defaults ? json_string(fallback) : own, capacity);
    /* 100% turns a signal off. */
    return str_equal(json_string_value(own), "100%") ? 0 : threshold;
}

static double allocatable_under(const json_t *config, const json_t *node, enum resource resource)
{
    double capacity = amount_in(node, "status.capacity", resource);
    double left = capacity - amount_in(config, "kubeReserved", resource) -
                  amount_in(config, "systemReserved", resource);
    const char *cpus = json_text(config, "reservedSystemCPUs");
    double pods = (double)json_long(config, "maxPods"),
           by_cores = (double)json_long(config, "podsPerCore") *
                      amount_in(node, "status.capacity", RESOURCE_CPU);
    switch (resource) {
    case RESOURCE_CPU:
        return str_empty(cpus) ? left : capacity - count_cpus(cpus);
    case RESOURCE_MEMORY:
        return left - hard_threshold(config, "memory.available", "100Mi", capacity);
    case RESOURCE_STORAGE:
        return left - hard_threshold(config, "nodefs.available", "10%", capacity);
    default:
        return MIN(pods > 0 ? pods : DEFAULT_MAX_PODS, by_cores > 0 ? by_cores : HUGE_VAL);
    }
}

/* The file does not show flags or huge pages, and the Node does not show an earlier edit of the
 * file. */
static double allocatable(const struct restart *restart, enum resource resource)
{
    if (!json_object_get(json_at(restart->node, "status.capacity"), resource_names[resource]))
        return HUGE_VAL;
    double now = amount_in(restart->node, "status.allocatable", resource);
    double before = allocatable_under(restart->before, restart->node, resource),
           after = allocatable_under(restart->after, restart->node, resource);
    bool flag_decides = resource == RESOURCE_PODS &&
                        flag_value(kubelet_facts(restart->ctx->facts).arguments, "--max-pods");
    return flag_decides ? now : MIN(after, now + after - before);
}

/* kubeadm writes some defaults out, and an inventory may too. */
static bool is_unset(const json_t *value)
{
    return !value || json_is_null(value) || (json_is_object(value) && !json_object_size(value)) ||
           (json_is_array(value) && !json_array_size(value)) ||
           (json_is_string(value) && strlist_has(list_of(LIST_OF("", "none", "None", "container")),
                                                 json_string_value(value)));
}

static bool changes(const struct restart *restart, const char *path)
{
    const json_t *before = json_at(restart->before, path), *after = json_at(restart->after, path);
    return !json_equal(before, after) && !(is_unset(before) && is_unset(after));
}

/* Memory's hard threshold is part of what is allocatable. Of the others nothing is measured. */
static bool evicts_sooner(const struct restart *restart, const char *key)
{
    static const struct {
        const char *signal, *threshold;
    } defaults[] = {{"nodefs.available", "10%"},
                    {"nodefs.inodesFree", "5%"},
                    {"imagefs.available", "15%"},
                    {"imagefs.inodesFree", "5%"}};
    bool is_hard = str_equal(key, "evictionHard");
    double disk = amount_in(restart->node, "status.capacity", RESOURCE_STORAGE);
    struct strlist signals = json_keys(json_at(restart->after, key));
    STRLIST_EACH(signal, signals) {
        const char *fallback = "0";
        for (size_t i = 0; i < LENGTH(defaults); i++)
            fallback = str_equal(signal, defaults[i].signal) ? defaults[i].threshold : fallback;
        double before = is_hard
                            ? hard_threshold(restart->before, signal, fallback, disk)
                            : amount(json_object_get(json_at(restart->before, key), signal), disk);
        double after = is_hard
                           ? hard_threshold(restart->after, signal, fallback, disk)
                           : amount(json_object_get(json_at(restart->after, key), signal), disk);
        if (after > before && !(is_hard && str_equal(signal, "memory.available")))
            return true;
    }
    return false;
}

static bool leaves_too_little_memory(const struct restart *restart)
{
    double left = allocatable(restart, RESOURCE_MEMORY);
    long used = 0;
    str_to_long(strlist_join(facts_found(restart->ctx->facts, "memory-used"), ""), &used);
    return allocatable_under(restart->after, restart->node, RESOURCE_MEMORY) <
               allocatable_under(restart->before, restart->node, RESOURCE_MEMORY) &&
           left < (double)used * 1024;
}

/* A reason that holds for any pod, or NULL. */
static const char *risk_to_all(const struct restart *restart)
{
    for (size_t i = 0; i < LENGTH(policies); i++)
        if (changes(restart, policies[i]))
            return str_format("%s changes", policies[i]);
    if (str_equal(json_text(restart->after, "cpuManagerPolicy"), "static") &&
        allocatable_under(restart->after, restart->node, RESOURCE_CPU) !=
            allocatable_under(restart->before, restart->node, RESOURCE_CPU))
        return "the reserved CPUs change";
    for (const char *const *key = LIST_OF("evictionHard", "evictionSoft"); *key; key++)
        if (evicts_sooner(restart, *key))
            return str_format("%s gets stricter", *key);
    return leaves_too_little_memory(restart) ? "less memory is allocatable than is in use" : NULL;
}

static const char *rejection_reason(const struct restart *restart, const struct pod *pod,
                                    double *left, long *gpus_left)
{
    if (pod->placement && !pod_matches_node(pod->placement, restart->node))
        return "the node's labels no longer match it";
    if (pod->has_sysctls && changes(restart, "allowedUnsafeSysctls"))
        return "allowedUnsafeSysctls changes";
    /* The device plugin registers again only after the kubelet has admitted its pods. */
    if (pod->awaits_gpus)
        return "its GPU container is not running";
    if (pod->gpus > *gpus_left)
        return "the node has lost a GPU";
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
        if (pod->requests[resource] > 0 && pod->requests[resource] > left[resource] + 1e-6)
            return resource == RESOURCE_PODS
                       ? "the node allows fewer pods"
                       : str_format("too little %s is allocatable", resource_names[resource]);
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
        left[resource] -= pod->requests[resource];
    *gpus_left -= pod->gpus;
    return NULL;
}

/* The oldest pod is admitted first, and a critical one makes room for itself. */
static int by_admission(const void *a, const void *b)
{
    const struct pod *first = *(const struct pod *const *)a,
                     *second = *(const struct pod *const *)b;
    if (first->is_critical != second->is_critical)
        return first->is_critical ? -1 : 1;
    return strcmp(str_or(first->created, ""), str_or(second->created, ""));
}

static struct rejections reject_pods(const struct restart *restart)
{
    struct rejections rejections = {0};
    const struct node_facts *facts = &restart->ctx->node;
    const struct pod **pods = NEW_ARRAY(const struct pod *, facts->pod_count);
    for (size_t i = 0; i < facts->pod_count; i++)
        pods[i] = &facts->pods[i];
    qsort((void *)pods, facts->pod_count, sizeof(const struct pod *), by_admission);

    double left[RESOURCE_COUNT];
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
        left[resource] = allocatable(restart, resource);
    /* With none allocatable the plugin is down, and the kubelet goes by its checkpoint. */
    long advertised = node_allocatable_gpus(restart->node),
         gpus_left = advertised ? advertised : MOST_UNITS;
    const char *risk = risk_to_all(restart);
    for (size_t i = 0; i < facts->pod_count; i++) {
        const char *certain = rejection_reason(restart, pods[i], left, &gpus_left);
        if (!pods[i]->is_workload || pods[i]->is_ending || !(certain || risk))
            continue;
        APPEND(rejections.items, rejections.count) =
            (struct rejection){pods[i], str_or(certain, risk), certain};
    }
    return rejections;
}

static json_t *config_of(const char *text)
{
    return yaml_read_map(str_or(text, ""), "", &(struct error){0});
}

struct rejections admission_predict(const struct step_context *ctx, const char *before,
                                    const char *after)
{
    if (!ctx->node.node)
        return (struct rejections){0};
    return reject_pods(&(struct restart){ctx, ctx->node.node, config_of(before), config_of(after)});
}
