/* Switching a node's GPU sharing mode, and MIG. */
#pragma once

#include "components/component.h"

/* Values of PLUGIN_GATE, which lets at most one plugin on a node. */
#define GATE_GPUSHARE "gpushare"
#define GATE_MOVING "moving"
#define NODES_WITH(label) "/api/v1/nodes?labelSelector=" label
/* On every GPU node, once any uses it. An empty file means whole GPUs. */
#define PLUGIN_CONFIG "/etc/gkube-device-plugin.yaml"
#define FIRST_WITH_CONFIG "0.12.0"
/* The step must have MIG_PROBE, and read MIG_FILES and MIG_SERVICE. */
#define MIG_PROBE "probes/mig.sh"
#define MIG_SCRIPT "/etc/gkube/mig.sh"
#define MIG_SERVICE "gkube-mig.service"
#define MIG_UNIT "/etc/systemd/system/" MIG_SERVICE
#define MIG_FILES MIG_SCRIPT, MIG_UNIT

extern const struct step step_sharing_fit, step_sharing_host, step_sharing, step_gpushare,
    step_sharing_is_off, step_undo_sharing;

const char *pods_with_open_gpus(void); /* a label selector */
/* Whether the node is gpushare's, DRA's or between two modes, so that the plugin must stay off. */
bool node_is_closed_to_plugin(const json_t *node);
const char *wanted_gate(const struct step_context *ctx); /* NULL for NVIDIA's device plugin */
/* Makes NVIDIA's plugin read PLUGIN_CONFIG, where some node needs that. Returns `daemonset`. */
json_t *with_node_config(const struct step_context *ctx, json_t *daemonset);
bool plugin_reads_config(const json_t *container);
bool sharing_needs_config(const struct host *host);

int check_mig(const struct step_context *ctx, struct plan *plan, struct error *err);
/* Whether the GPUs' instances must change. Those that others made count only under `mig`. */
bool mig_differs(const struct step_context *ctx);
void plan_mig(struct plan *plan);
void plan_mig_undo(struct plan *plan);
