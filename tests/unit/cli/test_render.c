#include "tests/unit/components/context.h"

#include <pty.h>
#include <unistd.h>

#include "base/secret.h"
#include "cli/render/render.h"
#include "engine/internal.h"
#include "workflows/workflows.h"

#define ACTIVITY "driver-packages: install linux-headers-6.8.0-45-generic, nvidia-open-580"

static struct board_row *rows_of(size_t count)
{
    struct board_row *rows = NEW_ARRAY(struct board_row, count);
    for (size_t i = 0; i < count; i++)
        rows[i] =
            (struct board_row){str_format("gpu%03zu", i + 1), ACTIVITY, .done = 1, .total = 2};
    return rows;
}

static struct strlist picture(const struct board_row *rows, size_t count, size_t width)
{
    setenv("NO_COLOR", "1", 1);
    struct strlist lines = board_lines(rows, count, SECONDS(65), width, 23);
    assert_in_range(lines.count, 1, 23);
    STRLIST_EACH(line, lines)
        assert_in_range(strlen(line), 1, width);
    return lines;
}

TEST(a_few_hosts_get_a_line_each_cut_to_the_width)
{
    struct strlist wide = picture(rows_of(3), 3, 200), narrow = picture(rows_of(3), 3, 80);
    assert_int_equal(wide.count, 3);
    assert_string_equal(wide.items[2], "gpu003  [########        ]  1m05s  " ACTIVITY);
    assert_true(str_ends(narrow.items[2], "..."));
}

TEST(many_hosts_fold_and_a_failed_one_stands_out)
{
    struct board_row *rows = rows_of(200);
    rows[6] = (struct board_row){"gpu007", "failed", .outcome = OUTCOME_FAILED};
    for (size_t width = 80; width <= 200; width += 120) {
        struct strlist lines = picture(rows, 200, width);
        assert_int_equal(lines.count, 2);
        assert_true(str_starts(lines.items[0], "gpu[001-006,008-200] "));
        assert_true(str_starts(lines.items[1], "gpu007 ") && str_ends(lines.items[1], "failed"));
    }
}

TEST(hosts_that_do_not_fit_are_counted)
{
    struct board_row *rows = rows_of(200);
    for (size_t i = 0; i < 200; i++)
        snprintf(rows[i].activity, sizeof(rows[i].activity), "step %zu", i);
    assert_string_equal(picture(rows, 200, 80).items[22], "and 178 more");
}

TEST(a_line_is_never_cut_inside_a_character)
{
    struct board_row row = {"a", .activity = "ééééééééééééééééééé"};
    for (size_t width = 1; width < 60; width++) {
        const char *line = picture(&row, 1, width).items[0];
        assert_string_equal(str_printable(line), line);
    }
}

TEST(junit_escapes_what_hosts_print)
{
    struct error err = {0};
    error_set(&err, ERROR_CHECK, "<a> & \"b\"");
    error_set_detail(&err, "]]>\033[31m\xff");
    struct run *run = run_of(&workflow_verify, "", "");
    run_host_fail(run, &run->hosts[1], "connect", &err);
    const char *report = junit_report(run, NULL, NULL);
    run_free(run);

    assert_contains(report, "failures=\"1\"");
    assert_contains(report, "message=\"n1: connect: &#60;a&#62; &#38; &#34;b&#34;\"");
    assert_contains(report, "]]&#62;?[31m?");
}

TEST(junit_holds_no_secret)
{
    struct error err = {0};
    secret_register("0123456789abcdef");
    error_set(&err, ERROR_API, "refused 0123456789abcdef");
    struct run *run = run_of(&workflow_verify, "", "");
    const char *report = junit_report(run, NULL, &err);
    run_free(run);
    assert_lacks(report, "0123456789abcdef");
}

TEST(colour_needs_a_terminal_and_no_objection)
{
    int primary, secondary;
    assert_int_equal(openpty(&primary, &secondary, NULL, NULL, NULL), 0);
    FILE *terminal = fdopen(secondary, "w"), *file = tmpfile();
    setenv("TERM", "xterm", 1);
    setenv("NO_COLOR", "", 1);
    assert_string_equal(paint(terminal, COLOR_RED, "a"), "\033[31ma\033[0m");
    assert_string_equal(paint(file, COLOR_RED, "a"), "a");
    setenv("NO_COLOR", "1", 1);
    assert_string_equal(paint(terminal, COLOR_RED, "a"), "a");
    unsetenv("NO_COLOR");
    setenv("TERM", "dumb", 1);
    assert_string_equal(paint(terminal, COLOR_RED, "a"), "a");
    fclose(file);
    fclose(terminal);
    close(primary);
}

TEST(plain_progress_has_a_line_for_each_action_and_none_for_a_step)
{
    const struct host host = {.name = "g1"};
    struct event action = {EVENT_ACTION, &host, "tools", .message = "install curl"};
    struct event step = {EVENT_STEP_DONE, &host, "tools", .outcome = OUTCOME_CHANGED};
    assert_string_equal(event_text(&action, DETAIL_PROGRESS), "g1: tools: install curl\n");
    assert_string_equal(event_text(&step, DETAIL_PROGRESS), "");
    assert_contains(event_text(&step, DETAIL_ALL), "g1: tools: changed in ");
}

TEST(hosts_with_the_same_unknown_checks_share_a_line)
{
    setenv("NO_COLOR", "1", 1);
    assert_string_equal(unknown_checks_text(json_object()), "");
    assert_string_equal(
        unknown_checks_text(tree_of("{g1: [node, plugin], m1: [node], g2: [node, plugin]}")),
        "g[1-2]: unknown, could not check: node, plugin\nm1: unknown, could not check: node\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hosts_with_the_same_unknown_checks_share_a_line),
        cmocka_unit_test(a_few_hosts_get_a_line_each_cut_to_the_width),
        cmocka_unit_test(many_hosts_fold_and_a_failed_one_stands_out),
        cmocka_unit_test(hosts_that_do_not_fit_are_counted),
        cmocka_unit_test(a_line_is_never_cut_inside_a_character),
        cmocka_unit_test(junit_escapes_what_hosts_print),
        cmocka_unit_test(junit_holds_no_secret),
        cmocka_unit_test(colour_needs_a_terminal_and_no_objection),
        cmocka_unit_test(plain_progress_has_a_line_for_each_action_and_none_for_a_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
