/* What adopted clusters of Kubernetes 1.6 to 1.22 need. */
#pragma once

#include "components/component.h"

/* Older kubelets advertise GPUs themselves; this one needs the device plugin of the same
 * version. */
#define FIRST_WITH_PLUGIN "1.9"
#define FIRST_WITH_CURRENT_PLUGIN "1.10"
#define FIRST_WITH_WEBHOOKS "1.16"
#define OLDEST_FOR_GPUSHARE "1.13"
/* Before it, the scheduler takes its extenders from a policy file. */
#define FIRST_WITHOUT_POLICY_FILE "1.23"

/* Leaves out what that version's server lacks. False if it lacks the object's kind altogether. */
bool api_object_fit(json_t *object, const char *kubernetes_version);
/* The flags that a kubelet needs in order to advertise GPUs. It sets such `gates` too. */
struct strlist legacy_gpu_flags(const char *version, struct strlist own_arguments, json_t *gates);
/* False for a cluster that takes today's device plugin. */
bool plan_legacy_plugin(struct plan *plan);
