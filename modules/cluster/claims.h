/* GPUs under Dynamic Resource Allocation: the ResourceSlices that offer them, and pods' claims. */
#pragma once

#include "cluster/node_facts.h"

/* The name of NVIDIA's driver, and of its DeviceClass. */
#define DRA_CLASS "gpu.nvidia.com"
#define DRA_API "/apis/resource.k8s.io/v1"
#define GPU_SLICES DRA_API "/resourceslices?fieldSelector=spec.driver=" DRA_CLASS
#define ALL_CLAIMS DRA_API "/resourceclaims"

bool node_uses_dra(const json_t *node);
const char *node_slices_path(const char *name);
/* From a list of ResourceSlices, which may be NULL: each node's GPUs, as UUIDs by device name. */
json_t *slices_gpus(const json_t *slices);
/* Gives a Node that was read the GPUs of its slices as allocatable, as a device plugin would. */
void node_count_slices(json_t *node, const json_t *gpus);

/* The paths of its claims, also of the one that the scheduler made for its limits. */
struct strlist pod_claim_paths(const json_t *pod);
/* From a list of ResourceClaims, which may be NULL. */
json_t *claims_by_path(const json_t *list);
/* Adds the UUIDs of the GPUs that a claim was given, among those of its node. While the driver is
 * away they are unknown, and the devices' names stand in. */
void claim_add_gpus(const json_t *claim, const json_t *gpus, struct strlist *uuids);
long claim_asks_for(const json_t *claim); /* GPUs */

/* As slices_gpus() and claims_by_path(), for the whole cluster. */
int claims_read_all(struct kube *kube, json_t **gpus, json_t **claims, struct error *err);
/* For nodes that use DRA, these complete what the Node and its pods say. */
int node_facts_read_claims(struct kube *kube, struct node_facts *facts, struct error *err);
int node_facts_list_claims(struct kube *kube, struct node_facts *facts, size_t count,
                           struct error *err);
