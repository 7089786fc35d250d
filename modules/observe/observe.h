/* Reads a run's hosts and API, and determines which cluster they are and what it is to become. */
#pragma once

#include <pthread.h>

#include "engine/run.h"

/* Reads the hosts and the API, and checks identities. Fails when no host may be touched. */
int run_observe(struct run *run, struct error *err);
/* Goes on with another workflow, on other hosts: predicts and executes it. NULL selects the master.
 * Hosts are read as for the first workflow. */
int run_continue(struct run *run, const struct workflow *workflow, const bool *selected,
                 struct error *err);
/* Lets `stages` go on with other workflows, and then returns to this one and its results. */
int run_interlude(struct run *run, int (*stages)(struct run *run, struct error *err),
                  struct error *err);
/* Fails if hosts have joined a cluster whose only control plane has lost its data. */
int run_check_control_plane(const struct run *run, struct error *err);
/* What differs from the inventory and this run would leave: `host` or null, `message`, `command`.
 */
json_t *run_differences(const struct run *run);
/* The host that has joined under this Node's name, and has another in the inventory; or NULL. */
const struct run_host *run_renamed_host(const struct run *run, const json_t *node);
/* Brings the hosts' Node objects up to date, for a report. */
void run_reobserve_nodes(struct run *run);
