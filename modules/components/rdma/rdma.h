/*
 * InfiniBand and RoCE. NVIDIA's toolkit gives the devices to a GPU pod that sets
 * NVIDIA_MOFED=enabled, so no plugin runs. The Node records the ports that have worked, since one
 * that was never cabled is no fault.
 */
#pragma once

#include "components/component.h"

#define RDMA_PROBE "probes/rdma.sh"
#define RDMA_PORTS "gkube/rdma-ports"
#define RDMA_LABEL "gkube/rdma"
#define RDMA_NODES "/api/v1/nodes?labelSelector=" RDMA_LABEL METADATA_ONLY
#define INFINIBAND "InfiniBand"

extern const struct step step_read_rdma;

/*
 * By a name that outlasts udev's renaming. Each has `device`, `port`, `state`, `link`, `layer`,
 * `gbits`, `mtu`, `model`, `is_hardware`, `times_down`, `pcie_width` and `widest_pcie`.
 */
json_t *rdma_ports(const struct facts *facts);
bool port_is_active(const json_t *port);
const char *port_title(const json_t *port);
json_t *active_ports(const struct step_context *ctx); /* an array; empty with `rdma: false` */
host_filter uses_rdma;
/* What the Node should record: what it has, and the active ports at their best. */
json_t *ports_to_record(const struct step_context *ctx);

/* Sentences. Ports are compared with other nodes' only in a workflow with step_read_rdma. */
struct strlist rdma_port_problems(const struct step_context *ctx);
struct strlist gpudirect_problems(const struct step_context *ctx);
/* For `health --json`; NULL for a host without RDMA. */
json_t *rdma_describe(const struct step_context *ctx);
