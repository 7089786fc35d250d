/* What a command prints at its end. */
#include "tests/unit/cli/gkube.h"

#include "base/defaults.h"
#include "cli/cli.h"

static void write_unreachable_inventory(void)
{
    write_home_file("~/inventory.yml",
                    "masters: ['127.0.0.1:1']\nnodes: [{name: g1, maintenance: true}]\n");
}

static const json_t *result(void)
{
    return json_parse(str_last_lines(out, 1), "", &test_error);
}

TEST(quiet_json_is_only_the_result)
{
    write_unreachable_inventory();
    assert_int_equal(gkube("status --json"), EXIT_FAILED);
    assert_true(str_lines(out).count > 1);
    assert_int_equal(gkube("status --json -q"), EXIT_FAILED);
    assert_int_equal(str_lines(out).count, 1);
    assert_string_equal(json_text(result(), "type"), "result");
    assert_contains(errors, "cannot connect");

    write_home_file("~/inventory.yml", "masters: [a, b]\n");
    assert_int_equal(gkube("validate --json -q"), EXIT_DONE);
    assert_int_equal(str_lines(out).count, 1);
    assert_contains(errors, "warning: ");
}

TEST(the_version_comes_as_text_or_json)
{
    assert_int_equal(gkube("--version"), EXIT_DONE);
    assert_string_equal(out, "gkube " GKUBE_VERSION "\n");
    for (const char *const *line = LIST_OF("--version --json", "--json --version"); *line; line++) {
        assert_int_equal(gkube("%s", *line), EXIT_DONE);
        assert_string_equal(json_text(result(), "version"), GKUBE_VERSION);
    }
    assert_int_equal(gkube("--version up"), EXIT_USAGE);
}

TEST(the_last_hint_is_about_what_failed)
{
    write_unreachable_inventory();
    assert_int_equal(gkube("status --json"), EXIT_FAILED);
    const char *own = json_text(json_array_get(json_at(result(), "hosts"), 0), "error.hint");
    assert_non_null(own);
    assert_contains(json_text(result(), "error.hint"), own);
    assert_contains(json_text(result(), "error.hint"), json_text(result(), "log"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SSH_TEST(quiet_json_is_only_the_result),
        SSH_TEST(the_version_comes_as_text_or_json),
        SSH_TEST(the_last_hint_is_about_what_failed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
