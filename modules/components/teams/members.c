/*
 * Who may work in a team's namespace. A certificate cannot be revoked, so a member's user name has
 * a random part, which only the RoleBindings hold: once it has left them, it is never bound again.
 */
#include "base/crypto.h"
#include "components/kubernetes/backup/backup.h"
#include "components/teams/teams.h"

#define USER_PREFIX "gkube:"
/* On a RoleBinding that has lost a subject, until the ServiceAccounts in it have been replaced. */
#define TO_REPLACE "gkube/service-accounts-to-replace"
/* Changes with each such replacement, so that a restore can tell whether it undoes one. */
#define GENERATION "gkube/service-accounts"

enum {
    ID_LENGTH = 8,
    /* An object's annotations have 256 KiB, and members decide how large their accounts are. */
    LONGEST_SAVED = 128 * 1024,
};

static const char *binding_path(const struct team *team)
{
    return str_format("/apis/rbac.authorization.k8s.io/v1/namespaces/%s/rolebindings", team->name);
}

static const char *accounts_path(const struct team *team)
{
    return str_format("/api/v1/namespaces/%s/serviceaccounts", team->name);
}

static const char *running_pods_path(const struct team *team)
{
    return str_format("/api/v1/namespaces/%s/pods?fieldSelector=status.phase=Running", team->name);
}

json_t *member_users(const json_t *bindings)
{
    json_t *users = json_object();
    JSON_EACH(binding, bindings) {
        /* Whoever may write RoleBindings somewhere could label one. */
        if (!str_equal(json_text(binding, "metadata.name"), MEMBERS_BINDING) ||
            !str_equal(json_text(binding, "metadata.namespace"),
                       json_member(json_at(binding, "metadata.labels"), TEAM_LABEL)))
            continue;
        JSON_EACH(subject, json_at(binding, "subjects")) {
            struct strlist parts = str_split(str_or(json_text(subject, "name"), ""), ':');
            if (parts.count == 3 && str_starts(json_text(subject, "name"), USER_PREFIX) &&
                strlen(parts.items[2]) == ID_LENGTH)
                json_set_member(users, parts.items[1], json_at(subject, "name"));
        }
    }
    return users;
}

static json_t *saved_before_restore(const struct step_context *ctx)
{
    const char *text = facts_text(ctx->facts, MEMBERS_BEFORE_RESTORE);
    json_t *saved = text ? json_loads(text, 0, NULL) : NULL;
    return !text ? NULL : json_is_object(saved) ? saved : json_object();
}

/* A backup's RoleBindings may have users that were removed since. */
static json_t *known_users(const struct step_context *ctx)
{
    json_t *saved = saved_before_restore(ctx);
    return saved ? json_object_at(saved, "users")
                 : member_users(listed_objects(ctx, TEAM_BINDINGS));
}

static void add_subjects(json_t *subjects, const char *kind, const char *prefix,
                         struct strlist names)
{
    STRLIST_EACH(name, names)
        json_push(subjects,
                  json_pack("{s:s, s:s, s:s}", "apiGroup", "rbac.authorization.k8s.io", "kind",
                            kind, "name",
                            str_format("%s%s", str_equal(prefix, "-") ? "" : prefix, name)));
}

/* Adds the new members to `users`. */
static json_t *subjects_of(const struct step_context *ctx, const struct team *team, json_t *users)
{
    const struct oidc_settings *oidc = &ctx->cluster->kubernetes.api_server.oidc;
    json_t *subjects = json_array();
    STRLIST_EACH(name, team->members) {
        if (!json_member(users, name))
            json_set_member(
                users, name,
                json_string(str_format(USER_PREFIX "%s:%s", name, random_text(ID_LENGTH))));
        add_subjects(subjects, "User", "", list_of(LIST_OF(json_member(users, name))));
    }
    add_subjects(subjects, "User", oidc->username_prefix, team->oidc_users);
    add_subjects(subjects, "Group", oidc->groups_prefix, team->oidc_groups);
    return subjects;
}

static struct strlist missing_from(const json_t *subjects, const json_t *others)
{
    struct strlist names = {0};
    JSON_EACH(subject, others) {
        const char *name = str_or(json_text(subject, "name"), "");
        if (!api_object_covers(subjects, json_pack("[o]", subject)))
            strlist_add(&names,
                        str_starts(name, USER_PREFIX) ? str_split(name, ':').items[1] : name);
    }
    return names;
}

