#include "base/retry.h"

#include "tests/unit/test.h"

TEST(the_pause_doubles_up_to_the_longest_or_else_stays)
{
    struct retry growing = {NEVER, 1, 3}, steady = {.deadline = NEVER, .pause = 1};
    assert_true(retry_again(&growing));
    assert_int_equal(growing.pause, 2);
    assert_true(retry_again(&growing));
    assert_int_equal(growing.pause, 3);
    assert_true(retry_again(&steady));
    assert_int_equal(steady.pause, 1);
}

TEST(the_last_pause_ends_at_the_deadline)
{
    struct retry retry = {.deadline = clock_now() + 50, .pause = SECONDS(20)};
    struct error err = {0};
    while (retry_again(&retry))
        continue;
    assert_in_range(clock_now(), retry.deadline, retry.deadline + SECONDS(10));
    assert_int_equal(retry_wait(&retry, "a pod", &err), -1);
    assert_int_equal(err.code, ERROR_TIMEOUT);
    assert_contains(err.message, "a pod");
}

TEST(an_interruption_stops_all_but_cleanup)
{
    struct retry retry = {.deadline = NEVER, .pause = 20};
    struct error err = {0};
    interrupt_request();
    assert_false(retry_again(&retry));
    assert_int_equal(retry_wait(&retry, "a pod", &err), -1);
    assert_int_equal(err.code, ERROR_INTERRUPTED);
    millis began = clock_now();
    assert_true(retry_despite_interrupt(&retry));
    assert_true(clock_now() - began >= retry.pause);
    interrupt_forget();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_pause_doubles_up_to_the_longest_or_else_stays),
        cmocka_unit_test(the_last_pause_ends_at_the_deadline),
        cmocka_unit_test(an_interruption_stops_all_but_cleanup),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
