#pragma once

#include "components/component.h"

#define OBSTACLES_PROBE "probes/obstacles.sh"

extern const struct step step_preflight;

host_check check_repositories, check_registries;

/* Fails for the first that belongs to the check of this name. */
int check_obstacles(const struct step_context *ctx, const char *check, struct error *err);
/* These read the answer to reachability_probe(). */
const char *reachability_probe(const struct step_context *ctx);
/* What --skip-check takes. docs/troubleshooting.md has a row for each. */
struct strlist preflight_names(void);