static json_t *live_binding(const struct step_context *ctx, const struct team *team)
{
    JSON_EACH(binding, listed_objects(ctx, TEAM_BINDINGS))
        if (str_equal(json_text(binding, "metadata.namespace"), team->name) &&
            str_equal(json_text(binding, "metadata.name"), MEMBERS_BINDING))
            return binding;
    return NULL;
}

static bool must_end_tokens(const struct step_context *ctx, const struct team *team, json_t *users)
{
    const json_t *live = live_binding(ctx, team), *saved = saved_before_restore(ctx);
    bool has_older_accounts = live && saved &&
                              !str_equal(json_member(json_at(saved, "generations"), team->name),
                                         str_or(api_annotation(live, GENERATION), "?"));
    return has_older_accounts || api_annotation(live, TO_REPLACE) ||
           missing_from(subjects_of(ctx, team, users), json_at(live, "subjects")).count;
}

void add_member_objects(const struct step_context *ctx, struct strlist *paths)
{
    strlist_add(paths, TEAM_BINDINGS);
    json_t *users = known_users(ctx);
    EACH_TEAM(team, ctx) {
        if (!must_end_tokens(ctx, team, users))
            continue;
        strlist_add(paths, accounts_path(team));
        strlist_add(paths, binding_path(team));
        strlist_add(paths, running_pods_path(team));
    }
}

/* Without their ids, and with those that an interrupted run has deleted. */
static json_t *accounts_to_replace(const struct step_context *ctx, const struct team *team)
{
    json_t *accounts = json_array();
    JSON_EACH(live, listed_objects(ctx, accounts_path(team))) {
        json_t *account = json_deep_copy(live), *metadata = json_at(account, "metadata");
        struct strlist keys = json_keys(metadata);
        STRLIST_EACH(key, keys)
            if (!strlist_has(str_words("name namespace labels annotations ownerReferences"), key))
                json_object_del(metadata, key);
        json_put(account, "apiVersion", "v1");
        json_put(account, "kind", "ServiceAccount");
        json_push(accounts, account);
    }
    json_t *saved =
        json_loads(str_or(api_annotation(live_binding(ctx, team), TO_REPLACE), "[]"), 0, NULL);
    JSON_EACH(account, saved) {
        json_t *live = json_find(accounts, "metadata.name", json_text(account, "metadata.name"));
        if (live)
            json_object_update_missing(live, account);
        else if (str_equal(json_text(account, "kind"), "ServiceAccount") &&
                 str_equal(json_text(account, "metadata.namespace"), team->name))
            json_push(accounts, account);
    }
    return accounts;
}

static bool may_use_its_token(const struct step_context *ctx, const struct team *team,
                              const json_t *pod)
{
    const char *account = json_text(pod, "spec.serviceAccountName");
    bool has_rights = !str_equal(account, "default"), has_token = false;
    JSON_EACH(binding, listed_objects(ctx, binding_path(team)))
        has_rights |= json_find(json_at(binding, "subjects"), "name", account) != NULL;
    JSON_EACH(volume, json_at(pod, "spec.volumes"))
        JSON_EACH(source, json_at(volume, "projected.sources"))
            has_token |= json_at(source, "serviceAccountToken") != NULL;
    return has_rights && has_token;
}

/* A member can read the token of any ServiceAccount through a pod, and only its deletion ends it.
 */
static void plan_end_of_tokens(struct plan *plan, const struct team *team, const json_t *accounts)
{
    const struct step_context *ctx = plan->ctx;
    bool was_restored = ctx->options->backup || saved_before_restore(ctx);
    JSON_EACH(account, accounts) {
        const char *name = json_text(account, "metadata.name");
        struct action *deletion = plan_delete(
            plan, str_format("end the tokens of ServiceAccount %s/%s", team->name, name),
            str_format("%s/%s", accounts_path(team), name));
        JSON_EACH(pod, was_restored ? NULL : listed_objects(ctx, running_pods_path(team)))
            if (str_equal(json_text(pod, "spec.serviceAccountName"), name) &&
                may_use_its_token(ctx, team, pod))
                action_harms(deletion, str_format("pod %s/%s from using the API for up to an hour",
                                                  team->name, json_text(pod, "metadata.name")));
        plan_apply(plan, account);
    }
}

static json_t *binding_of(const struct step_context *ctx, const struct team *team, json_t *users,
                          const char *generation)
{
    json_t *values = json_pack("{s:o, s:s}", "subjects", subjects_of(ctx, team, users),
                               "generation", str_or(generation, random_text(ID_LENGTH)));
    return json_array_get(team_manifest("members.yaml", team, values), 0);
}

