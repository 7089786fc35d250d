/* Where the cluster's hosts are, also those that a run does not read. A source is a subnet or a
 * bare address. */
#pragma once

#include "cluster/target.h"

/* On the Node of a host with gkube's firewall rules: the sources that they admit. */
#define FIREWALL_ANNOTATION "gkube/firewall"

/* The subnet of the interface that has `address`; the bare address for a /32. */
const char *subnet_around(const struct facts *facts, const char *address);
bool sources_hold(struct strlist sources, const char *address);
/* Whether gkube's rules on the peer would drop packets from `address`. */
bool peer_shuts_out(const struct peer *peer, const char *address);
