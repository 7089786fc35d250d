/* A host's cluster identity, adoption, and removal from the cluster. */
#pragma once

#include "components/component.h"

/* What step_cluster applies. */
#define CLUSTER_OBJECTS                                          \
    "/api/v1/namespaces/kube-system/serviceaccounts/gkube-test", \
        "/apis/scheduling.k8s.io/v1/priorityclasses/gkube-test", CLUSTER_RECORD

extern const struct step step_identity, step_adoption, step_leave_etcd, step_cluster, step_readmit,
    step_removed_nodes, step_host_record, step_drain, step_reset, step_forget, step_delete_node,
    step_withdraw;

/* These steps must read CLUSTER_RECORD. */
void plan_readmission(struct plan *plan);
/* Makes the API refuse the host's kubelet. */
void plan_node_ban(struct plan *plan);
/* NULL lifts the bans of all removed nodes. */
void plan_ban_removal(struct plan *plan, const char *host);

struct action *plan_reset(struct plan *plan, const char *runtime);
/* Restarts a runtime whose settings were undone, unless that would stop someone's containers. */
void plan_restart_if_harmless(struct plan *plan, const char *service, bool stops_containers);
/* Prepares an adopted node, which keeps running, for the removal of NVIDIA's runtime. */
void plan_toolkit_removal(struct plan *plan);
