/* Docker reads mirrors from daemon.json, and gets logins from the kubelet with each pull. */
#include "base/defaults.h"
#include "components/component.h"
#include "components/runtime/docker_flags.h"
#include "components/runtime/registries.h"
#include "components/runtime/runtime.h"
#include "inventory/registries.h"

#define MIRRORS "registry-mirrors"
#define INSECURE "insecure-registries"

static int check_mirror(const struct cluster *cluster, const struct registry *registry,
                        struct error *err)
{
    const struct registry *mirror = registry_named(cluster, registry->mirror.authority);
    const char *limit = !str_equal(registry->name, DOCKER_HUB) ? "only for " DOCKER_HUB
                        : *registry->mirror.path               ? "only without a path"
                        : mirror && mirror->login.user         ? "only without a login of its own"
                                                               : NULL;
    if (!limit)
        return 0;
    error_set(err, ERROR_UNSUPPORTED, "registries.%s.mirror: Docker supports a mirror %s",
              registry->name, limit);
    return fail_hint(err, "pull by the mirror's own name; `mirrors.images` does that for gkube's "
                          "images");
}

static json_t *wanted_lists(const struct cluster *cluster, struct error *err)
{
    struct strlist mirrors = {0}, insecure = {0};
    EACH_REGISTRY(registry, cluster) {
        if (registry->mirror.text && check_mirror(cluster, registry, err))
            return NULL;
        if (registry->mirror.text)
            strlist_add(&mirrors, registry->mirror.text);
        if (registry->plain_http)
            strlist_add(&insecure, registry->name);
    }
    return json_pack("{s:o, s:o}", MIRRORS, json_from_strlist(mirrors), INSECURE,
                     json_from_strlist(insecure));
}

/* Updates gkube's entries in a list, and returns those that it has added. */
static struct strlist merge_list(json_t *config, const char *key, struct strlist previous,
                                 struct strlist wanted)
{
    struct strlist before = json_to_strlist(json_at(config, key)), after = {0}, added = {0};
    STRLIST_EACH(entry, wanted)
        if (strlist_has(previous, entry) || !strlist_has(before, entry))
            strlist_add(&added, entry);
    STRLIST_EACH(entry, added)
        strlist_add(&after, entry);
    STRLIST_EACH(entry, before)
        if (!strlist_has(previous, entry))
            strlist_add(&after, entry);
    /* An empty list stays: a reload ignores a key that was removed. */
    if (before.count || after.count)
        json_set(config, key, json_from_strlist(after));
    return added;
}

static int plan_lists(struct plan *plan, const json_t *wanted, struct error *err)
{
    const struct facts *facts = plan->ctx->facts;
    const json_t *previous = read_json_or_null(facts, DOCKER_LISTS_RECORD);
    if (!json_object_size(previous) && !json_array_size(json_at(wanted, MIRRORS)) &&
        !json_array_size(json_at(wanted, INSECURE)))
        return 0;
    json_t *before = read_json_file(facts, DAEMON_JSON, err), *config = json_deep_copy(before);
    json_t *record = json_pack("{s:i}", "format", RECORD_FORMAT);
    if (!config)
        return -1;

    for (const char *const *key = LIST_OF(MIRRORS, INSECURE); *key; key++) {
        struct strlist added = merge_list(config, *key, json_to_strlist(json_at(previous, *key)),
                                          json_to_strlist(json_at(wanted, *key)));
        json_set(record, *key, json_from_strlist(added));
        if (!wanted && !json_array_size(json_at(config, *key)))
            json_object_del(config, *key);
    }
    bool changes = !json_equal(before, config);
    if (changes)
        plan_file(plan,
                  (struct file_change){DAEMON_JSON, json_pretty(config), .pending = DOCKER_RELOAD});
    if (changes && wanted && docker_check_flags(plan, config, err))
        return -1;
    plan_file(plan, (struct file_change){DOCKER_LISTS_RECORD, wanted ? json_pretty(record) : NULL,
                                         .mode = 0644});
    if ((changes || facts_pending(facts, DOCKER_RELOAD)) &&
        facts_service(facts, RUNTIME_DOCKER).active)
        plan_script(plan, "reload Docker's registries", "steps/runtime/reload-docker.sh", NULL);
    return 0;
}

/* The name under which `docker login` stores a registry's. */
static const char *login_key(const char *registry)
{
    return str_equal(registry, DOCKER_HUB) ? "https://index." DOCKER_HUB "/v1/" : registry;
}

static int plan_logins(struct plan *plan, const json_t *logins, struct error *err)
{
    const struct facts *facts = plan->ctx->facts;
    struct strlist names = json_keys(logins);
    struct strlist previous =
        json_to_strlist(json_at(read_json_or_null(facts, EDITS(KUBELET_LOGINS)), "registries"));
    if (!names.count && (!previous.count || !facts_file(facts, KUBELET_LOGINS)))
        return 0;
    json_t *before = read_json_file(facts, KUBELET_LOGINS, err), *config = json_deep_copy(before);
    if (!config)
        return -1;

    json_t *auths = json_object_at(config, "auths");
    const json_t *originals = json_at(read_json_or_null(facts, ORIGINAL(KUBELET_LOGINS)), "auths");
    STRLIST_EACH(name, previous)
        if (json_set_member(auths, login_key(name), json_object_get(originals, login_key(name))))
            json_object_del(auths, login_key(name));
    STRLIST_EACH(name, names)
        json_set_member(
            auths, login_key(name),
            json_pack("{s:s}", "auth", json_text(json_object_get(logins, name), "auth")));
    if (json_equal(before, config))
        return 0;

    /* The kubelet reads only the first such file that it finds, even an empty one. */
    bool is_empty = !json_object_size(auths) && json_object_size(config) == 1;
    json_t *record =
        json_pack("{s:i, s:o}", "format", RECORD_FORMAT, "registries", json_from_strlist(names));
    plan_file(plan,
              (struct file_change){KUBELET_LOGINS, is_empty ? NULL : json_pretty(config),
                                   .mode = 0600, .edits = json_pretty(record),
                                   .pending = uses_dockershim(plan->ctx) ? NULL : "cri-docker"});
    return 0;
}

int plan_docker_registries(struct plan *plan, bool wanted, struct error *err)
{
    const struct step_context *ctx = plan->ctx;
    const json_t *lists = wanted ? wanted_lists(ctx->cluster, err) : NULL;
    if ((wanted && !lists) || plan_lists(plan, lists, err))
        return -1;
    return plan_logins(plan, wanted ? ctx->target->inputs.access->logins : NULL, err);
}

bool kubeadm_lacks_login(const struct step_context *ctx)
{
    const struct cluster *cluster = ctx->cluster;
    bool needs_login = image_needs_login(cluster, mirror_image(cluster, KUBERNETES_REGISTRY)) ||
                       image_needs_login(cluster, mirror_dns_repository(cluster)) ||
                       image_needs_login(cluster, pause_image(ctx));
    return uses_docker(ctx) && needs_login;
}
