#include "tests/unit/test.h"

#include "base/clock.h"

TEST(durations_parse)
{
    millis duration = 0;
    assert_true(duration_parse("90", &duration));
    assert_int_equal(duration, SECONDS(90));
    assert_true(duration_parse("1h30m5s", &duration));
    assert_int_equal(duration, MINUTES(90) + SECONDS(5));
    assert_true(duration_parse("2d", &duration));
    assert_int_equal(duration, MINUTES(48 * 60));
    const char *bad[] = {"", "m", "-1", "1m30", "1.5h", "1w", "5ms", "99999999999999999999"};
    for (size_t i = 0; i < LENGTH(bad); i++)
        assert_false(duration_parse(bad[i], &duration));
}

TEST(durations_print)
{
    assert_string_equal(duration_text(450), "0.4s");
    assert_string_equal(duration_text(SECONDS(12)), "12s");
    assert_string_equal(duration_text(SECONDS(185)), "3m05s");
    assert_string_equal(duration_text(MINUTES(62)), "1h02m");
}

TEST(timestamps_sort_as_text)
{
    assert_int_equal(strlen(clock_timestamp(0)), strlen("2026-01-31T12:00:00Z"));
    assert_true(strcmp(clock_timestamp(0), clock_timestamp(MINUTES(60))) < 0);
}

/* Last, because an interruption cannot be taken back. */
TEST(waits_end_at_the_deadline_or_an_interruption)
{
    struct error err = {0};
    millis deadline = clock_now() + 20;
    assert_int_equal(deadline_check(NEVER, "tea", &err), 0);
    clock_sleep(20);
    assert_int_equal(deadline_check(deadline, "tea", &err), -1);
    assert_string_equal(err.message, "timed out waiting for tea");

    interrupt_request();
    clock_sleep(MINUTES(1));
    assert_true(clock_now() < deadline + SECONDS(30));
    assert_int_equal(deadline_check(NEVER, "tea", &err), -1);
    assert_int_equal(err.code, ERROR_INTERRUPTED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_parse),
        cmocka_unit_test(durations_print),
        cmocka_unit_test(timestamps_sort_as_text),
        cmocka_unit_test(waits_end_at_the_deadline_or_an_interruption),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
