/* The checks that run before the first change to a host. */
#pragma once

#include "components/component.h"

extern const struct step step_preflight;

/* What --skip-check takes. docs/troubleshooting.md has a row for each. */
struct strlist preflight_names(void);
/* Fails for the first row of obstacles.c that belongs to this check and applies. */
int check_obstacles(const struct step_context *ctx, const char *check, struct error *err);

const char *reachability_probe(const struct step_context *ctx);
host_check check_repositories, check_registries; /* they read that probe's output */
