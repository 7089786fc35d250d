/*
 * Pods see only the GPUs allocated to them. For pods, NVIDIA's runtime reads a separate
 * configuration that ignores a container's NVIDIA_VISIBLE_DEVICES, and the device plugin passes
 * GPUs as volume mounts instead. Containers outside Kubernetes keep the host's configuration.
 */
#pragma once

#include "components/component.h"

/* A wrapper around NVIDIA_RUNTIME. Its script in templates/files has the next four paths too. */
#define ISOLATING_RUNTIME "/usr/local/bin/gkube-nvidia-container-runtime"
#define ISOLATING_HOOK "/usr/local/bin/gkube-nvidia-container-runtime-hook"
#define ISOLATION_DIR "/etc/gkube/nvidia-container-runtime"
#define ISOLATED_CONFIG ISOLATION_DIR "/config.toml"
#define EXEMPT_PODS ISOLATION_DIR "/exempt-pods"
#define GPU_VISIBILITY_PROBE "probes/gpu-visibility.sh"

extern const struct step step_isolation, step_isolation_is_on, step_isolation_test,
    step_undo_isolation;

/* Fails unless the node isolates its GPUs, or cannot, or the inventory says that it need not. */
host_check check_isolation_is_on;

/* According to the inventory alone. */
bool host_wants_isolation(const struct step_context *ctx, const struct host *host);
/* The same, and the host has GPUs that gkube manages. */
bool wants_isolation(const struct step_context *ctx);
/* Whether a pod has a GPU device without requesting one. The step must have the probe above. */
bool pod_sees_other_gpus(const struct facts *facts, const struct pod *pod);

/* The binary that containerd or Docker runs as the runtime `nvidia`. */
const char *nvidia_runtime(const struct step_context *ctx);
/* Installs that binary, and keeps or removes the cluster's copy of the toolkit's configuration. */
int plan_isolation_files(struct plan *plan, struct error *err);
