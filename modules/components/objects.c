#include "components/objects.h"

#include "base/crypto.h"
#include "components/component.h"
#include "components/legacy/legacy.h"

#define NOTE_PREFIX "addon."
/* Deleting these would delete data too. */
#define KEPT_KINDS "Namespace PersistentVolume PersistentVolumeClaim CustomResourceDefinition"

const char *addon_note(const struct step_context *ctx, const char *key)
{
    return json_member(json_at(context_object(ctx, CLUSTER_RECORD), "data"),
                       str_format(NOTE_PREFIX "%s", key));
}

json_t *addon_note_patch(const char *key, const char *value)
{
    return json_pack("{s:{s:s?}}", "data", str_format(NOTE_PREFIX "%s", key), value);
}

static json_t *record_of(const struct step_context *ctx, const char *name)
{
    return json_loads(str_or(addon_note(ctx, name), "{}"), 0, NULL);
}

/* What is needed to find each object again, by its key. */
static json_t *index_of(const json_t *objects)
{
    json_t *index = json_object();
    JSON_EACH(object, objects)
        json_set_member(index, api_object_key(object),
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
        json_push(objects, json_object_get(index, key));
    json_t *record = json_pack("{s:o, s:s*}", "objects", objects, "sha256", hash);
    plan_patch(plan,
               str_format("%s the objects of %s", keys.count ? "record" : "stop tracking", name),
               CLUSTER_RECORD, addon_note_patch(name, keys.count ? json_compact(record) : NULL));
}

/* In reverse, so that a custom resource is deleted while its controller still runs. */
static bool plan_pruning(struct plan *plan, struct object_set set, const json_t *had,
                         const json_t *has)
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
        action->owner = set.owner;
        action->kept = set.objects;
        /* Reapplying a user's object restores neither its tokens nor what its operator deleted. */
        if (set.source == FROM_THE_USER)
            action->effects = EFFECT_DELETE_DATA;
    }
    return any;
}

/* An object is recorded before it is applied, and forgotten after it is deleted. */
static json_t *plan_intent(struct plan *plan, const char *name, const json_t *has)
{
    json_t *had = index_of(json_at(record_of(plan->ctx, name), "objects")), *both = json_copy(had);
    json_object_update(both, (json_t *)has);
    if (json_object_size(both) > json_object_size(had))
        plan_record(plan, name, both, NULL);
    return had;
}

static const char *hash_of(const json_t *objects)
{
    return sha256_hex(objects ? json_compact(objects) : "");
}

static bool was_applied(const struct step_context *ctx, const char *name, const json_t *objects)
{
    return str_equal(hash_of(objects), json_text(record_of(ctx, name), "sha256"));
}

static bool has_pods_or_data(const json_t *object)
{
    return strlist_has(str_words("Deployment StatefulSet DaemonSet ReplicaSet Secret ConfigMap"),
                       json_text(object, "kind"));
}

/* A changed set is applied whole, and a custom resource may depend on a definition in it. */
json_t *objects_to_compare(const struct step_context *ctx, struct object_set set)
{
    if (was_applied(ctx, set.owner, set.objects))
        return set.objects;
    json_t *built_in = json_array();
    struct strlist groups =
        str_words("v1 apps batch policy networking.k8s.io rbac.authorization.k8s.io");
    JSON_EACH(object, set.objects)
        if (has_pods_or_data(object) ||
            strlist_has(groups, str_split(json_text(object, "apiVersion"), '/').items[0]))
            json_push(built_in, object);
    return built_in;
}

static const json_t *drift_of(const struct step_context *ctx, const json_t *object)
{
    JSON_EACH(entry, ctx->drift)
        if (str_equal(api_object_key(json_at(entry, "object")), api_object_key(object)))
            return entry;
    return NULL;
}

/* The hash notices a field that gkube no longer wants, which a comparison cannot. */
const char *object_set_hash(json_t *object)
{
    const char *hash = str_copy_bytes(sha256_hex(json_compact(object)), 16);
    json_set_member(json_object_at(object, "metadata.annotations"), APPLIED_HASH,
                    json_string(hash));
    return hash;
}

struct action *plan_object(struct plan *plan, json_t *object, const json_t *live)
{
    object_set_hash(object);
    /* The items of a list do not say their kind. */
    json_t *fields = json_copy(object);
    json_object_del(fields, "apiVersion");
    json_object_del(fields, "kind");
    return api_object_covers(live, fields) ? NULL : plan_apply(plan, object);
}

