/* Creating and deleting a cloud's machines, around the runs that join and drain them. */
#pragma once

#include "cloud/cloud.h"
#include "engine/run.h"

struct fleet {
    struct cloud cloud;
    struct run_options options;      /* for its own runs, and its events */
    const struct cluster *audience;  /* the hosts that its events name */
    struct strlist created, deleted; /* as ordered by this process; and as done */
    bool is_new;                     /* the cloud had no machine of this cluster */
    bool is_verified; /* so what fails later, on this machine, is no reason to roll back */
};

/* From then on the cloud's progress becomes events. */
void fleet_attach(struct fleet *fleet, struct run_options options, const struct cluster *audience);
/* Carries an order out, and waits until new machines accept logins. */
int fleet_provide(struct fleet *fleet, struct order order, struct error *err);
/* Deletes the machines of the hosts that a run of workflow_remove_node has removed. */
int fleet_delete_removed(struct fleet *fleet, const struct run *run, struct error *err);
/*
 * After a failure: deletes the machines that did not become nodes, if the inventory
 * says so. It frees `run`, which is the one that failed, or NULL.
 */
void fleet_roll_back(struct fleet *fleet, struct run *run, const struct error *failure);
int fleet_destroy(struct fleet *fleet, struct error *err);

/* Locks the cluster, and makes sure that the cloud resources are the operator's. `*run` is to be
 * freed. */
int fleet_confirm_owner(struct fleet *fleet, struct run **run, struct error *err);
