#include "tests/unit/components/context.h"

#include "components/objects.h"

static bool covers(const char *live, const char *wanted)
{
    return api_object_covers(tree_of(live), tree_of(wanted));
}

TEST(what_the_server_adds_or_omits_is_no_drift)
{
    assert_true(
        covers("{a: 1, uid: x, list: [{n: b}, {n: a, default: 1}]}", "{a: 1, list: [{n: a}]}"));
    assert_true(covers("{a: 1}", "{a: 1, flag: false, text: '', list: [], map: {}}"));
}

TEST(a_changed_or_missing_value_is_drift)
{
    assert_false(covers("{a: {b: 2}}", "{a: {b: 1}}"));
    assert_false(covers("{flag: true}", "{flag: false}"));
    assert_false(covers("{list: [{n: b}]}", "{list: [{n: a}]}"));
    assert_false(covers("{args: [b, a]}", "{args: [a, b]}"));
    assert_false(api_object_covers(NULL, tree_of("{kind: Pod}")));
}

TEST(a_field_that_is_no_longer_wanted_is_noticed)
{
    struct step_context *ctx = master_context("", "");
    struct plan first = {.ctx = ctx}, second = {.ctx = ctx};
    plan_objects(&first, (struct object_set){
                             .objects = tree_of(
                                 "[{apiVersion: v1, kind: A, metadata: {name: a}, old: 1}]")});
    context_follow(ctx, &first);
    plan_objects(&second,
                 (struct object_set){
                     .objects = tree_of("[{apiVersion: v1, kind: A, metadata: {name: a}}]")});
    assert_string_equal(summaries(&second), "apply A a");
}

TEST(credentials_are_masked_in_diffs)
{
    for (const char *const *line =
             LIST_OF("  password = \"hunter2\"", "  auth = 'hunter2'", "identitytoken = 'hunter2'",
                     "\"https-proxy\": \"http://me:hunter2@proxy:3128\",",
                     "//nas/a /a cifs user=me,Password=hunter2 0 0");
         *line; line++) {
        struct action action = {ACTION_FILE, .old_text = str_format("%s\n", *line),
                                .file.text = str_format("%s\nurl = 'https://a/b'\n", *line)};
        assert_lacks(action_diff(&action), "hunter2");
        assert_contains(action_diff(&action), "[secret]\n+url = 'https://a/b'\n");
    }
}

TEST(a_new_mode_alone_restarts_nothing)
{
    struct plan plan = {.ctx = worker_context("", with_file(RUNNING("s"), "/a", "text"))};
    plan_file(&plan, (struct file_change){"/a", "text", .mode = 0600, .pending = "s"});
    plan_service(&plan, (struct service_state){.name = "s"});
    assert_string_equal(summaries(&plan), "set the mode of /a to 600");
}

TEST(starting_a_stopped_service_disrupts_nothing)
{
    struct plan plan = {.ctx = worker_context("", "")};
    plan_service(&plan, (struct service_state){.name = "s", .restart_effects = EFFECT_DISRUPT});
    assert_string_equal(summaries(&plan), "start s");
    assert_int_equal(plan_effects(&plan), 0);
}

TEST(more_credentials_are_masked_in_diffs)
{
    struct action action = {ACTION_FILE, .file.text =
                                             "//nas/a /a cifs user=me,pass=hunter2 0 0\n"
                                             "\"http-proxy\": \"me:hunter2@proxy:3128\"\n"};
    assert_lacks(action_diff(&action), "hunter2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_the_server_adds_or_omits_is_no_drift),
        cmocka_unit_test(a_changed_or_missing_value_is_drift),
        cmocka_unit_test(a_field_that_is_no_longer_wanted_is_noticed),
        cmocka_unit_test(credentials_are_masked_in_diffs),
        cmocka_unit_test(a_new_mode_alone_restarts_nothing),
        cmocka_unit_test(starting_a_stopped_service_disrupts_nothing),
        cmocka_unit_test(more_credentials_are_masked_in_diffs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
