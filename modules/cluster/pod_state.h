/* A pod's state and log, for error messages. */
#pragma once

#include "kube/client.h"

const char *pod_path_of(const char *namespace, const char *name);
const char *pod_path(const json_t *pod);
/* The state of the first container that is stuck, or has failed to start; or NULL. */
json_t *pod_trouble(const json_t *pod);
const char *pod_state(const json_t *pod);                  /* in one line */
const char *pod_log(struct kube *kube, const json_t *pod); /* its last lines, or "" */
