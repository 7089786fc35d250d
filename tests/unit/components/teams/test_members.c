/* The `teams` section, namespaces, and who is bound in them. */
#include "tests/unit/components/teams/store.h"

#include "inventory/inventory.h"
#include "workflows/member.h"

#define VISION(members) "teams: {vision: {members: " members ", gpus: 2}}\n"
#define OIDC(more)                                                                            \
    "kubernetes: {api_server: {oidc: {issuer: 'https://login.example.com', client_id: k" more \
    "}}}\n"
#define ROBOT                                                                                 \
    "{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: vision, name: robot, uid: " \
    "old}, "                                                                                  \
    "imagePullSecrets: [{name: registry}]}"

static struct store *running(const char *settings)
{
    struct store *store = store_new(settings);
    store_up(store);
    return store;
}

static const char *bound(const struct store *store, const char *team)
{
    struct strlist names = {0};
    JSON_EACH(subject, json_at(store_get(store, "RoleBinding", team, MEMBERS_BINDING), "subjects"))
        strlist_add(&names,
                    str_format("%s %s", json_text(subject, "kind"), json_text(subject, "name")));
    return strlist_join(names, ", ");
}

static void add_pod(struct store *store, const char *name, const char *account, bool has_token)
{
    store_add(
        store,
        str_format("{apiVersion: v1, kind: Pod, metadata: {namespace: vision, name: %s}, spec: "
                   "{serviceAccountName: %s, volumes: [%s]}}",
                   name, account,
                   has_token ? "{projected: {sources: [{serviceAccountToken: {}}]}}" : ""));
}

TEST(the_inventory_is_read_as_people_type_it)
{
    const struct cluster *cluster =
        cluster_of(OIDC() "teams:\n  Vision: {members: [Alice, alice, {oidc_group: ML}, "
                          "{oidc_user: [a, b]}], gpus: '2', notebook: {}}\n"
                          "  nlp: {members: carol, gpus: 0, borrow: 4, notebook: true}\n");
    assert_tree(
        teams_describe(cluster),
        "{vision: {members: [alice], oidc_users: [a, b], oidc_groups: [ML], gpus: 2, borrow: 0, "
        "notebook: {gpus: 1, image: null}}, nlp: {members: [carol], oidc_users: [], oidc_groups: "
        "[], "
        "gpus: 0, borrow: 4, notebook: {gpus: 0, image: null}}}");
    assert_non_null(cluster_addon(cluster, KUEUE));
    assert_non_null(cluster_addon(cluster, "local_storage"));
    assert_null(cluster_addon(cluster_of(VISION("[alice]")), KUEUE));
    assert_contains(
        cluster_of(VISION("[]") "addons: {charts: [{name: ray, chart: 'oci://r.example/ray', "
                                "version: 1.0.0, namespace: vision}]}\n")
            ->warnings.items[0],
        "the Secrets of the chart ray");
    assert_contains(cluster_of(OIDC() VISION("[a@example.com]"))->warnings.items[0],
                    "{oidc_user: a@example.com}");
}

