#include "tests/unit/components/context.h"

#include "components/os/packages/packages.h"

#define HGX WORKING_T4 "pci 0000:03:00.0 0x068000 0x22a3 \n"
#define ROCKY "os rocky\nos-version 9.5\n"
#define OLDER "driver-installed 570.172.08\n"

static const char *planned(const char *lines)
{
    return summaries(plan_of(&step_fabric_manager, worker_context("", lines)));
}

TEST(only_nvswitches_call_for_it)
{
    assert_true(step_fabric_manager.applies(worker_context("", HGX)));
    assert_true(step_fabric_manager.applies(worker_context("", WORKING_T4 "flag nvlink5\n")));
    assert_false(step_fabric_manager.applies(
        worker_context("", WORKING_T4 "pci 0000:00:08.0 0x068000 0x03ef forcedeth\n"
                                      "pci 0000:03:00.0 0x068000 0x22a3 vfio-pci\n")));
}

TEST(it_has_exactly_the_drivers_version_under_each_of_its_names)
{
    assert_string_equal(planned(HGX), "install nvidia-fabricmanager=580.95.05-*; "
                                      "hold nvidia-fabricmanager; start nvidia-fabricmanager");
    assert_contains(planned(HGX OLDER), "nvidia-fabricmanager-570=570.172.08-*");
    assert_contains(planned(HGX ROCKY OLDER), "nvidia-fabric-manager=570.172.08-*");
    assert_contains(planned(HGX UBUNTU INSTALLED("nvidia-utils-580-server", "580.95.05")),
                    "nvidia-fabricmanager-580=580.95.05-*");
}

TEST(one_of_another_version_is_replaced_unless_it_runs)
{
    const char *other = HGX "package nvidia-fabricmanager hold installed 580.178.04-1\n";
    assert_string_equal(planned(other),
                        "remove nvidia-fabricmanager; install nvidia-fabricmanager=580.95.05-*; "
                        "hold nvidia-fabricmanager; start nvidia-fabricmanager");
    assert_string_equal(planned(str_format("%s" RUNNING("nvidia-fabricmanager"), other)), "");
}

TEST(a_kept_driver_gets_nvidias_repository_for_it)
{
    const char *kept = HGX "program containerd 2.2.0\npath " NVIDIA_RUNTIME "\n";
    assert_contains(summaries(plan_of(&step_repositories, worker_context("", kept))),
                    "add NVIDIA's driver repository");
}

TEST(nvlink5_needs_its_subnet_manager)
{
    const char *plan = planned(WORKING_T4 "flag nvlink5\n");
    assert_contains(plan, "nvlsm, infiniband-diags");
    assert_contains(plan, "load mlx5_ib, ib_umad");
}

TEST(verify_names_it_when_it_does_not_run)
{
    assert_contains(refusal_of(&step_nvidia_smi, worker_context("", HGX))->message,
                    "Fabric Manager");
    assert_plan(&step_nvidia_smi, worker_context("", HGX RUNNING("nvidia-fabricmanager")), "");
}

TEST(ubuntus_driver_gets_nvlsm_and_the_extra_modules)
{
    const char *lines =
        UBUNTU WORKING_T4 "flag nvlink5\nflag lacks-infiniband\nkernel 6.8.0-1-aws\n" INSTALLED(
            "nvidia-utils-580-server", "580.95.05") INSTALLED("linux-image-aws", "1");
    assert_contains(planned(lines),
                    "install linux-modules-extra-6.8.0-1-aws, linux-modules-extra-aws");
    struct plan *plan = plan_of(&step_repositories, worker_context("", lines));
    assert_contains(text_written(plan, "/etc/apt/preferences.d/00-gkube-cuda"),
                    "Pin-Priority: 1\n");
    assert_contains(summaries(plan), "add NVIDIA's driver repository");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_nvswitches_call_for_it),
        cmocka_unit_test(it_has_exactly_the_drivers_version_under_each_of_its_names),
        cmocka_unit_test(one_of_another_version_is_replaced_unless_it_runs),
        cmocka_unit_test(a_kept_driver_gets_nvidias_repository_for_it),
        cmocka_unit_test(nvlink5_needs_its_subnet_manager),
        cmocka_unit_test(verify_names_it_when_it_does_not_run),
        cmocka_unit_test(ubuntus_driver_gets_nvlsm_and_the_extra_modules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
