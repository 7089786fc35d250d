/* What the tools of an acceptance test print, how figures are judged, and the report. */
#include "tests/unit/components/context.h"

#include "cli/render/render.h"
#include "components/objects.h"
#include "workflows/acceptance/acceptance.h"
#include "workflows/acceptance/outputs.h"
#include "workflows/workflows.h"

#define ENDED "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 68.4\n"
#define OLD_TABLE                                                        \
    "#  size count type redop time algbw busbw error time algbw busbw\n" \
    "h:1:1 [0] NCCL INFO a line of the log amid the table\n"             \
    "   1024 256 float sum 35.2 0.03 0.05 N/A 34.0 0.03 0.06\n"          \
    "   8589934592 2147483648 float sum 63000 130 231.5 N/A 63100 129 230\n"
#define NEW_TABLE                                               \
    "#  size count type redop root time algbw busbw #wrong\r\n" \
    "   8589934592 2147483648 float sum -1 31000 270 472.5 0\r\n"

TEST(the_bandwidth_is_that_of_the_largest_size_in_a_run_that_ended)
{
    assert_string_equal(figure_text(nccl_tests_parse(OLD_TABLE ENDED).bandwidth), "232");
    assert_string_equal(figure_text(nccl_tests_parse(NEW_TABLE ENDED).bandwidth), "472");
    assert_true(nccl_tests_parse(OLD_TABLE).bandwidth <= 0);
    assert_false(nccl_tests_parse(OLD_TABLE ENDED).is_wrong);
    assert_true(nccl_tests_parse(NEW_TABLE "# Out of bounds values : 12 FAILED\n").is_wrong);
}

TEST(a_fall_back_to_tcp_is_seen_in_the_log)
{
    assert_true(all_reduce_parse("h [0] NCCL INFO Using network Socket\n").used_tcp);
    struct all_reduce good =
        all_reduce_parse("NCCL INFO Using network IB\nbus bandwidth: 21.5 GB/s");
    assert_false(good.used_tcp);
    assert_string_equal(figure_text(good.bandwidth), "21.5");
    assert_true(all_reduce_parse("bus bandwidth: nan GB/s").bandwidth <= 0);
}

TEST(perftest_is_read_in_either_unit)
{
    const char *table = " #bytes #iterations BW peak[%1$s] BW average[%1$s] MsgRate[Mpps]\n";
    for (const char *const *unit = LIST_OF("MB/sec", "MiB/sec", "Gb/sec"); *unit; unit++) {
        const char *log =
            str_format("%s 65536 5000 999 100 0.3\n", str_replace(table, "%1$s", *unit));
        assert_string_equal(figure_text(ib_write_bw_parse(log)), **unit == 'G' ? "100" : "0.839");
    }
    assert_true(ib_write_bw_parse(table) <= 0);
}

static const char *dcgm_log(const char *tests)
{
    const char *yaml = str_format("DCGM Diagnostic: {test_categories: [{tests: [%s]}]}", tests);
    return str_format("Started host engine\n%s\nmore words\n", json_compact(tree_of(yaml)));
}

TEST(dcgm_gives_results_by_gpu_and_errors_of_no_gpu)
{
    const char *problem;
    json_t *results = dcgm_parse(
        dcgm_log("{name: pcie, results: [{entity_group: GPU, entity_id: 1, status: Fail, warnings: "
                 "[{warning: slow}], info: [\"Host to GPU bandwidth:\\t\\t3.5 GB/s\"]}]},"
                 "{name: software, test_summary: {status: Fail, warnings: [{warning: no lib}]}}"),
        &problem);
    assert_string_equal(json_compact(results),
                        "[{\"gpu\":1,\"test\":\"pcie\",\"status\":\"Fail\",\"message\":\"slow\","
                        "\"figures\":{\"pcie-to-gpu\":3.5}},{\"gpu\":null,\"test\":\"software\","
                        "\"status\":\"Fail\",\"message\":\"no lib\",\"figures\":{}}]");
    assert_null(dcgm_parse(dcgm_log(""), &problem));
    assert_null(dcgm_parse("{\"DCGM Diagnostic\": {\"runtime_error\": \"busy\"}}", &problem));
    assert_string_equal(problem, "busy");
}

static json_t *measured(json_t *checks, const char *node, double value, const char *hardware)
{
    json_t *check = check_add(checks, node, "compute", "GPU 0", PASSED, NULL);
    check_set_figure(check, value, "GFLOPS", hardware);
    return check;
}

