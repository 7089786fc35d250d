/* What a Node says, and the patches that change one. */
#pragma once

#include "base/json.h"
#include "inventory/cluster.h"

#define GPU_RESOURCE "nvidia.com/gpu"
/* Time slices, with `gpu.rename`. */
#define SHARED_GPU_RESOURCE GPU_RESOURCE ".shared"
/* What kubelets with the Accelerators gate advertise instead. */
#define ALPHA_GPU_RESOURCE "alpha.kubernetes.io/nvidia-gpu"
/* On a Node whose name is not its host's: the host's name in the inventory. */
#define HOST_ANNOTATION "gkube/host"
/* On a Node that gkube has cordoned, with one of the reasons below. */
#define CORDON_MARK "gkube/cordoned"
/* Beside it during a maintenance window: who opened that, and what for. */
#define CORDON_OWNER "gkube/cordoned-by"
#define CORDONED_TO_DRAIN "true"
#define CORDONED_FOR_MAINTENANCE "maintenance"
#define CORDONED_UNTIL_VERIFIED "unverified"
/* On a Node that `gkube drain` has cordoned: JSON with `user`, `time` and `reason`. */
#define DRAIN_RECORD "gkube/drained"
/* On a Node that is cordoned for a GPU's fault, which this describes. It has no CORDON_MARK then,
 * so only the commands that verify it for that purpose uncordon it. */
#define QUARANTINE_MARK "gkube/quarantined"
/* A GPU node registers with this taint, which keeps pods off until gkube has cordoned it. */
#define UNVERIFIED_TAINT "gkube/unverified"
/* gkube's NVIDIA plugin does not run on a node that has this label. */
#define PLUGIN_GATE "gkube/plugin"
/* Its value where the DRA driver runs instead. */
#define GATE_DRA "dra"
#define ISOLATION_VERIFIED "gkube/isolation-proof"
#define DNS_VERIFIED "gkube/dns-proof"
#define CUDA_VERIFIED "gkube/cuda-proof"
#define REMOVED_KEY "removed.%s"

/* A host's Node has the host's name, unless it had another before gkube came. */
const char *node_name(const struct host *host);
const char *node_path(const char *name);
bool node_is_registered(const json_t *node, const void *unused); /* a kube_condition */
json_t *ready_condition(const json_t *node_or_pod);
bool node_is_ready(const json_t *node);
/* A Node's status outlives a reboot for a while. This is a kube_condition. */
bool node_is_ready_since_boot(const json_t *node, const void *boot_id);
bool node_has_gpus(const json_t *node); /* by its label, so also while it advertises none */
bool node_is_master(const json_t *node);
const char *node_gpu_resource(const json_t *node);
const char *node_runtime(const json_t *node); /* "containerd", "docker", "cri-o"; or NULL */
long node_allocatable_gpus(const json_t *node);
const char *node_address(const json_t *node);
bool node_is_removed(const json_t *cluster_record, const char *name);

const char *api_annotation(const json_t *object, const char *key);
/* Merge patches that set annotations or labels, or remove them for NULL. */
json_t *annotation_patch(const char *key, const char *value);
json_t *label_patch(const char *key, const char *value);
json_t *labels_patch(json_t *labels);
/* A merge patch that cordons a node for one of gkube's reasons, or for NULL undoes that. */
json_t *cordon_patch(const char *reason);
bool node_is_cordoned(const json_t *node);
/* NULL unless gkube cordoned it. */
const char *node_cordon_reason(const json_t *node);
