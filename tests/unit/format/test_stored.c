#include "tests/unit/test.h"

#include "format/stored.h"

static void add_two(json_t *record)
{
    json_push(record, json_integer(2));
}

static void add_four(json_t *record)
{
    json_push(record, json_integer(4));
}

static const struct stored_format fourth = {4, ERROR_INVALID_FILE, {[1] = add_two, [3] = add_four}};

static const char *migrated(const char *found)
{
    struct error err = {0};
    json_t *record = json_array();
    if (stored_migrate_text(&fourth, found, record, "the file", &err) == 0)
        return json_compact(record);
    assert_int_equal(err.code, ERROR_INVALID_FILE);
    return str_copy(err.message);
}

TEST(older_formats_take_each_later_migration_in_order)
{
    assert_string_equal(migrated("1"), "[2,4]");
    assert_string_equal(migrated("2"), "[4]");
    assert_string_equal(migrated("4"), "[]");
}

TEST(newer_and_unnumbered_formats_are_refused)
{
    assert_contains(migrated("5"), "the file has format 5, written by a newer gkube");
    assert_contains(migrated("0"), "no valid format number");
    assert_contains(migrated("one"), "no valid format number");
    assert_contains(migrated(NULL), "no valid format number");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(older_formats_take_each_later_migration_in_order),
        cmocka_unit_test(newer_and_unnumbered_formats_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
