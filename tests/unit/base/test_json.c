#include "tests/unit/test.h"

#include "base/json.h"

TEST(paths_read_and_tolerate_what_is_missing)
{
    json_t *root = json_pack("{s:{s:s, s:i}, s:s}", "a", "b", "text", "n", 7, "x.y", "dotted");
    assert_string_equal(json_text(root, "a.b"), "text");
    assert_int_equal(json_long(root, "a.n"), 7);
    assert_string_equal(json_member(root, "x.y"), "dotted");
    assert_null(json_text(root, "a.n"));
    assert_null(json_at(root, "a.b.c"));
    assert_null(json_at(NULL, "a"));
}

TEST(setting_creates_the_way)
{
    json_t *root = json_pack("{s:i, s:i}", "a", 1, "kept", 2);
    json_put(root, "a.b.c", "x");
    json_put(root, "a.d", NULL);
    assert_string_equal(json_compact(root), "{\"a\":{\"b\":{\"c\":\"x\"},\"d\":null},\"kept\":2}");
}

TEST(lists_convert_and_search)
{
    json_t *array = json_pack("[s, {s:s}, s]", "a", "name", "n", "b");
    assert_ptr_equal(json_find(array, "name", "n"), json_array_get(array, 1));
    assert_null(json_find(array, "name", "other"));
    assert_string_equal(json_pretty(json_from_strlist(json_to_strlist(array))),
                        "[\n  \"a\",\n  \"b\"\n]\n");
    assert_string_equal(strlist_join(json_keys(json_pack("{s:n, s:n}", "z", "a")), ","), "z,a");
}

TEST(parsing_is_strict)
{
    struct error err = {0};
    assert_null(json_parse("{\"a\": 1,\n\"a\": 2}", "daemon.json", &err));
    assert_contains(err.message, "daemon.json:2:");
    assert_null(json_parse("{}}", "daemon.json", &err));
    assert_non_null(json_parse("{}\n", "daemon.json", &err));
}

TEST(break_ends_a_loop_over_an_array)
{
    json_t *array = json_pack("[i, i, i]", 1, 2, 3), *seen = json_array();
    JSON_EACH(item, array) {
        if (json_integer_value(item) == 2)
            break;
        json_push(seen, item);
    }
    assert_string_equal(json_compact(seen), "[1]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_read_and_tolerate_what_is_missing),
        cmocka_unit_test(setting_creates_the_way),
        cmocka_unit_test(lists_convert_and_search),
        cmocka_unit_test(parsing_is_strict),
        cmocka_unit_test(break_ends_a_loop_over_an_array),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
