#include "tests/unit/components/teams/store.h"

#include "base/crypto.h"

static const char *path_of(const json_t *object)
{
    return str_replace(api_object_path(object), "ys/", "ies/");
}

struct store *store_new(const char *settings)
{
    struct store *store = NEW(struct store);
    *store = (struct store){master_context(settings, ""), json_object()};
    store_add(store,
              "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: kube-system, name: gkube}}");
    return store;
}

void store_set_inventory(struct store *store, const char *settings)
{
    const struct step_context *next = master_context(settings, "");
    store->ctx->cluster = next->cluster;
    store->ctx->host = next->host;
}

json_t *store_add(struct store *store, const char *yaml)
{
    json_t *object = tree_of(yaml);
    json_set_member(store->objects, path_of(object), object);
    return object;
}

json_t *store_get(const struct store *store, const char *kind, const char *namespace,
                  const char *name)
{
    struct strlist paths = json_keys(store->objects);
    STRLIST_EACH(path, paths) {
        json_t *object = json_object_get(store->objects, path);
        if (str_equal(json_text(object, "kind"), kind) &&
            str_equal(json_text(object, "metadata.name"), name) &&
            str_equal(json_text(object, "metadata.namespace"), namespace))
            return object;
    }
    return NULL;
}

static bool is_in(const char *collection, const char *path, const json_t *object)
{
    const char *namespace = json_text(object, "metadata.namespace");
    const char *own = str_copy_bytes(path, (size_t)(strrchr(path, '/') - path));
    return str_equal(own, collection) ||
           (namespace &&
            str_equal(str_replace(own, str_format("/namespaces/%s", namespace), ""), collection));
}

/* Of a query, only a selector of the teams' label counts. */
static json_t *answer_to(const struct store *store, const char *request)
{
    if (json_object_get(store->objects, request))
        return json_deep_copy(json_object_get(store->objects, request));
    const char *collection = str_copy_bytes(request, strcspn(request, "?#"));
    json_t *items = json_array();
    struct strlist paths = json_keys(store->objects);
    STRLIST_EACH(path, paths) {
        json_t *object = json_object_get(store->objects, path);
        if (is_in(collection, path, object) &&
            (!str_contains(request, OF_TEAMS) ||
             json_member(json_at(object, "metadata.labels"), TEAM_LABEL)))
            json_push(items, json_deep_copy(object));
    }
    return json_array_size(items) ? json_pack("{s:o}", "items", items) : NULL;
}

struct step_context *store_read(struct store *store, const struct step *step)
{
    json_t *objects = json_object();
    store->ctx->objects = objects;
    struct strlist paths = *step_objects(step);
    for (int round = 0; round < 3; round++) {
        STRLIST_EACH(path, paths)
            if (answer_to(store, path))
                json_set_member(objects, path, answer_to(store, path));
        paths = (struct strlist){0};
        if (step->more_objects)
            step->more_objects(store->ctx, &paths);
    }
    return store->ctx;
}

struct plan *store_plan(struct store *store, const struct step *step)
{
    return plan_of(step, store_read(store, step));
}

static void apply(struct store *store, const json_t *wanted)
{
    json_t *object = json_deep_copy(wanted),
           *old = json_object_get(store->objects, path_of(object));
    const char *queued = json_member(json_at(old, "metadata.labels"), QUEUED_LABEL);
    json_put(object, "metadata.uid", str_or(json_text(old, "metadata.uid"), random_text(8)));
    if (queued)
        merge_patch(object, label_patch(QUEUED_LABEL, queued));
    json_set(object, "status",
             json_at(old, "status") ? json_at(old, "status")
                                    : tree_of("conditions: [{type: Active, status: 'True'}]"));
    json_set_member(store->objects, path_of(object), object);
}

void store_follow(struct store *store, const struct plan *plan, size_t count)
{
    for (const struct action *action = plan->actions;
         action < plan->actions + MIN(count, plan->count); action++)
        if (action->kind == ACTION_APPLY)
            apply(store, action->object);
        else if (action->kind == ACTION_DELETE)
            json_object_del(store->objects, action->path);
        else if (action->kind == ACTION_PATCH)
            merge_patch(json_object_get(store->objects, action->path), action->object);
        else if (action->kind == ACTION_FILE)
            context_set_file(store->ctx, action->file.path, action->file.text);
}

struct plan *store_run(struct store *store, const struct step *step)
{
    struct plan *plan = store_plan(store, step);
    store_follow(store, plan, plan->count);
    return plan;
}

const char *store_up(struct store *store)
{
    struct strlist all = {0};
    for (const struct step *const *step = STEPS(&step_teams, &step_shares, &step_queues,
                                                &step_team_notebooks, &step_forget_teams);
         *step; step++)
        strlist_add_once(&all, str_or(summaries(store_run(store, *step)), NULL));
    return strlist_join(all, "; ");
}

const char *harms_of(const struct plan *plan)
{
    struct strlist harms = {0};
    for (size_t i = 0; i < plan->count; i++)
        STRLIST_EACH(work, plan->actions[i].harmed)
            strlist_add(&harms, work);
    return strlist_join(harms, "; ");
}
