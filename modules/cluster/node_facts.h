/* What the Kubernetes API says, cut down to what steps decide on. */
#pragma once

#include "cluster/node.h"
#include "kube/client.h"

#define TEST_LABEL "gkube/test"
#define ADDON_NAMESPACE "gkube-addons"
/* On an add-on's pod that holds nobody's work, so that stopping it needs no consent. */
#define SYSTEM_LABEL "gkube/system"
#define UNFINISHED_PODS "/api/v1/pods?fieldSelector=status.phase!=Succeeded,status.phase!=Failed"

/* What a kubelet counts when it admits a pod. */
enum resource {
    RESOURCE_CPU,
    RESOURCE_MEMORY,
    RESOURCE_STORAGE,
    RESOURCE_PODS,
    RESOURCE_COUNT
};

struct pod {
    const char *namespace, *name, *uid;
    json_t *plugin;        /* if it is NVIDIA's device plugin: see plugin_container() */
    json_t *dns_placement; /* if it is CoreDNS's: its tolerations and nodeSelector */
    bool has_controller, has_local_data, is_ending;
    bool runs_to_completion;
    long gpus;
    json_t *gpu_limits; /* shares of GPUs too: see pod_gpu_limits() */
    bool stays;         /* a drain leaves it: a DaemonSet's pod or a static one */
    bool is_workload;   /* a user's pod, so stopping it needs consent */
    bool loses_data;    /* when evicted: no controller brings it back, or it has local storage */
    bool has_claims;    /* on devices, through Dynamic Resource Allocation */
    struct strlist claims, claimed_gpus; /* paths and UUIDs: see claims.h */

    /* See admission.h. */
    const char *created;
    double requests[RESOURCE_COUNT];
    json_t *placement; /* a workload's nodeSelector, affinity and tolerations */
    bool is_critical, has_sysctls;
    bool awaits_gpus; /* a container that asks for one does not run */
};

bool pod_holds_devices(const struct pod *pod);
/* Whether --wait-for-jobs waits for it. */
bool pod_is_job(const struct pod *pod);
const char *pod_name(const struct pod *pod); /* NAMESPACE/NAME */

struct node_facts {
    json_t *node; /* NULL while the API does not know it. See also node_count_slices(). */
    struct pod *pods;
    size_t pod_count; /* of those that have not finished */
};

long node_gpus_in_use(const struct node_facts *facts);
void node_facts_add_pod(struct node_facts *facts, const json_t *object);
int node_facts_read(struct kube *kube, const char *name, struct node_facts *facts,
                    struct error *err);
/* For any number of nodes: `facts` has an element for each of `names`, and other Nodes go to
 * `unlisted_nodes`. */
int node_facts_list_nodes(struct kube *kube, struct strlist names, struct node_facts *facts,
                          json_t *unlisted_nodes, struct error *err);
int node_facts_list_pods(struct kube *kube, struct strlist names, struct node_facts *facts,
                         struct error *err);

/* The image, args and env of the device plugin in a pod's spec; NULL for any other pod. */
json_t *plugin_container(const json_t *spec);
const char *plugin_version(const json_t *container); /* NULL if its tag does not say */

/* Reads the objects at `paths` into a map from path to object; those not found are left out. */
json_t *api_objects_read(struct kube *kube, struct strlist paths, struct error *err);
