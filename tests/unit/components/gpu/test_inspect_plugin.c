#include "tests/unit/components/context.h"

#include "base/defaults.h"
#include "components/gpu/gpushare/gpushare.h"

#define GPUSHARE "gpu: {sharing: gpushare}"
#define THERE "path /usr/local/bin/kubectl-inspect-gpushare\n"

static struct step_context *master_with(const char *lines, const char *record)
{
    return master_context(GPUSHARE, with_file(lines, STATE_DIR "/inspect-gpushare", record));
}

static size_t installs(const struct step_context *ctx)
{
    return plan_of(&step_inspect_plugin, ctx)->count;
}

TEST(only_masters_of_a_cluster_with_gpushare_get_it)
{
    assert_true(step_inspect_plugin.applies(master_context(GPUSHARE, "")));
    assert_false(step_inspect_plugin.applies(worker_context(GPUSHARE, "")));
    assert_false(step_inspect_plugin.applies(master_context("", "")));
}

TEST(it_replaces_only_an_older_copy_of_its_own)
{
    assert_int_equal(installs(master_context(GPUSHARE, "")), 1);
    assert_int_equal(installs(master_with("", GKUBE_VERSION "\n")), 1);
    assert_int_equal(installs(master_with(THERE, "0.0.1\n")), 1);
    assert_int_equal(installs(master_with(THERE, "99.0.0\n")), 0);
    assert_int_equal(installs(master_context(GPUSHARE, THERE)), 0);
    assert_int_equal(installs(master_with(THERE, "0.0.1\nno libssh\n")), 0);
}

TEST(where_it_cannot_run_it_is_not_tried_again)
{
    struct step_context *ctx = master_with("", GKUBE_VERSION "\nno libssh\n");
    assert_int_equal(installs(ctx), 0);
    assert_contains(notes_of(plan_of(&step_inspect_plugin, ctx)), "(no libssh)");
    assert_lacks(script_variable(plan_of(&step_undo_inspect_plugin, ctx)->actions, "files"),
                 "/usr/local/bin");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_masters_of_a_cluster_with_gpushare_get_it),
        cmocka_unit_test(it_replaces_only_an_older_copy_of_its_own),
        cmocka_unit_test(where_it_cannot_run_it_is_not_tried_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
