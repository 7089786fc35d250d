/* Each team's share, use and waiting jobs: `teams` in what `gpus --json` prints. */
#pragma once

#include "diagnosis/gpu_use.h"

/* `report` is that of gpu_use_report(), for all nodes. NULL after an error. */
json_t *team_use_read(struct kube *kube, const struct cluster *cluster, const json_t *report,
                      struct error *err);

/* Its parts. An entry of `waiting` for a Workload; NULL if that has been admitted or has ended. */
json_t *workload_waiting(const json_t *workload, const json_t *weights, const json_t *team);
/* The same for the object of an event that says why a pod or a claim could not be created. */
json_t *refused_waiting(const json_t *object, const json_t *event, const json_t *weights);
