/* NVIDIA's DRA driver. sharing/sharing.c moves a node between it and the device plugin. */
#pragma once

#include "cluster/claims.h"
#include "components/component.h"

#define DRA_DRIVER "gkube-dra-driver"
#define DRA_DAEMONSET "/apis/apps/v1/namespaces/kube-system/daemonsets/" DRA_DRIVER
#define DRA_NODES "/api/v1/nodes?labelSelector=" PLUGIN_GATE "%3D" GATE_DRA METADATA_ONLY
/* A ResourceClaimTemplate for one GPU, in kube-system. */
#define TEST_CLAIM "gkube-test"

extern const struct step step_dra_driver, step_dra_fit;

/* Whether a pod that asks for nvidia.com/gpu gets a GPU through DRA. */
bool dra_serves_limits(const struct step_context *ctx);
void plan_wait_for_slices(struct plan *plan);
/* Before a node leaves DRA. */
int check_dra_can_stop(const struct step_context *ctx, struct plan *plan, struct error *err);
