/* The resources that a node must advertise, in the mode that the inventory gives it. */
#pragma once

#include "components/component.h"

#define GPUSHARE_PLUGIN "gkube-gpushare-plugin"
#define GPUSHARE_EXTENDER "gkube-gpushare-extender"
#define GPUSHARE_DAEMONSET(name) "/apis/apps/v1/namespaces/kube-system/daemonsets/" name
#define REVISION_LABEL "gkube/revision"

enum {
    EXTENDER_PORT = 12345
};

bool shares_by(const struct step_context *ctx, const char *mode);
bool any_host_shares_by(const struct cluster *cluster, const char *mode);
/* As in "time-slicing with 4 replicas"; NULL for none. Nodes are annotated with it. */
const char *sharing_text(const struct sharing_settings *sharing);
/* Fails if the node was last set up for other settings than the host's. */
int check_sharing_is_applied(const struct host *host, const json_t *node, struct error *err);

/* The inventory's, or else the installed one. The step must read gpushare's plugin. */
const char *gpushare_unit(const struct step_context *ctx);
const char *installed_gpushare_unit(const struct step_context *ctx); /* or NULL */
/* Selects the pods of a DaemonSet's or Deployment's current template. */
const char *current_pods(const json_t *workload);

const char *mig_resource(const struct sharing_settings *sharing, const char *profile);
json_t *wanted_allocatable(const struct step_context *ctx);
bool node_has_allocatable(const json_t *node, const void *allocatable); /* a kube_condition */
void plan_allocatable_wait(struct plan *plan);
/* A wanted resource that these pods do not use up; NULL if there is none. */
const char *free_share(const struct step_context *ctx, const struct node_facts *pods);
/* For a test's fingerprint on a shared node. The step must read both of gpushare's DaemonSets. */
const char *sharing_state(const struct step_context *ctx);
/* Checks that gpushare's current plugin runs, and that this host cannot reach the extender. */
void plan_gpushare_checks(struct plan *plan);
