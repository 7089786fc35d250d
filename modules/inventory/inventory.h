/* Any inventory in, one validated cluster out. */
#pragma once

#include "inventory/cluster.h"

/* Errors have the code ERROR_INVENTORY, begin "FILE:LINE:COLUMN: " and carry a hint. */
struct cluster *inventory_load(const char *path, struct error *err);
/* The same for a text; `path` names it in errors and anchors its relative paths. */
struct cluster *inventory_parse(const char *text, const char *path, struct error *err);
/*
 * inventory_load() for callers that only describe the hosts. It saves memory by not merging a
 * host's own labels and taints with the inherited ones: see `own_labels`.
 */
struct cluster *inventory_check(const char *path, struct error *err);

/* The resolved inventory, as `gkube validate --json` prints it. */
json_t *inventory_describe(const struct cluster *cluster);
json_t *inventory_describe_host(const struct host *host);

/*
 * Which hosts a --limit pattern names: one flag for each host. A pattern is a list, joined by
 * commas, of names, addresses, ranges, globs, "masters", "nodes" and label=value. A part that
 * matches no host is an ERROR_USAGE. One that begins with ! excludes.
 */
bool *inventory_select(const struct cluster *cluster, const char *pattern, struct error *err);
