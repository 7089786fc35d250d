/* Which steps each command takes. */
#pragma once

#include "engine/run.h"

extern const struct workflow workflow_plan, workflow_up, workflow_add_node, workflow_bundle;
/* After workflow_up: the changes that go through the whole cluster in turn. Failures are its
 * hosts'. */
void up_finish(struct run *run);
/* For a workflow whose steps only say what to read. */
bool admits_none(const struct step *step, const struct scene *scene);
extern const struct workflow workflow_remove_node, workflow_down;
/* Tells every node, after a master has left. */
extern const struct workflow workflow_masters_changed;
extern const struct workflow workflow_verify, workflow_status, workflow_doctor, workflow_gpus,
    workflow_credentials;

/* `up` must follow the first of these. */
extern const struct workflow workflow_restore, workflow_renew_certs;

/* A run that has observed with this workflow is handed to upgrade_plugin(). */
extern const struct workflow workflow_upgrade_plugin;

struct plugin_upgrade {
    const char *from, *to; /* versions; `from` may be NULL */
    bool changed, done, rolled_back;
};

int upgrade_plugin(struct run *run, struct plugin_upgrade *upgrade, struct error *err);
/* An array of {namespace, name, node, has_controller}. */
json_t *pods_holding_uuids(const struct run *run);
