/* Where the scheduler could put a pod, going by taints and labels but not by free resources. */
#pragma once

#include "base/json.h"

#define REQUIRED_AFFINITY "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution"

/* `spec` has a pod's `tolerations` and `nodeSelector`. */
bool pod_fits_any(const json_t *spec, const json_t *nodes);
/* Whether the labels of a Node satisfy a pod's node selector and its required node affinity. */
bool pod_matches_node(const json_t *spec, const json_t *node);
bool pod_tolerates(const json_t *spec, const json_t *taint);