static void plan_unbinding(struct plan *plan, const struct team *team, json_t *users)
{
    const json_t *live = live_binding(plan->ctx, team);
    json_t *binding = binding_of(plan->ctx, team, users, NULL);
    const char *accounts = json_compact(accounts_to_replace(plan->ctx, team));
    json_object_update_recursive(
        binding, annotation_patch(TO_REPLACE, strlen(accounts) < LONGEST_SAVED ? accounts : "[]"));
    struct strlist gone = missing_from(json_at(binding, "subjects"), json_at(live, "subjects"));
    plan_apply(plan, binding)->summary =
        str_format("remove %s from the team %s",
                   str_or(strlist_summary(gone, 5), "its former members"), team->name);
}

static void plan_binding(struct plan *plan, const struct team *team, json_t *users)
{
    const json_t *live = live_binding(plan->ctx, team);
    bool ends_tokens = must_end_tokens(plan->ctx, team, users);
    if (ends_tokens)
        plan_end_of_tokens(plan, team, accounts_to_replace(plan->ctx, team));
    if (team_is_former(plan->ctx, team)) {
        if (live)
            plan_delete(plan, str_format("delete the RoleBinding of the team %s", team->name),
                        str_format("%s/" MEMBERS_BINDING, binding_path(team)));
        return;
    }
    live = ends_tokens ? NULL : live;
    json_t *binding = binding_of(plan->ctx, team, users, api_annotation(live, GENERATION));
    struct strlist added = missing_from(json_at(live_binding(plan->ctx, team), "subjects"),
                                        json_at(binding, "subjects"));
    struct action *action = plan_object(plan, binding, live);
    if (action)
        action->summary =
            added.count ? str_format("add %s to the team %s", strlist_summary(added, 5), team->name)
                        : str_format("record the members of the team %s", team->name);
}

void plan_members(struct plan *plan)
{
    const struct step_context *ctx = plan->ctx;
    json_t *users = known_users(ctx);
    struct strlist were_bound = json_keys(member_users(listed_objects(ctx, TEAM_BINDINGS))),
                   renamed = {0};
    EACH_TEAM(team, ctx)
        STRLIST_EACH(name, team->members)
            if (!json_member(users, name) && strlist_has(were_bound, name))
                strlist_add_once(&renamed, name);
    if (renamed.count)
        plan_note(plan,
                  "after the restore, %s must get a new kubeconfig from `gkube kubeconfig --user`",
                  strlist_summary(renamed, 10));
    /* All of them first, so that nothing in one namespace can delay a removal from another. */
    EACH_TEAM(team, ctx)
        if (must_end_tokens(ctx, team, users))
            plan_unbinding(plan, team, users);
    EACH_TEAM(team, ctx)
        plan_binding(plan, team, users);
    plan_file(plan, (struct file_change){.path = MEMBERS_BEFORE_RESTORE});
}

static bool before_a_restore(const struct step_context *ctx)
{
    return on_the_master(ctx) && ctx->options->backup && ctx->cluster->team_count;
}

/* Without an API nobody's user is known, so every member gets a new one. The file of an
 * interrupted restore stays, since the API may have the backup's users by now. */
static int decide_remember(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    if (saved_before_restore(ctx))
        return 0;
    json_t *saved = json_pack("{s:o, s:{}}", "users", known_users(ctx), "generations");
    for (size_t i = 0; i < ctx->cluster->team_count; i++) {
        const json_t *live = live_binding(ctx, &ctx->cluster->teams[i]);
        if (api_annotation(live, GENERATION) && !api_annotation(live, TO_REPLACE))
            json_put(json_at(saved, "generations"), ctx->cluster->teams[i].name,
                     api_annotation(live, GENERATION));
    }
    plan_file(plan, (struct file_change){MEMBERS_BEFORE_RESTORE, json_pretty(saved), .mode = 0600});
    return 0;
}

static void add_bindings(const struct step_context *ctx, struct strlist *paths)
{
    (void)ctx;
    strlist_add(paths, TEAM_BINDINGS);
}

const struct step step_members_before_restore = {
    .name = "save-members",
    .applies = before_a_restore,
    .decide = decide_remember,
    .needs = STEPS(&step_restore_unpack),
    .files = LIST_OF(MEMBERS_BEFORE_RESTORE),
    .more_objects = add_bindings,
};
