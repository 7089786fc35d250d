/* What an inventory only names: read once, on the operator's machine, before anything changes. */
#pragma once

#include "cluster/context.h"

/* Only what a run with that purpose needs, so that no other asks for a password. */
const struct inputs *inputs_load(const struct cluster *cluster, enum purpose purpose,
                                 const struct pack *bundle, millis deadline, struct error *err);
/* The objects of a file, with lists unpacked, and Namespaces and CRDs first. */
json_t *manifest_objects(const char *text, const char *source, struct error *err);
/* The path or URL of the user's own pod network, fit to be shown. */
const char *network_source(const struct cluster *cluster);
/* Fails unless its text may be applied, or need not be. `applied` is the checksum of what the
 * cluster runs, or NULL. */
int network_check(const struct cluster *cluster, const struct inputs *inputs, const char *applied,
                  struct error *err);