TEST(a_figure_is_compared_with_the_same_hardware_the_known_figure_and_its_last)
{
    json_t *checks = json_array();
    json_t *good = measured(checks, "a", 100, "T4"), *weak = measured(checks, "b", 60, "T4"),
           *other = measured(checks, "c", 10, "K80"), *all = measured(checks, "d", 300, "H100"),
           *aged = measured(checks, "e", 150, "L4");
    json_set(all, "known", json_real(400));
    figures_judge(checks, tree_of("e: [{test: compute, subject: GPU 0, hardware: L4, value: 200}]"),
                  0.85);
    assert_string_equal(json_text(good, "status"), PASSED);
    assert_string_equal(json_text(other, "status"), PASSED);
    assert_string_equal(json_text(weak, "message"),
                        "60 GFLOPS is 60% of the same hardware elsewhere");
    assert_contains(json_text(all, "message"), "75% of what such a system should have");
    assert_contains(json_text(aged, "message"), "75% of its last run");
}

TEST(a_figure_that_failed_is_not_recorded)
{
    json_t *before = json_array(), *now = json_array();
    measured(before, "a", 100, "T4");
    measured(now, "a", 50, "T4");
    json_t *record = figures_to_record(before, "a", NULL);
    figures_judge(now, json_pack("{s:o}", "a", record), 0.85);
    assert_int_equal(json_array_size(record), 1);
    assert_true(json_equal(figures_to_record(now, "a", record), record));
}

#define MARKUP "<i x=\"'>&amp;"

TEST(text_from_hosts_stays_text_in_the_report)
{
    json_t *checks = json_array();
    check_set_figure(check_add(checks, MARKUP, MARKUP, MARKUP, FAILED, MARKUP), 1, MARKUP, MARKUP);
    json_t *result = json_pack(
        "{s:o, s:{s:s}, s:[{s:i, s:[s, s]}], s:[{s:s, s:s, s:s, s:{s:i, s:s}}]}", "checks", checks,
        "cluster", "name", MARKUP, "pairs", "round", 1, "nodes", MARKUP, "b", "hosts", "name",
        MARKUP, "driver", MARKUP, "status", MARKUP, "gpus", "found", 1, "model", MARKUP);
    const char *page = acceptance_page(result, &(struct error){.message = MARKUP});
    assert_contains(page, "&#60;i x=&#34;");
    assert_lacks(page, "<i ");
    assert_lacks(page, "x=\"");
    assert_lacks(page, ";&amp;<");
}

TEST(a_gpu_keeps_its_column_where_another_was_not_tested)
{
    json_t *checks = json_array();
    json_put(measured(checks, "a", 100, "T4"), "subject", "GPU 1 (GPU-aa)");
    measured(checks, "b", 100, "T4");
    const char *page = acceptance_page(json_pack("{s:o}", "checks", checks), NULL);
    assert_contains(page, "<th>GPU 0</th><th>GPU 1</th>");
    assert_contains(page, "<th>a</th><td></td><td class");
}

static json_t *pod_over(const char *layer, bool over_tcp)
{
    const char *port =
        str_format("found rdma-port p|mlx5_0|1|4: ACTIVE|5: LinkUp|%s|200|||||\n", layer);
    struct run *run = run_of(&workflow_acceptance, "", str_format(JOINED WORKING_T4 "%s", port));
    return json_at(all_reduce_pod(run, &run->hosts[1], over_tcp, 0, 2), "spec");
}

TEST(with_rdma_nccl_may_not_use_tcp_and_without_it_no_gpu_is_taken)
{
    json_t *spec = pod_over("InfiniBand", false), *container = first_container(spec);
    assert_tree(json_at(container, "env"),
                "[{name: NVIDIA_MOFED, value: enabled}, {name: NCCL_NET, value: IB}]");
    assert_tree(json_at(container, "resources"), "limits: {nvidia.com/gpu: '1'}");
    assert_null(json_at(spec, "hostNetwork"));
    assert_true(json_is_true(json_at(pod_over("Ethernet", false), "hostNetwork")));
    assert_lacks(json_compact(json_at(first_container(pod_over("", true)), "resources")), "gpu");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_bandwidth_is_that_of_the_largest_size_in_a_run_that_ended),
        cmocka_unit_test(a_fall_back_to_tcp_is_seen_in_the_log),
        cmocka_unit_test(perftest_is_read_in_either_unit),
        cmocka_unit_test(dcgm_gives_results_by_gpu_and_errors_of_no_gpu),
        cmocka_unit_test(a_figure_is_compared_with_the_same_hardware_the_known_figure_and_its_last),
        cmocka_unit_test(a_figure_that_failed_is_not_recorded),
        cmocka_unit_test(text_from_hosts_stays_text_in_the_report),
        cmocka_unit_test(a_gpu_keeps_its_column_where_another_was_not_tested),
        cmocka_unit_test(with_rdma_nccl_may_not_use_tcp_and_without_it_no_gpu_is_taken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
