#include "tests/unit/components/probe.h"

#include "components/rdma/rdma.h"

#define PORT(state, link, rate, mtu, times, width)                                             \
    "found rdma-port 0000:18:00.0|mlx5_0|1|" state "|" link "|InfiniBand|" rate " Gb/sec|" mtu \
    "|MT_1|" times "|" width "|16\n"
#define ACTIVE(rate, mtu, times, width) PORT("4: ACTIVE", "5: LinkUp", rate, mtu, times, width)
#define GOOD ACTIVE("400", "4096", "0", "16")
#define DOWN PORT("1: DOWN", "2: Polling", "10", "", "0", "16")
#define MODULES_FILE "/etc/modules-load.d/gkube-rdma.conf"

static json_t *node_that_had_a_good_port(const char *name)
{
    return json_pack("{s:{s:s, s:{s:s}}}", "metadata", "name", name, "annotations", RDMA_PORTS,
                     json_compact(ports_to_record(worker_context("", GOOD))));
}

static const char *problems_of(const char *lines, bool was_good, bool has_peers)
{
    struct step_context *ctx = worker_context("", str_format(WORKING_T4 "%s", lines));
    if (was_good)
        ctx->node.node = node_that_had_a_good_port("n1");
    if (has_peers)
        context_add_object(ctx, RDMA_NODES,
                           json_pack("{s:[o]}", "items", node_that_had_a_good_port("n2")));
    return strlist_join(rdma_port_problems(ctx), "; ");
}

TEST(only_a_host_with_an_active_port_is_set_up)
{
    const struct step *step = step_named("rdma");
    assert_false(step->applies(worker_context("", "")));
    assert_false(step->applies(worker_context("", DOWN)));
    assert_false(step->applies(worker_context("rdma: false\n", GOOD)));
    assert_true(step->applies(worker_context("", GOOD)));
    const struct plan *plan = plan_of(step, worker_context("", GOOD));
    assert_contains(summaries(plan), "rdma-core");
    assert_contains(text_written(plan, MODULES_FILE), "ib_uverbs\n");
    assert_lacks(summaries(plan_of(step, worker_context("", GOOD "found rdma-vendor-stack yes\n"))),
                 "rdma-core");
}

TEST(a_port_that_is_still_down_after_a_reboot_undoes_nothing)
{
    struct step_context *ctx = worker_context("", DOWN);
    ctx->node.node = node_that_had_a_good_port("n1");
    assert_contains(summaries(plan_of(step_named("rdma"), ctx)), "rdma-core");
    assert_plan(step_named("rdma-ports"), ctx, "");
}

TEST(faults_of_a_port_are_named)
{
    assert_string_equal(problems_of(GOOD, true, true), "");
    assert_string_equal(problems_of(DOWN, false, true), "");
    assert_string_equal(problems_of(DOWN, true, false),
                        "mlx5_0 port 1 is down, and has been active");
    assert_contains(problems_of("", true, false), "0000:18:00.0/1 is gone");
    assert_contains(problems_of(PORT("2: INIT", "5: LinkUp", "400", "", "0", "16"), false, false),
                    "no subnet manager");
    assert_contains(problems_of(ACTIVE("100", "4096", "0", "16"), true, false), "has run at 400");
    assert_contains(problems_of(ACTIVE("100", "4096", "0", "16"), false, true),
                    "other nodes at 400");
    assert_contains(problems_of(ACTIVE("400", "2048", "0", "16"), false, true), "MTU of 2048");
    assert_contains(problems_of(ACTIVE("400", "4096", "0", "8"), false, false), "x8");
    assert_contains(problems_of(ACTIVE("400", "4096", "5", "16"), false, false), "down 5 times");
    assert_string_equal(
        problems_of(ACTIVE("400", "4096", "5", "16") "found rdma-uptime 9000000\n", false, false),
        "");
    assert_contains(problems_of(GOOD "found rdma-memlock 8388608\n", false, false), "LimitMEMLOCK");
}

static const char *gpudirect_with(const char *lines)
{
    return strlist_join(
        gpudirect_problems(worker_context("", str_format(WORKING_T4 GOOD "%s", lines))), "; ");
}

TEST(gpudirect_needs_the_open_module_or_peermem_and_no_acs)
{
    assert_contains(gpudirect_with(""), "cannot work");
    assert_string_equal(gpudirect_with("module nvidia_peermem\n"), "");
    assert_string_equal(gpudirect_with("found rdma-open-module yes\n"), "");
    assert_contains(gpudirect_with("module nvidia_peermem\nfound rdma-acs 0000:17:00.0\n"), "ACS");
}

/* An adapter below a root port and a switch's two ports. Only the lower of those lacks ACS. */
#define SYSFS                                                                              \
    "root=pci/0000:15:01.0; up=$root/0000:16:00.0; down=$up/0000:17:00.0; "                \
    "card=$down/0000:18:00.0\n"                                                            \
    "port=class/infiniband/mlx5_0/ports/1; mkdir -p $card $port/counters bin\n"            \
    "ln -s $PWD/$card class/infiniband/mlx5_0/device; touch $card/vendor $card/class\n"    \
    "config() { head -c 256 /dev/zero; printf "                                            \
    "'\\1\\0\\201\\20\\0\\0\\0\\0\\15\\0\\1\\0\\0\\0'$1'\\0'; }\n"                         \
    "config '\\35' >$root/config; config '\\35' >$up/config; config '\\0' >$down/config\n" \
    "echo '4: ACTIVE' >$port/state; echo '5: LinkUp' >$port/phys_state\n"                  \
    "echo InfiniBand >$port/link_layer; echo '400 Gb/sec (4X NDR)' >$port/rate\n"          \
    "echo 7 >$port/counters/link_downed; echo MT_1 >class/infiniband/mlx5_0/board_id\n"    \
    "echo 8 >$card/current_link_width; echo 16 >$card/max_link_width\n"                    \
    "echo 'echo \"  active_mtu: 4096 (5)\"' >bin/ibv_devinfo; chmod +x bin/*\n"            \
    "PATH=$PWD/bin:$PATH; systemctl() { :; }; alias systemd-detect-virt=false\n"

TEST(the_probe_reads_ports_and_acs_from_sysfs)
{
    const char *folder = test_directory(),
               *probe = replaced(probe_script(RDMA_PROBE), "/sys/", str_format("%s/", folder));
    const struct facts *facts =
        facts_of(shell_output(str_format("cd %s\n%s%s", folder, SYSFS, probe), NULL));
    assert_string_equal(strlist_join(facts_found(facts, "rdma-port"), "\n"),
                        "0000:18:00.0|mlx5_0|1|4: ACTIVE|5: LinkUp|InfiniBand|400 Gb/sec (4X "
                        "NDR)|4096|MT_1|7|8|16");
    assert_string_equal(strlist_join(facts_found(facts, "rdma-acs"), " "), "0000:16:00.0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_host_with_an_active_port_is_set_up),
        cmocka_unit_test(a_port_that_is_still_down_after_a_reboot_undoes_nothing),
        cmocka_unit_test(faults_of_a_port_are_named),
        cmocka_unit_test(gpudirect_needs_the_open_module_or_peermem_and_no_acs),
        cmocka_unit_test(the_probe_reads_ports_and_acs_from_sysfs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
