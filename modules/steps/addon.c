#include "steps/addon.h"

#include "base/crypto.h"
#include "checks/offer.h"

#define NOTE_PREFIX "addon."
/* Deleting these would take data along. */
#define KEPT_KINDS "Namespace PersistentVolume PersistentVolumeClaim CustomResourceDefinition"
#define MANIFESTS "manifests"
#define LOAD_BALANCER "load-balancer"

const char *addon_note(const struct scene *scene, const char *key)
{
    return json_member(json_at(json_object_get(scene->objects, CLUSTER_RECORD), "data"),
                       str_format(NOTE_PREFIX "%s", key));
}

json_t *addon_note_patch(const char *key, const char *value)
{
    return json_pack("{s:{s:s?}}", "data", str_format(NOTE_PREFIX "%s", key), value);
}

bool addon_applies(const struct scene *scene, const char *name, bool wanted)
{
    return on_the_master(scene) && (wanted || addon_note(scene, name));
}

static json_t *record_of(const struct scene *scene, const char *name)
{
    return json_loads(str_or(addon_note(scene, name), "{}"), 0, NULL);
}

/* What is needed to find each object again, by its key. */
static json_t *index_of(const json_t *objects)
{
    json_t *index = json_object();
    JSON_EACH(object, objects)
        json_object_set(index, api_object_key(object),
                        json_pack("{s:s?, s:s?, s:{s:s*, s:s?}}", "apiVersion",
                                  json_text(object, "apiVersion"), "kind",
                                  json_text(object, "kind"), "metadata", "namespace",
                                  json_text(object, "metadata.namespace"), "name",
                                  json_text(object, "metadata.name")));
    return index;
}

static void plan_record(struct plan *plan, const char *name, const json_t *index, const char *hash)
{
    json_t *objects = json_array();
    struct strlist keys = json_keys(index);
    STRLIST_EACH(key, keys)
        json_array_append(objects, json_object_get(index, key));
    json_t *record = json_pack("{s:o, s:s*}", "objects", objects, "sha256", hash);
    plan_patch(plan, str_format("%s the objects of %s", keys.count ? "record" : "forget", name),
               CLUSTER_RECORD, addon_note_patch(name, keys.count ? json_compact(record) : NULL));
}

/* Backwards, so that a custom resource goes while its controller still runs. */
static bool plan_pruning(struct plan *plan, const char *name, const json_t *had, const json_t *has)
{
    struct strlist keys = json_keys(had);
    bool any = false;
    for (size_t i = keys.count; i--;) {
        json_t *object = json_object_get(had, keys.items[i]);
        const char *kind = str_or(json_text(object, "kind"), "");
        if (json_object_get(has, keys.items[i]))
            continue;
        any = true;
        if (strlist_has(str_words(KEPT_KINDS), kind))
            continue;
        struct action *action = plan_delete(
            plan, str_format("delete %s %s", kind, str_or(json_text(object, "metadata.name"), "")),
            NULL);
        action->object = object;
        action->owner = name;
        /* Applying a user's object again revives neither its tokens nor what its operator deleted.
         */
        if (str_equal(name, MANIFESTS))
            action->effects = EFFECT_DELETE_DATA;
    }
    return any;
}

/* An object is recorded before it is applied, and forgotten after it is deleted. */
static json_t *plan_intent(struct plan *plan, const char *name, const json_t *has)
{
    json_t *had = index_of(json_at(record_of(plan->scene, name), "objects")),
           *both = json_copy(had);
    json_object_update(both, (json_t *)has);
    if (json_object_size(both) > json_object_size(had))
        plan_record(plan, name, both, NULL);
    return had;
}

void plan_own_addon(struct plan *plan, const char *name, json_t *objects)
{
    json_t *has = index_of(objects), *had = plan_intent(plan, name, has);
    JSON_EACH(object, objects)
        json_object_set(json_object_at(object, "metadata.annotations"), OWNER_MARK,
                        json_string(name));
    if (objects)
        plan_objects(plan, json_pack("[{s:s, s:s, s:{s:s}}]", "apiVersion", "v1", "kind",
                                     "Namespace", "metadata", "name", ADDON_NAMESPACE));
    plan_objects(plan, objects);
    if (plan_pruning(plan, name, had, has))
        plan_record(plan, name, has, NULL);
}

static const char *hash_of(const json_t *objects)
{
    return sha256_hex(objects ? json_compact(objects) : "");
}

