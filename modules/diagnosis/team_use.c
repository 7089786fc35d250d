#include "diagnosis/team_use.h"

#include "components/teams/teams.h"
#include "http/http.h"

#define WORKLOADS KUEUE_API "/workloads"
#define REFUSED_PODS "/api/v1/events?fieldSelector=reason=FailedCreate"
#define REFUSED_CLAIMS "/api/v1/events?fieldSelector=reason=FailedResourceClaimCreation"

static double in_gpus(const json_t *weights, const char *resource, long amount)
{
    const json_t *entry = json_object_get(weights, resource);
    long weight = json_long(entry, "weight"), per_gpu = json_long(entry, "per_gpu");
    /* Three thirds are one GPU, although three weights of 333 are not. */
    return per_gpu && weight == WHOLE_GPU / per_gpu ? (double)amount / (double)per_gpu
                                                    : (double)amount * (double)weight / WHOLE_GPU;
}

static double spec_gpus(const json_t *spec, const json_t *weights)
{
    const json_t *limits = pod_gpu_limits(spec);
    struct strlist names = json_keys(limits);
    double gpus = 0;
    STRLIST_EACH(name, names)
        gpus += in_gpus(weights, name, amount_of(limits, name));
    return gpus;
}

static json_t *gpus_number(double gpus)
{
    long hundredths = (long)(gpus * 100 + 0.5);
    return hundredths % 100 ? json_real((double)hundredths / 100) : json_integer(hundredths / 100);
}

static double number_at(const json_t *object, const char *key)
{
    return json_number_value(json_at(object, key));
}

/* What a claim will ask for is not in the pod, so 0 is reported as unknown. */
static json_t *entry_of(const char *kind, const char *name, double gpus, const char *reason)
{
    return json_pack("{s:s, s:s, s:o?, s:s}", "kind", str_or(kind, ""), "name", str_or(name, ""),
                     "gpus", gpus > 0 ? gpus_number(gpus) : NULL, "reason",
                     str_or(reason, "not scheduled yet"));
}

static const json_t *condition_of(const json_t *object, const char *type)
{
    return json_find(json_at(object, "status.conditions"), "type", type);
}

static bool is_true(const json_t *condition)
{
    return str_equal(json_text(condition, "status"), "True");
}

/* Kueue's own words are about flavors and cohorts, which no inventory has. */
static const char *plain_reason(const char *message, double gpus, const json_t *team)
{
    double most = number_at(team, "share") + number_at(team, "borrow");
    if (str_contains(message, "maximum capacity"))
        return gpus > most
                   ? str_format("it can never start, since the team can have at most %g", most)
                   : "it can never start, since the teams' shares add up to less";
    if (str_contains(message, "Pending the preemption"))
        return "jobs that borrowed the team's GPUs are being stopped";
    if (str_contains(message, "to fit "))
        return str_format("the nodes have no room for all its pods. %s",
                          str_or(strstr(message, "Total nodes"), "They are in use."));
    if (!str_contains(message, "insufficient unused quota"))
        return str_or(message, "Kueue has not looked at it yet");
    if (number_at(team, "used") + gpus > most)
        return str_format("the team uses %g of the %g that it can have", number_at(team, "used"),
                          most);
    return "it needs more than the team's share has left, and the other teams use theirs";
}

json_t *workload_waiting(const json_t *workload, const json_t *weights, const json_t *team)
{
    const json_t *reserved = condition_of(workload, "QuotaReserved");
    if (is_true(reserved) || is_true(condition_of(workload, "Finished")))
        return NULL;
    double gpus = 0;
    JSON_EACH(set, json_at(workload, "spec.podSets"))
        gpus += (double)json_long(set, "count") * spec_gpus(json_at(set, "template.spec"), weights);
    JSON_EACH(set, gpus > 0 ? NULL : json_at(workload, "status.resourceRequests"))
        gpus += (double)quantity_of(json_at(set, "resources"), GPU_RESOURCE);
    const json_t *owner = json_array_get(json_at(workload, "metadata.ownerReferences"), 0);
    const char *reason = plain_reason(json_text(reserved, "message"), gpus, team);
    if (is_true(condition_of(workload, "Preempted")) &&
        str_contains(json_text(reserved, "message"), "insufficient unused quota"))
        reason = "it was stopped because the owner needed the GPUs that it had borrowed";
    return entry_of(str_or(json_text(owner, "kind"), "Workload"),
                    str_or(json_text(owner, "name"), json_text(workload, "metadata.name")), gpus,
                    reason);
}

/* An event outlasts its cause. */
static long missing_pods(const json_t *object)
{
    const char *kind = json_text(object, "kind");
    if (str_equal(kind, "Pod"))
        return !json_at(object, "spec.nodeName") &&
               !json_at(object, "status.resourceClaimStatuses");
    if (!str_equal(kind, "Job"))
        return json_long(object, "spec.replicas") - json_long(object, "status.replicas");
    if (is_true(condition_of(object, "Failed")) || is_true(condition_of(object, "Complete")) ||
        json_is_true(json_at(object, "spec.suspend")))
        return 0;
    long wanted = json_long(object, "spec.parallelism");
    if (json_at(object, "spec.completions"))
        wanted = MIN(wanted,
                     json_long(object, "spec.completions") - json_long(object, "status.succeeded"));
    return wanted - json_long(object, "status.active");
}

