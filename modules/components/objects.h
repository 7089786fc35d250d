/* The one way to install Kubernetes objects. */
#pragma once

#include "engine/plan.h"

#define RBAC_OBJECT(kind, name) "/apis/rbac.authorization.k8s.io/v1/" kind "/" name
#define POLICY_OBJECTS(name)                                                   \
    "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/" name, \
        "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/" name

enum object_source {
    /* The step reads them, and each is applied if it differs from what was read. */
    FROM_GKUBE,
    /* All are applied when the set changes, and otherwise those that the step's `compares` finds
     * to have drifted. */
    FROM_UPSTREAM,
    FROM_THE_USER, /* likewise, but replacing pods or data, and deleting, need consent */
};

struct object_set {
    json_t *objects; /* NULL for none */
    /* With an owner the cluster's record lists the set, and objects that leave it are deleted.
     * gkube's own then get ADDON_NAMESPACE. The step must read CLUSTER_RECORD. */
    const char *owner;
    enum object_source source;
    /* Objects of this `kind` wait for the `pods` of the webhook that admits them. */
    struct {
        const char *kind, *name, *pods;
    } webhook;
};

void plan_objects(struct plan *plan, struct object_set set);
/* One object of gkube's own, if it differs from `live`, which may be NULL or a list's item. */
struct action *plan_object(struct plan *plan, json_t *object, const json_t *live);
const char *object_set_hash(json_t *object); /* as APPLIED_HASH, which plan_object() does itself */
/* The items of a collection that the step reads. */
json_t *listed_objects(const struct step_context *ctx, const char *list);
/* Applies those of the objects that the step `compares` that the cluster lacks. */
void plan_missing_objects(struct plan *plan);
/* For the `compares` of a step that installs the set. */
json_t *objects_to_compare(const struct step_context *ctx, struct object_set set);
/* Deletes those that exist. The step must read the paths. */
void plan_deletions(struct plan *plan, const char *const *paths);

json_t *first_container(const json_t *pod_spec);
/* From a list such as a pod's `volumes`. */
void remove_named(json_t *list, const char *name);

/* What the cluster's record holds under a key, such as an owner's name; or NULL. */
const char *addon_note(const struct step_context *ctx, const char *key);
/* A patch that sets a note, or removes it for NULL. */
json_t *addon_note_patch(const char *key, const char *value);