static bool was_applied(const struct scene *scene, const char *name, const json_t *objects)
{
    return str_equal(hash_of(objects), json_text(record_of(scene, name), "sha256"));
}

static bool has_pods_or_data(const json_t *object)
{
    return strlist_has(str_words("Deployment StatefulSet DaemonSet ReplicaSet Secret ConfigMap"),
                       json_text(object, "kind"));
}

/* A changed list is applied whole, and its other kinds may depend on definitions that it brings. */
json_t *addon_to_compare(const struct scene *scene, const char *name, json_t *objects)
{
    if (was_applied(scene, name, objects))
        return objects;
    json_t *harmful = json_array();
    JSON_EACH(object, objects)
        if (has_pods_or_data(object))
            json_array_append(harmful, object);
    return harmful;
}

/* `drift` is the object's entry in the scene's, or NULL. */
static struct action *plan_foreign_object(struct plan *plan, const char *name, json_t *object,
                                          const json_t *drift)
{
    struct action *action = plan_apply(plan, drift ? json_at(drift, "object") : object);
    action->owner = name;
    if (!str_equal(name, MANIFESTS))
        return action;
    if (json_is_true(json_at(drift, "replaces_pods")))
        action_harms(action, str_format("the pods of %s %s", json_text(object, "kind"),
                                        json_text(object, "metadata.name")));
    if (json_is_true(json_at(drift, "overwrites_data")))
        action->effects |= EFFECT_DELETE_DATA;
    return action;
}

static const json_t *drift_of(const struct scene *scene, const json_t *object)
{
    JSON_EACH(entry, scene->drift)
        if (str_equal(api_object_key(json_at(entry, "object")), api_object_key(object)))
            return entry;
    return NULL;
}

static void plan_drift(struct plan *plan, const char *name)
{
    JSON_EACH(entry, plan->scene->drift) {
        struct action *action = plan_foreign_object(plan, name, json_at(entry, "object"), entry);
        action->summary = str_format("%s, which %s in the cluster", action->summary,
                                     json_at(entry, "missing") ? "is missing" : "was changed");
    }
}

void plan_foreign_addon(struct plan *plan, const char *name, const json_t *objects)
{
    if (was_applied(plan->scene, name, objects)) {
        plan_drift(plan, name);
        return;
    }
    json_t *has = index_of(objects), *had = plan_intent(plan, name, has);
    /* A workload that needs no change is left out, since applying it would undo its autoscaler. */
    JSON_EACH(object, objects) {
        const json_t *drift = drift_of(plan->scene, object);
        if (drift || !plan->scene->drift || !json_at(object, "spec.replicas") ||
            !has_pods_or_data(object) || !json_object_get(had, api_object_key(object)))
            plan_foreign_object(plan, name, object, drift);
    }
    plan_pruning(plan, name, had, has);
    plan_record(plan, name, has, hash_of(objects));
}

void addon_stamp(json_t *workload)
{
    json_t *template = json_at(workload, "spec.template");
    json_object_set(json_at(template, "metadata.labels"), REVISION_LABEL,
                    json_stringn(sha256_hex(json_compact(template)), 16));
}

struct action *plan_addon_wait(struct plan *plan, const json_t *workload)
{
    json_t *status = json_at(api_object_find(plan->scene->objects, workload), "status");
    /* While an old pod still serves, a Deployment has more replicas than updated ones. */
    bool serves = json_long(status, "numberReady") ||
                  (json_long(status, "readyReplicas") &&
                   json_long(status, "replicas") == json_long(status, "updatedReplicas"));
    if (serves && !plan->count)
        return NULL;
    const char *name = json_text(workload, "metadata.name");
    struct action *wait = plan_wait(plan, ACTION_WAIT_FOR_POD, str_format("%s to run", name));
    wait->suspects = current_pods(workload);
    wait->anywhere = true;
    wait->hint = "mend what the pod says, or name another `image` under the add-on";
    return wait;
}

static int undo_addons(const struct scene *scene, struct plan *plan, struct error *err)
{
    (void)err;
    struct strlist names = str_words("jupyter dashboard dcgm-exporter manifests " LOAD_BALANCER);
    STRLIST_EACH(name, names)
        if (addon_note(scene, name))
            plan_own_addon(plan, name, NULL);
    return 0;
}

const struct step step_undo_addons = {
    .name = "undo-addons",
    .applies = on_an_adopted_master,
    .decide = undo_addons,
    .objects = LIST_OF(CLUSTER_RECORD),
};
