/* What all add-ons share. Each is a list of objects, which the cluster's record remembers. */
#pragma once

#include "engine/plan.h"

#define ADDON_NAMESPACE "gkube-addons"
#define ADDON_OBJECT(group, kind, name) \
    "/" group "/v1/namespaces/" ADDON_NAMESPACE "/" kind "/" name
#define ADDON_NAMESPACE_PATH "/api/v1/namespaces/" ADDON_NAMESPACE
#define JUPYTER_SERVICE ADDON_OBJECT("api", "services", "jupyter")
#define JUPYTER_SECRET ADDON_OBJECT("api", "secrets", "jupyter")
#define DASHBOARD_SERVICE ADDON_OBJECT("api", "services", "dashboard")
#define DASHBOARD_ADMIN ADDON_OBJECT("api", "serviceaccounts", "dashboard-admin")

extern const struct step step_load_balancer, step_manifests, step_dashboard, step_dcgm_exporter;
extern const struct step step_jupyter_home, step_jupyter, step_leave_notebooks, step_undo_addons;

/* These need CLUSTER_RECORD among the step's objects. */
const char *addon_note(const struct scene *scene, const char *key);
/* A patch that sets a note, or removes it for NULL. */
json_t *addon_note_patch(const char *key, const char *value);
/* For a step's `applies`: on the master, if the add-on is wanted or is still there. */
bool addon_applies(const struct scene *scene, const char *name, bool wanted);

/*
 * Both of these delete what the add-on had and no longer has; NULL is nothing. The first is for
 * gkube's own objects, in ADDON_NAMESPACE, which the step reads, so that drift is mended.
 */
void plan_own_addon(struct plan *plan, const char *name, json_t *objects);
/* All of these are applied when the list changes, and otherwise those that have drifted. */
void plan_foreign_addon(struct plan *plan, const char *name, const json_t *objects);
/* For the `compares` of a step that calls the one above. */
json_t *addon_to_compare(const struct scene *scene, const char *name, json_t *objects);

/* Gives the pods of a Deployment or DaemonSet a label that changes with them. */
void addon_stamp(json_t *workload);
/* Waits for one of its pods, unless the plan is empty and the live one has a pod that is ready. */
struct action *plan_addon_wait(struct plan *plan, const json_t *workload);
