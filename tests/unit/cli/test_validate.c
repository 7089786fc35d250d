#include "tests/unit/cli/gkube.h"

#include "cli/cli.h"
#include "inventory/inventory.h"

TEST(the_streamed_result_is_the_whole_description)
{
    write_home_file("~/inventory.yml", "ssh: {user: u, port: 23}\nlabels: {a: b}\nmasters: m\n"
                                       "nodes: ['g[1:2]', {name: h, labels: {c: d}}]\n");
    assert_int_equal(gkube("validate --json"), EXIT_DONE);
    const struct cluster *cluster =
        inventory_load(path_resolve("~/inventory.yml", "."), &test_error);
    assert_string_equal(out, str_format("{\"schema_version\":1,\"type\":\"result\",\"ok\":true,"
                                        "\"exit_status\":0,\"error\":null,%s\n",
                                        json_compact(inventory_describe(cluster)) + 1));
}

TEST(a_value_past_the_limit_gives_a_result)
{
    write_home_file("~/inventory.yml",
                    str_format("data_dir: /%01048576d\nmasters: m\nnodes: g[1:9]\n", 0));
    for (const char *const *command = LIST_OF("validate", "up"); *command; command++) {
        assert_int_equal(gkube("%s --json", *command), EXIT_USAGE);
        const json_t *result = json_parse(out, "", &test_error);
        assert_string_equal(json_text(result, "error.code"), "inventory");
        assert_contains(json_text(result, "error.message"), "data_dir is 1048577 bytes long");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SSH_TEST(the_streamed_result_is_the_whole_description),
        SSH_TEST(a_value_past_the_limit_gives_a_result),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
