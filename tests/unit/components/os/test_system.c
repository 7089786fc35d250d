#include "tests/unit/components/context.h"

#include "components/os/system/system.h"

#define FSTAB "/etc/fstab"
#define IN_FORCE                                                          \
    "module overlay\nmodule br_netfilter\nsysctl net.ipv4.ip_forward 1\n" \
    "sysctl net.bridge.bridge-nf-call-iptables 1\nsysctl net.bridge.bridge-nf-call-ip6tables 1\n"

TEST(only_swap_lines_of_fstab_are_commented_out)
{
    struct step_context *ctx =
        worker_context("", with_file(IN_FORCE, FSTAB,
                                     "# a swap b\n/dev/a /swap ext4 rw 0 1\n\n"
                                     "  /swap.img\tnone\tswap\tsw\t0 0"));
    struct plan *plan = plan_of(&step_system, ctx);
    assert_string_equal(
        text_written(plan, FSTAB),
        "# a swap b\n/dev/a /swap ext4 rw 0 1\n\n#gkube#   /swap.img\tnone\tswap\tsw\t0 0");
    context_follow(ctx, plan);
    assert_plan(&step_system, ctx, "");
}

TEST(swap_goes_unless_the_kubelet_accepts_it)
{
    const char *lines = with_file("swap /dev/zram0\nswap-unit dev-zram0.swap\n", FSTAB, "a b swap");
    const struct action *off =
        action_with(plan_of(&step_system, worker_context("", lines)), "swap");
    assert_string_equal(script_variable(off, "units"), "dev-zram0.swap");

    struct step_context *ctx = worker_context("kubernetes: {kubelet: {failSwapOn: false}}", lines);
    assert_lacks(summaries(plan_of(&step_system, ctx)), "swap");
    assert_lacks(summaries(plan_of(&step_system, ctx)), FSTAB);
}

TEST(a_sysctl_changed_by_hand_is_applied_again)
{
    struct step_context *ctx = worker_context("", IN_FORCE "sysctl net.ipv4.ip_forward 0\n");
    context_follow(ctx, plan_of(&step_system, ctx));
    assert_plan(&step_system, ctx, "apply /etc/sysctl.d/99-zz-gkube.conf");
}

TEST(swap_that_would_return_is_turned_off_before_the_kubelet)
{
    const char *line = "#gkube# /dev/sdb2 none swap sw,comment=cloudconfig 0 0\n";
    assert_contains(
        summaries(plan_of(&step_system, worker_context("", with_file("", "/etc/fstab", line)))),
        "gkube-swap.conf");
    assert_contains(summaries(plan_of(&step_system, worker_context("", "swap /dev/zram0\n"))),
                    "gkube-swap.conf");
    assert_lacks(summaries(plan_of(&step_system, worker_context("", ""))), "gkube-swap.conf");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_swap_lines_of_fstab_are_commented_out),
        cmocka_unit_test(swap_goes_unless_the_kubelet_accepts_it),
        cmocka_unit_test(a_sysctl_changed_by_hand_is_applied_again),
        cmocka_unit_test(swap_that_would_return_is_turned_off_before_the_kubelet),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
