/* Who holds which GPU, in every mode of sharing. The report is what `gpus --json` prints. */
#pragma once

#include "cluster/gpu_resources.h"
#include "engine/step.h"

/* It has hosts read what gpu_use_locate() needs. */
extern const struct step step_gpu_use;

struct gpu_use {
    json_t *nodes;           /* by name */
    json_t *pending;         /* what pods without a node ask for */
    json_t *counts;          /* by name: how many GPUs a Node's labels say that it has */
    json_t *limits;          /* by name: `gpu.count`, where the caller sets it */
    json_t *slices, *claims; /* as claims_read_all() gives them; or NULL */
    json_t *claimed;         /* by a pod's uid, the UUIDs that its claims have */
    json_t *taken;           /* "NODE UUID" of those, as a set */
};

struct gpu_use gpu_use_new(void);
/* These keep only copies. Nodes come before their pods. */
void gpu_use_add_node(struct gpu_use *use, const json_t *object);
void gpu_use_add_pod(struct gpu_use *use, const json_t *pod);
/* Both of those, from the API: for all nodes, or for one by name. Claims must be read first. */
int gpu_use_read(struct kube *kube, const char *node, struct gpu_use *use, struct error *err);
/* Counts `amount` of a pod's claim on a node's resource against one GPU, if there is such a GPU. */
void gpu_use_place(json_t *resource, json_t *claim, long index, long amount);
/* With NVIDIA's plugin, only the host's kubelet knows which GPUs a pod got. */
void gpu_use_locate(struct gpu_use *use, const char *node, const struct facts *facts);

/* `nodes`, `pending`, and the sums `totals`, `totals_by_sharing` and `namespaces`. */
json_t *gpu_use_report(const struct gpu_use *use);

/* A device's `state`. */
#define DEVICE_PRESENT "present"
#define DEVICE_MISSING "missing"
#define DEVICE_EXCLUDED "excluded"
#define DEVICE_UNKNOWN "unknown"

/* A node's `devices`. Missing ones make up the `labelled` number, but no more than `most` in all.
 */
json_t *gpu_devices(const struct facts *facts, long labelled, size_t most);
/* The one that is present with this index, or NULL. */
json_t *gpu_device(const json_t *node, long index);
/* Adds to the node's pods what they do with their GPUs. */
void gpu_activity_describe(json_t *node, const struct facts *facts);
