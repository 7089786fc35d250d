/*
 * Pods see only the GPUs that they were given. NVIDIA's runtime gets that from a configuration of
 * the cluster's own, in which a container's NVIDIA_VISIBLE_DEVICES counts for nothing; the device
 * plugin names GPUs by volume mounts instead. Containers outside Kubernetes keep the host's.
 */
#pragma once

#include "components/component.h"

/* templates/files/nvidia-container-runtime.sh has these paths too. */
#define ISOLATION_DIR "/etc/gkube/nvidia-container-runtime"
#define ISOLATED_CONFIG ISOLATION_DIR "/config.toml"
#define EXEMPT_PODS ISOLATION_DIR "/exempt-pods"
#define ISOLATING_HOOK "/usr/local/bin/gkube-nvidia-container-runtime-hook"
#define GPU_VISIBILITY_PROBE "probes/gpu-visibility.sh"

extern const struct step step_isolation_is_on, step_isolation_test;

/* By the inventory alone. */
bool host_wants_isolation(const struct step_context *ctx, const struct host *host);
/* And the host has GPUs that gkube looks after. */
bool wants_isolation(const struct step_context *ctx);
/* Whether a pod has a GPU's device without asking for one. The step must have the probe above. */
bool pod_sees_other_gpus(const struct facts *facts, const struct pod *pod);
/* Fails unless the node isolates its GPUs, or cannot, or the inventory says that it need not. */
int check_isolation_is_on(const struct step_context *ctx, struct error *err);

/* It runs NVIDIA_RUNTIME: see checks/isolation.h. */
#define ISOLATING_RUNTIME "/usr/local/bin/gkube-nvidia-container-runtime"

extern const struct step step_isolation, step_undo_isolation;

/* The program that containerd or Docker runs as the runtime `nvidia`. */
const char *nvidia_runtime(const struct step_context *ctx);
/* Installs that program, and keeps or removes the cluster's copy of the toolkit's configuration. */
int plan_isolation_files(struct plan *plan, struct error *err);
