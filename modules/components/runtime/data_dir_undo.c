/* Points the runtimes back at their old directories, unless they would lose someone's data by
 * that. */
#include "components/component.h"
#include "components/runtime/data_store.h"
#include "components/runtime/runtime.h"
#include "components/shared_file.h"

static bool is_gkubes_choice(const struct facts *facts, const struct store *store)
{
    const char *root = store_finding(facts, store->name, "-root");
    return root &&
           str_ends(facts_text(facts, store->drop_in), str_format(MOUNT_SETTING "%s\n", root));
}

/* What a runtime would no longer find if it went back to its old root, or NULL. */
static const char *reason_to_stay(const struct step_context *ctx)
{
    const struct facts *facts = ctx->facts;
    bool moved_docker = facts_file(facts, DOCKER_STORE->drop_in);
    if (facts_adopted(facts))
        return "the node's pods";
    if (moved_docker && store_finding(facts, DOCKER_STORE->name, "-users"))
        return str_format("Docker's %s", store_finding(facts, DOCKER_STORE->name, "-users"));
    struct strlist namespaces = facts_found(facts, "containerd-users");
    STRLIST_EACH(name, namespaces)
        if (!str_equal(name, "k8s.io") && !(moved_docker && str_equal(name, "moby")))
            return str_format("the containers of containerd's namespace %s", name);
    EACH_STORE(store)
        if (str_contains(facts_text(facts, store->drop_in), HAD_DATA))
            return "the images from before the cluster";
    return NULL;
}

static json_t *original_root(const struct facts *facts, const struct store *store)
{
    struct error ignored = {0};
    const char *text;
    if (!was_edited(facts, store->config, &text) || !text)
        return NULL;
    if (store == DOCKER_STORE) {
        json_t *config = json_parse(text, "", &ignored);
        return json_at(config, json_at(config, "graph") ? "graph" : store->key);
    }
    const struct toml *original = toml_parse(text, "", &ignored);
    return original ? toml_get(original, store->key) : NULL;
}

static int undo_data_dir(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    const struct facts *facts = ctx->facts;
    const char *reason = reason_to_stay(ctx);
    EACH_STORE(store) {
        const char *root = store_finding(facts, store->name, "-root");
        bool is_own = is_gkubes_choice(facts, store);
        if (is_own && reason) {
            plan_note(plan, "%s keeps using %s, or it would lose %s", store->name, root, reason);
            continue;
        }
        if (is_own) {
            if (plan_store_root(plan, store, original_root(facts, store), err))
                return -1;
            if (facts_service(facts, store->name).active)
                plan_service(plan, (struct service_state){.name = store->name, .restart = true});
            plan_note(plan, "%s's images stay in %s; delete it unless the next `up` is to use them",
                      store->name, root);
        }
        plan_file(plan, (struct file_change){.path = store->drop_in});
    }
    return 0;
}

const struct step step_undo_data_dir = {
    .name = "undo-data-dir",
    .decide = undo_data_dir,
    .needs = STEPS(&step_undo_proxy),
    .files = store_files,
    .services = LIST_OF("containerd.service", "docker.service"),
    .probes = LIST_OF(STORE_PROBE),
};
