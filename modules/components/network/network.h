/* Which pod network the cluster has. */
#pragma once

#include "components/component.h"

#define DNS_PODS "/api/v1/namespaces/kube-system/pods?labelSelector=k8s-app%3Dkube-dns"
#define NETWORK_RECORD "/api/v1/namespaces/kube-system/configmaps/gkube-network"

extern const struct step step_network;

bool may_use_flannel(const struct step_context *ctx);
/* NETWORK_FLANNEL, NETWORK_NONE, "manifest" or "adopted". The step must read NETWORK_RECORD. */
const char *network_kind(const struct step_context *ctx);
/* With `network: none`, nothing can be verified until the operator has installed one. */
int require_network(const struct step_context *ctx, struct error *err);
