/*
 * A kubelet that starts admits its running pods again, and fails those that no longer fit the node.
 * This predicts which. Where only the kubelet could tell, a pod counts as rejected.
 */
#pragma once

#include "engine/plan.h"

#define KUBELET_CONFIG "/var/lib/kubelet/config.yaml"
#define MEMORY_PROBE "probes/memory.sh"

/* Fills in what admission goes by. */
void admission_describe_pod(struct pod *pod, const json_t *object);
/* Gives an action that starts the kubelet the pods that it would stop, with the configuration
 * that the plan has written so far. */
void plan_kubelet_start(struct plan *plan, struct action *action);