static void plan_own(struct plan *plan, const json_t *objects)
{
    JSON_EACH(object, objects)
        if (api_object_fit(object, plan->ctx->target->kubernetes_version))
            plan_object(plan, object, api_object_find(plan->ctx->objects, object));
}

json_t *listed_objects(const struct step_context *ctx, const char *list)
{
    return json_at(context_object(ctx, list), "items");
}

/* Objects that have left the set are deleted, and only then is the record written. */
static void plan_own_set(struct plan *plan, struct object_set set)
{
    json_t *has = index_of(set.objects), *had = plan_intent(plan, set.owner, has);
    JSON_EACH(object, set.objects)
        json_set_member(json_object_at(object, "metadata.annotations"), OWNER_MARK,
                        json_string(set.owner));
    if (set.objects)
        plan_own(plan, json_pack("[{s:s, s:s, s:{s:s}}]", "apiVersion", "v1", "kind", "Namespace",
                                 "metadata", "name", ADDON_NAMESPACE));
    plan_own(plan, set.objects);
    if (plan_pruning(plan, set, had, has))
        plan_record(plan, set.owner, has, NULL);
}

/* `drift` is the object's entry in the context's, or NULL. */
static struct action *plan_foreign(struct plan *plan, struct object_set set, json_t *object,
                                   const json_t *drift)
{
    if (set.webhook.kind && str_equal(json_text(object, "kind"), set.webhook.kind)) {
        struct action *wait = plan_wait(plan, ACTION_WAIT_FOR_POD, set.webhook.name);
        wait->pod_selector = set.webhook.pods;
        wait->anywhere = true;
    }
    struct action *action = plan_apply(plan, drift ? json_at(drift, "object") : object);
    action->owner = set.owner;
    if (set.source != FROM_THE_USER)
        return action;
    action->diff = json_text(drift, "diff");
    if (json_is_true(json_at(drift, "replaces_pods")))
        action_harms(action, str_format("the pods of %s %s", json_text(object, "kind"),
                                        json_text(object, "metadata.name")));
    if (json_is_true(json_at(drift, "overwrites_data")))
        action->effects |= EFFECT_DELETE_DATA;
    return action;
}

void plan_missing_objects(struct plan *plan)
{
    JSON_EACH(entry, plan->ctx->drift)
        if (json_at(entry, "missing"))
            plan_apply(plan, json_at(entry, "object"));
}

static void plan_drift(struct plan *plan, struct object_set set)
{
    JSON_EACH(entry, plan->ctx->drift) {
        struct action *action = plan_foreign(plan, set, json_at(entry, "object"), entry);
        action->summary = str_format("%s, which %s in the cluster", action->summary,
                                     json_at(entry, "missing") ? "is missing" : "was changed");
    }
}

/* A workload that needs no change is left out, since applying it would undo its autoscaler. */
static void plan_changed_set(struct plan *plan, struct object_set set, const json_t *had)
{
    JSON_EACH(object, set.objects) {
        const json_t *drift = drift_of(plan->ctx, object);
        if (drift || !plan->ctx->drift || !json_at(object, "spec.replicas") ||
            !has_pods_or_data(object) || !json_object_get(had, api_object_key(object)))
            plan_foreign(plan, set, object, drift);
    }
}

static void plan_foreign_set(struct plan *plan, struct object_set set)
{
    json_t *has = index_of(set.objects), *had = plan_intent(plan, set.owner, has);
    plan_changed_set(plan, set, had);
    plan_pruning(plan, set, had, has);
    plan_record(plan, set.owner, has, hash_of(set.objects));
}

void plan_objects(struct plan *plan, struct object_set set)
{
    if (set.source == FROM_GKUBE && set.owner)
        plan_own_set(plan, set);
    else if (set.source == FROM_GKUBE)
        plan_own(plan, set.objects);
    else if (!set.owner)
        plan_changed_set(plan, set, NULL);
    else if (was_applied(plan->ctx, set.owner, set.objects))
        plan_drift(plan, set);
    else
        plan_foreign_set(plan, set);
}

void plan_deletions(struct plan *plan, const char *const *paths)
{
    for (; *paths; paths++) {
        json_t *object = context_object(plan->ctx, *paths);
        if (object)
            plan_delete(plan,
                        str_format("delete %s %s", json_text(object, "kind"),
                                   json_text(object, "metadata.name")),
                        *paths);
    }
}

json_t *first_container(const json_t *pod_spec)
{
    return json_array_get(json_at(pod_spec, "containers"), 0);
}

void remove_named(json_t *list, const char *name)
{
    for (size_t i = json_array_size(list); i--;)
        if (str_equal(json_text(json_array_get(list, i), "name"), name))
            json_array_remove(list, i);
}
