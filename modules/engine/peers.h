/* Where the cluster's hosts are, also those that a run does not read. A source is a subnet or a
 * bare address. */
#pragma once

#include "engine/run.h"

/* On the Node of a host with gkube's firewall rules: the sources that they admit. */
#define FIREWALL_ANNOTATION "gkube/firewall"

/* Fills the target's peers, once the hosts and the API are read. */
int peers_resolve(struct run *run, struct error *err);

/* The subnet of the interface that has `address`; the bare address for a /32. */
const char *subnet_around(const struct facts *facts, const char *address);
bool sources_hold(struct strlist sources, const char *address);
/* Whether gkube's rules on the peer would drop packets from `address`. */
bool peer_shuts_out(const struct peer *peer, const char *address);
