/* Where the scheduler could put a pod, going by taints and labels but not by free resources. */
#pragma once

#include "base/json.h"

/* `spec` has a pod's `tolerations` and `nodeSelector`. */
bool pod_fits_any(const json_t *spec, const json_t *nodes);
