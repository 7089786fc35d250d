/* `gkube upgrade`: a run that has observed with this workflow is handed to these functions. */
#pragma once

#include "engine/run.h"

extern const struct workflow workflow_upgrade;

struct upgrade {
    struct strlist versions; /* of Kubernetes, in the order in which the nodes go through them */
    json_t *hosts;           /* {name, changes, upgraded, rolled_back} for each that has work */
};

/* Changes nothing. Fails if any host, or the skew rules, forbid the upgrade. */
int upgrade_plan(struct run *run, struct upgrade *upgrade, struct error *err);
/* After consent_confirm(). */
int upgrade_perform(struct run *run, struct upgrade *upgrade, struct error *err);

/* upgrade_path.c */
int upgrade_path(const struct run *run, struct strlist *versions, struct error *err);