TEST(mistakes_in_the_inventory_are_named)
{
    static const char *const cases[][2] = {
        {"teams: {vision: {members: [alice]}}", "needs `gpus`"},
        {"teams: {vision: }", "needs `gpus`"},
        {"teams: {my_team: {gpus: 1}}", "cannot be a team's name"},
        {"teams: {kube-system: {gpus: 1}}", "is reserved"},
        {"teams: {default: {gpus: 1}}", "is reserved"},
        {"teams: {a: {gpus: 1}, A: {gpus: 1}}", "listed twice"},
        {"teams: {a: {gpus: 0.5}}", "gpus must be"},
        {VISION("'alice, bob'"), "write [alice, bob]"},
        {VISION("['system:masters']"), "a list of names"},
        {VISION("[{oidc_group: ml}]"), "which the cluster does not use"},
        {VISION("[]") "kubernetes: {version: 1.29}", "need Kubernetes 1.30"},
        {"teams: {a: {gpus: 1, notebook: {gpus: 2}}}", "more GPUs than the team can have"},
        {"teams: {a: {gpus: 1, borrow: 1}}\naddons: {kueue: false}", "cannot borrow without Kueue"},
        {"teams: {a: {gpus: 1, notebook: true}}\ngpu: {allocator: dra}\nkubernetes: {version: "
         "1.35}",
         "gets no GPU through DRA"},
        {"addons: {kueue: true}", "only queues the jobs of teams"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_contains(inventory_refusal(str_format("%s\n", cases[i][0])), cases[i][1]);
}

TEST(limits_come_before_rights_and_a_second_run_changes_nothing)
{
    struct store *store = store_new(VISION("[alice]"));
    const char *first = store_up(store);
    assert_contains(first,
                    "apply ValidatingAdmissionPolicyBinding gkube-teams; apply Namespace vision; "
                    "apply ResourceQuota gkube-share; add alice to the team vision");
    assert_string_equal(store_up(store), "");
}

TEST(a_namespace_that_is_someone_elses_is_refused)
{
    struct store *store = store_new(VISION("[alice]"));
    json_t *namespace =
        store_add(store, "{apiVersion: v1, kind: Namespace, metadata: {name: vision}}");
    assert_contains(refusal_of(&step_teams, store_read(store, &step_teams))->hint,
                    "gkube/team=vision");
    merge_patch(namespace, label_patch(TEAM_LABEL, "vision"));
    assert_contains(store_up(store), "add alice");
}

TEST(a_member_has_one_user_until_they_leave_every_team)
{
    struct store *store = running(VISION("[alice]"));
    const char *user = bound(store, "vision");
    assert_true(str_starts(user, "User gkube:alice:"));
    store_set_inventory(store, "teams: {vision: {gpus: 2}, nlp: {members: alice, gpus: 1}}\n");
    store_up(store);
    assert_string_equal(bound(store, "vision"), "");
    assert_string_equal(bound(store, "nlp"), user);

    store_set_inventory(store, VISION("[]"));
    store_up(store);
    store_set_inventory(store, VISION("[alice]"));
    store_up(store);
    assert_true(str_starts(bound(store, "vision"), "User gkube:alice:"));
    assert_string_not_equal(bound(store, "vision"), user);
}

TEST(oidc_members_get_the_api_servers_prefixes)
{
    const char *members = VISION("[{oidc_user: dana}, {oidc_group: ml}]");
    assert_string_equal(bound(running(str_format(OIDC() "%s", members)), "vision"),
                        "User oidc:dana, Group oidc:ml");
    assert_string_equal(
        bound(
            running(str_format(OIDC(", username_prefix: '-', groups_prefix: 'g:'") "%s", members)),
            "vision"),
        "User dana, Group g:ml");
}

TEST(a_removal_that_is_cut_anywhere_ends_the_tokens_and_loses_no_account)
{
    for (size_t cut = 0, count = 1; cut <= count; cut++) {
        struct store *store = running(VISION("[alice, bob]"));
        store_add(store, ROBOT);
        store_set_inventory(store, VISION("[alice]"));
        const struct plan *plan = store_plan(store, &step_teams);
        assert_string_equal(plan->actions[0].summary, "remove bob from the team vision");
        count = plan->count;
        store_follow(store, plan, cut);
        store_up(store);
        const json_t *robot = store_get(store, "ServiceAccount", "vision", "robot");
        assert_string_not_equal(json_text(robot, "metadata.uid"), "old");
        assert_tree(json_at(robot, "imagePullSecrets"), "[{name: registry}]");
        assert_lacks(bound(store, "vision"), "bob");
        assert_string_equal(store_up(store), "");
    }
}

TEST(only_pods_that_may_use_their_token_need_consent)
{
    struct store *store = running(VISION("[alice, bob]"));
    store_add(store, ROBOT);
    store_add(
        store,
        "{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: vision, name: default}}");
    add_pod(store, "plain", "default", true);
    add_pod(store, "launcher", "robot", true);
    add_pod(store, "tokenless", "robot", false);
    store_set_inventory(store, VISION("[alice]"));
    assert_string_equal(harms_of(store_plan(store, &step_teams)),
                        "pod vision/launcher from using the API for up to an hour");
    store_add(store,
              "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {namespace: "
              "vision, name: own}, subjects: [{kind: ServiceAccount, name: default}]}");
    assert_contains(harms_of(store_plan(store, &step_teams)), "vision/plain");
}

TEST(a_subject_that_was_added_by_hand_is_removed)
{
    struct store *store = running(VISION("[alice]"));
    json_push(json_at(store_get(store, "RoleBinding", "vision", MEMBERS_BINDING), "subjects"),
              tree_of("{kind: Group, name: 'system:authenticated'}"));
    assert_contains(store_up(store), "remove system:authenticated from the team vision");
    assert_lacks(bound(store, "vision"), "Group");
}

TEST(a_restore_keeps_the_users_of_just_before)
{
    struct store *store = running(VISION("[alice, bob]"));
    json_t *backup = json_deep_copy(store->objects);
    for (const char *const *settings = LIST_OF(VISION("[alice]"), VISION("[alice, bob]"));
         *settings; settings++) {
        store_set_inventory(store, *settings);
        store_up(store);
    }
    const char *before = bound(store, "vision");
    store_run(store, &step_members_before_restore);
    store->objects = json_deep_copy(backup);
    /* The command is run again after a failure. */
    store_run(store, &step_members_before_restore);
    assert_contains(store_up(store), "remove bob");
    assert_string_equal(bound(store, "vision"), before);
    assert_null(facts_text(store->ctx->facts, MEMBERS_BEFORE_RESTORE));

    store->objects = json_object();
    store_run(store, &step_members_before_restore);
    store->objects = backup;
    assert_contains(notes_of(store_run(store, &step_teams)),
                    "alice, bob must get a new kubeconfig");
    assert_lacks(bound(store, "vision"), str_split(before, ',').items[0]);
}

TEST(a_restore_replaces_accounts_only_if_it_brings_back_replaced_ones)
{
    for (int had_dave = 0; had_dave < 2; had_dave++) {
        struct store *store = running(VISION("[alice]"));
        store_add(store, ROBOT);
        json_t *backup = json_deep_copy(store->objects);
        store_set_inventory(store, had_dave ? VISION("[alice, dave]") : VISION("[alice]"));
        store_up(store);
        store_set_inventory(store, VISION("[alice]"));
        store_up(store);
        store_run(store, &step_members_before_restore);
        store->objects = backup;
        assert_int_equal(str_contains(store_up(store), "end the tokens"), had_dave);
    }
}

TEST(a_members_large_accounts_delay_no_removal)
{
    struct store *store =
        running("teams: {vision: {members: bob, gpus: 1}, nlp: {members: bob, gpus: 1}}\n");
    merge_patch(store_add(store, ROBOT), annotation_patch("filler", str_format("%300000s", "")));
    store_set_inventory(store, "teams: {vision: {gpus: 1}, nlp: {gpus: 1}}\n");
    const struct plan *plan = store_plan(store, &step_teams);
    assert_true(strlen(json_compact(plan->actions[0].object)) < 1000);
    assert_string_equal(plan->actions[1].summary, "remove bob from the team nlp");
}

TEST(a_removed_team_keeps_its_namespace_and_nothing_else)
{
    struct store *store = running(VISION("[alice]"));
    store_set_inventory(store, "");
    assert_true(step_teams.applies(store_read(store, &step_teams)));
    store_up(store);
    assert_non_null(store_get(store, "Namespace", NULL, "vision"));
    assert_null(store_get(store, "RoleBinding", "vision", MEMBERS_BINDING));
    assert_string_equal(
        json_member(
            json_at(store_get(store, "ResourceQuota", "vision", "gkube-share"), "spec.hard"),
            "requests.nvidia.com/gpu"),
        "0");
    assert_false(step_teams.applies(store_read(store, &step_teams)));
}

TEST(a_kubeconfig_is_only_for_a_listed_name)
{
    const struct cluster *cluster =
        cluster_of(OIDC() "teams: {a: {members: [alice, {oidc_user: dana}], gpus: 1}, b: {members: "
                          "alice, gpus: 1}}\n");
    struct member member;
    struct error err = {0};
    assert_int_equal(member_find(cluster, "Alice ", &member, &err), 0);
    assert_string_equal(strlist_join(member.teams, " "), "a b");
    assert_int_equal(member_find(cluster, "alise", &member, &err), -1);
    assert_string_equal(err.hint, "did you mean alice?");
    assert_int_equal(member_find(cluster, "dana", &member, &err), -1);
    assert_contains(err.message, "logs in through the OIDC provider");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_inventory_is_read_as_people_type_it),
        cmocka_unit_test(mistakes_in_the_inventory_are_named),
        cmocka_unit_test(limits_come_before_rights_and_a_second_run_changes_nothing),
        cmocka_unit_test(a_namespace_that_is_someone_elses_is_refused),
        cmocka_unit_test(a_member_has_one_user_until_they_leave_every_team),
        cmocka_unit_test(oidc_members_get_the_api_servers_prefixes),
        cmocka_unit_test(a_removal_that_is_cut_anywhere_ends_the_tokens_and_loses_no_account),
        cmocka_unit_test(only_pods_that_may_use_their_token_need_consent),
        cmocka_unit_test(a_subject_that_was_added_by_hand_is_removed),
        cmocka_unit_test(a_restore_keeps_the_users_of_just_before),
        cmocka_unit_test(a_restore_replaces_accounts_only_if_it_brings_back_replaced_ones),
        cmocka_unit_test(a_members_large_accounts_delay_no_removal),
        cmocka_unit_test(a_removed_team_keeps_its_namespace_and_nothing_else),
        cmocka_unit_test(a_kubeconfig_is_only_for_a_listed_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
