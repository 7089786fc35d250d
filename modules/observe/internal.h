/* What the files that read a cluster share. */
#pragma once

#include "engine/internal.h"
#include "observe/observe.h"

/* masters.c */
/* Once they are read: makes the first that works the run's master, and reads its API. */
void masters_elect(struct run *run);
/* Resolves the target's endpoint and masters. */
void masters_resolve(struct run *run);
int masters_refuse_blind_start(struct run *run, struct error *err);
/* Resolves the target's key for Secrets. */
void encryption_resolve(struct run *run);

/* api.c */
void run_observe_api(struct run *run);
int run_read_api(struct run *run, struct error *err);

/* node_names.c */
bool node_is_host(const json_t *node, const struct facts *facts);
/* Before the hosts are read: names their Nodes by what the API says. */
int node_names_recall(struct run *run, struct error *err);
void node_names_guess(struct run *run, const json_t *nodes);
/* After: corrects that by what the hosts say, and then reads the API again. */
int node_names_confirm(struct run *run, struct error *err);
void node_names_settle(struct run *run, const json_t *nodes);

/* identity.c */
json_t *host_record(const struct facts *facts, struct error *err);
/* Fails for the cluster as a whole; a single host that is refused gets a `read_error`. */
int identity_check_hosts(struct run *run, struct error *err);
/* The name under which the host joined this cluster, if the inventory now has another. */
const char *identity_former_name(const struct run *run, const struct run_host *run_host);
/* Whether someone else built the cluster. Its id must be known. */
bool identity_is_adopted(const struct run *run);
int identity_check_api(const struct run *run, struct error *err);

/* Fills the target's peers, once the hosts and the API are read. */
int peers_resolve(struct run *run, struct error *err);
