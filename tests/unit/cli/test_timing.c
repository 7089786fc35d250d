#include "tests/unit/test.h"

#include "base/file.h"
#include "cli/render/render.h"
#include "engine/chain.h"

static const struct host m1 = {.name = "m1"}, g1 = {.name = "g1"};

TEST(a_trace_has_each_action_inside_its_step)
{
    struct error err = {0};
    const char *path = str_format("%s/trace.json", test_directory());
    struct trace *trace = trace_open(path, clock_now(), &err);
    trace_update(trace, &(struct event){EVENT_ACTION, &m1, "tools", .message = "install \"curl\""});
    trace_update(trace, &(struct event){EVENT_ACTION, &g1, "tools", .message = "never ends"});
    clock_sleep(20);
    trace_update(trace, &(struct event){EVENT_STEP_DONE, &m1, "tools", .duration = 5});
    trace_close(trace);

    json_t *records = json_parse(file_read(path, NULL, &err), path, &err);
    json_t *action = json_find(records, "name", "install \"curl\"");
    json_t *step = json_find(records, "name", "tools");
    assert_true(json_long(action, "dur") >= 20000);
    assert_int_equal(json_long(action, "tid"), json_long(step, "tid"));
    assert_true(json_long(step, "ts") <= json_long(action, "ts"));
    assert_int_equal(json_long(step, "ts") + json_long(step, "dur"),
                     json_long(action, "ts") + json_long(action, "dur"));
    assert_int_equal(json_long(json_find(records, "name", "never ends"), "pid"),
                     json_long(json_find(records, "args.name", "g1"), "pid"));
    assert_int_not_equal(json_long(action, "pid"),
                         json_long(json_find(records, "args.name", "g1"), "pid"));
}

TEST(the_chain_names_only_the_links_that_matter)
{
    struct chain_link links[] = {
        {NULL, "connect", 2000, 0}, {&m1, "identity", 40, 0}, {&g1, "driver", 48000, 0}};
    struct run run = {.chain = links, .chain_length = LENGTH(links)};
    assert_string_equal(chain_text(&run), "Slowest chain, 50s: connect 2.0s > g1 driver 48s.\n");
    assert_int_equal(json_array_size(chain_json(&run)), 3);
}

TEST(the_chain_spans_the_command_with_all_that_it_waited_for)
{
    struct chain_link earlier[] = {{NULL, "lock", 20000, 5000}, {NULL, "connect", 22000, 5000}};
    struct chain_link links[] = {{&m1, "tools", 4900, 37100}, {&g1, "driver", 11900, 42100}};
    struct run run = {.chain = links, .chain_length = LENGTH(links)};
    chain_continue(&run, &(struct run){.chain = earlier, .chain_length = LENGTH(earlier)});
    chain_span(&run, 1000, 59000);
    assert_string_equal(chain_text(&run),
                        "Slowest chain, 58s: prepare 4.0s > lock 20s > connect 2.0s > wait 10s > "
                        "m1 tools 4.9s > g1 driver 12s > finish 5.0s.\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_trace_has_each_action_inside_its_step),
        cmocka_unit_test(the_chain_names_only_the_links_that_matter),
        cmocka_unit_test(the_chain_spans_the_command_with_all_that_it_waited_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