json_t *refused_waiting(const json_t *object, const json_t *event, const json_t *weights)
{
    long missing = missing_pods(object);
    if (missing <= 0 ||
        !str_equal(json_text(object, "metadata.uid"), json_text(event, "involvedObject.uid")))
        return NULL;
    const char *message = str_or(json_text(event, "message"), ""),
               *cause = strstr(message, "forbidden: ");
    return entry_of(json_text(object, "kind"), json_text(object, "metadata.name"),
                    (double)missing * spec_gpus(json_at(object, "spec.template.spec"), weights),
                    str_contains(message, "exceeded quota: gkube-share")
                        ? "it does not fit into what is left of the team's share"
                    : cause ? cause + strlen("forbidden: ")
                            : message);
}

static const char *subject_path(const json_t *event)
{
    const json_t *subject = json_at(event, "involvedObject");
    const char *kind = json_text(subject, "kind");
    const char *group = str_equal(kind, "Pod")   ? "api"
                        : str_equal(kind, "Job") ? "apis/batch"
                        : str_equal(kind, "ReplicaSet") || str_equal(kind, "StatefulSet")
                            ? "apis/apps"
                            : NULL;
    return group ? str_format("/%s/v1/namespaces/%s/%ss/%s", group,
                              str_or(json_text(event, "metadata.namespace"), ""), str_lower(kind),
                              http_escape(str_or(json_text(subject, "name"), "")))
                 : NULL;
}

static json_t *team_of(const json_t *teams, const json_t *object, const char *key)
{
    return json_find(teams, "name", str_or(json_text(object, key), ""));
}

static void add_waiting(json_t *team, json_t *entry)
{
    if (entry)
        json_push(json_at(team, "waiting"), entry);
}

static int add_refused(struct kube *kube, const json_t *teams, const json_t *lists,
                       const json_t *weights, struct error *err)
{
    json_t *newest = json_object();
    for (const char *const *list = LIST_OF(REFUSED_PODS, REFUSED_CLAIMS); *list; list++)
        JSON_EACH(event, json_at(json_object_get(lists, *list), "items")) {
            const char *path =
                team_of(teams, event, "metadata.namespace") ? subject_path(event) : NULL;
            if (path &&
                strcmp(str_or(json_text(event, "lastTimestamp"), ""),
                       str_or(json_text(json_object_get(newest, path), "lastTimestamp"), "")) >= 0)
                json_set_member(newest, path, event);
        }
    struct strlist paths = json_keys(newest);
    json_t *objects = api_objects_read(kube, paths, err);
    STRLIST_EACH(path, paths) {
        const json_t *event = json_object_get(newest, path);
        add_waiting(team_of(teams, event, "metadata.namespace"),
                    refused_waiting(json_object_get(objects, path), event, weights));
    }
    return objects ? 0 : -1;
}

static json_t *team_row(const struct team *team, const json_t *report, const json_t *weights)
{
    double used = 0;
    JSON_EACH(sum, json_at(report, "namespaces"))
        if (str_equal(json_text(sum, "namespace"), team->name))
            used += in_gpus(weights, json_text(sum, "resource"), json_long(sum, "allocated"));
    json_t *row = json_pack("{s:s, s:I, s:I, s:o, s:o, s:[]}", "name", team->name, "share",
                            (json_int_t)team->gpus, "borrow", (json_int_t)team->borrow, "used",
                            gpus_number(used), "borrowed",
                            gpus_number(MAX(used - (double)team->gpus, 0)), "waiting");
    /* One that Kueue holds back is reported by its Workload. */
    JSON_EACH(pod, json_at(report, "pending"))
        if (str_equal(json_text(pod, "namespace"), team->name) &&
            !str_contains(json_text(pod, "reason"), "scheduling gates"))
            add_waiting(row, entry_of("Pod", json_text(pod, "name"),
                                      in_gpus(weights, json_text(pod, "resource"),
                                              json_long(pod, "requested")),
                                      json_text(pod, "reason")));
    return row;
}

struct listing {
    json_t *teams, *weights;
};

static void visit_workload(const json_t *workload, void *context)
{
    const struct listing *listing = context;
    json_t *team = team_of(listing->teams, workload, "metadata.namespace");
    if (team)
        add_waiting(team, workload_waiting(workload, listing->weights, team));
}

json_t *team_use_read(struct kube *kube, const struct cluster *cluster, const json_t *report,
                      struct error *err)
{
    json_t *teams = json_array();
    if (!cluster->team_count)
        return teams;
    json_t *lists = api_objects_read(
        kube, list_of(LIST_OF(GPU_NODES, TEAM_QUEUES, REFUSED_PODS, REFUSED_CLAIMS)), err);
    if (!lists)
        return NULL;
    json_t *weights = gpu_weights(cluster, json_at(json_object_get(lists, GPU_NODES), "items"));
    for (size_t i = 0; i < cluster->team_count; i++)
        json_push(teams, team_row(&cluster->teams[i], report, weights));
    if (json_object_get(lists, TEAM_QUEUES) &&
        kube_list(kube, WORKLOADS, visit_workload, &(struct listing){teams, weights}, err))
        return NULL;
    return add_refused(kube, teams, lists, weights, err) ? NULL : teams;
}
