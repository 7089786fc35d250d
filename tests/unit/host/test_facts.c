#include "tests/unit/components/context.h"

TEST(output_that_was_cut_short_is_refused)
{
    struct error err = {0};
    assert_null(facts_parse("machine x86_64\nkernel 6.1\npath /a\n", &err));
    assert_contains(err.message, "incomplete");
    assert_null(facts_parse("machine x86_64\nend\n", &err));
    assert_non_null(facts_parse("Welcome!\nmachine x86_64\nkernel 6.1\nend\n", &err));
}

TEST(only_display_and_3d_functions_outside_vms_are_cards)
{
    struct facts *facts = facts_of("pci 0000:01:00.0 0x030000 0x2684 nouveau\n"
                                   "pci 0000:01:00.1 0x040300 0x22ba snd_hda_intel\n"
                                   "pci 0000:01:00.2 0x0c0330 0x1ad8 xhci_hcd\n"
                                   "pci 0000:05:00.0 0x068000 0x22a3 nvidia-nvswitch\n"
                                   "pci 0000:06:00.0 0x030200 0x20b0 vfio-pci\n"
                                   "pci 0000:07:00.0 0x030200 0x2330 \n");
    assert_int_equal(facts->pci_gpu_count, 2);
    assert_string_equal(facts->pci_gpus[0].driver, "nouveau");
    assert_int_equal(facts->pci_gpus[1].device_id, 0x2330);
}

TEST(nvidia_smi_may_withhold_the_memory_size)
{
    struct driver_facts driver =
        facts_of("smi GPU-a, 46068, NVIDIA L40S\n"
                 "smi GPU-b, [Insufficient Permissions], NVIDIA A100-SXM4-80GB\n"
                 "smi GPU-c, [N/A], Odd, with a comma\nsmi =0\n")
            ->driver;
    assert_true(driver.works);
    assert_int_equal(driver.gpu_count, 3);
    assert_int_equal(driver.gpus[0].memory_mib, 46068);
    assert_int_equal(driver.gpus[1].memory_mib, 0);
    assert_string_equal(driver.gpus[1].name, "NVIDIA A100-SXM4-80GB");
    assert_string_equal(driver.gpus[2].name, "Odd, with a comma");
}

/* What templates/host/facts.sh prints on a machine with an H100, with another UUID. */
TEST(a_real_h100_is_recognised)
{
    struct facts *facts = facts_of(
        "pci 0000:00:06.0 0x030200 0x2330 nvidia\n"
        "driver-loaded NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  580.178.04  "
        "Release Build  (user@host)  \n"
        "smi GPU-00000000-63ff-e275-cdf0-5bb54511445e, 81559, NVIDIA H100 80GB HBM3\nsmi =0\n");
    assert_int_equal(facts->pci_gpu_count, 1);
    assert_true(facts->driver.works);
    assert_string_equal(facts->driver.loaded, "580.178.04");
    assert_int_equal(facts->driver.gpu_count, 1);
    assert_int_equal(facts->driver.gpus[0].memory_mib, 81559);
    assert_string_equal(facts->driver.gpus[0].name, "NVIDIA H100 80GB HBM3");
}

TEST(a_failing_nvidia_smi_keeps_its_complaint)
{
    struct driver_facts driver = facts_of("smi Driver/library version mismatch\nsmi =18\n")->driver;
    assert_false(driver.works);
    assert_string_equal(driver.smi_error, "Driver/library version mismatch\nexit status 18\n");
    assert_contains(facts_of("smi =137\n")->driver.smi_error, "hung");
    assert_false(facts_of("smi No devices were found\nsmi =0\n")->driver.works);
    assert_false(facts_of("smi GPU-a, 1, T4\n")->driver.works);
}

TEST(versions_are_read_from_each_programs_own_wording)
{
    struct facts *facts = facts_of(
        "driver-loaded NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  595.80  Release\n"
        "program containerd containerd github.com/containerd/containerd/v2 v2.1.4 75cb2b7\n"
        "program dockerd Docker version 20.10.24+dfsg1, build 5d6db84\n"
        "program kubelet cannot execute binary file\n");
    assert_string_equal(facts->driver.loaded, "595.80");
    assert_string_equal(facts_program(facts, "containerd"), "2.1.4");
    assert_string_equal(facts_program(facts, "dockerd"), "20.10.24");
    assert_null(facts_program(facts, "kubelet"));
}

TEST(files_keep_their_bytes_and_mode)
{
    struct facts *facts = facts_of(with_file("file /empty 600 \n", "/a", "caf\xe9\r\nend\n"));
    assert_string_equal(facts_text(facts, "/a"), "caf\xe9\r\nend\n");
    assert_string_equal(facts_text(facts, "/empty"), "");
    assert_int_equal(facts_file(facts, "/empty")->mode, 0600);
    assert_false(facts_has_path(facts, "/b"));
}

TEST(probes_report_findings_and_files_with_any_name)
{
    struct facts *facts =
        facts_of("found a one word\nfound b 2\nfound a \nfile /my file 640 eA==\n");
    assert_string_equal(strlist_join(facts_found(facts, "a"), "|"), "one word|");
    assert_int_equal(facts_found(facts, "c").count, 0);
    assert_string_equal(facts_text(facts, "/my file"), "x");
}

TEST(a_units_properties_come_in_any_order)
{
    struct facts *facts =
        facts_of("unit KillMode=process\nunit RequiredBy=\nunit Id=a.service\n"
                 "unit ActiveState=active\nunit \n"
                 "unit Id=b.service\nunit KillMode=process\nunit BoundBy=docker.service\n"
                 "unit ActiveState=activating\nunit LoadState=masked\n");
    struct service a = facts_service(facts, "a"), b = facts_service(facts, "b");
    assert_true(a.active && !a.kills_children);
    assert_true(!b.active && b.kills_children && b.exists);
    assert_false(facts_service(facts, "c").exists);
}

TEST(removed_and_half_configured_packages_are_not_installed)
{
    struct facts *facts = facts_of("package a hold installed 1:2.0-1\n"
                                   "package b deinstall config-files 1.0\n"
                                   "package c install half-configured 1.0\n");
    assert_int_equal(facts->package_count, 1);
    assert_true(facts_package(facts, "a")->held);
    assert_string_equal(facts_package(facts, "a")->version, "2.0-1");
    assert_string_equal(strlist_join(facts->unfinished_packages, " "), "c");
}

TEST(an_unknown_platform_is_refused_with_the_known_ones)
{
    struct platform platform;
    struct error err = {0};
    assert_int_equal(platform_find(facts_of("os-version 9\n"), &platform, &err), -1);
    assert_contains(err.hint, "ubuntu 22.04, 24.04");
    assert_int_equal(platform_find(facts_of("machine riscv64\n"), &platform, &err), -1);
    assert_contains(err.message, "riscv64");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(output_that_was_cut_short_is_refused),
        cmocka_unit_test(only_display_and_3d_functions_outside_vms_are_cards),
        cmocka_unit_test(nvidia_smi_may_withhold_the_memory_size),
        cmocka_unit_test(a_real_h100_is_recognised),
        cmocka_unit_test(a_failing_nvidia_smi_keeps_its_complaint),
        cmocka_unit_test(versions_are_read_from_each_programs_own_wording),
        cmocka_unit_test(files_keep_their_bytes_and_mode),
        cmocka_unit_test(probes_report_findings_and_files_with_any_name),
        cmocka_unit_test(a_units_properties_come_in_any_order),
        cmocka_unit_test(removed_and_half_configured_packages_are_not_installed),
        cmocka_unit_test(an_unknown_platform_is_refused_with_the_known_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
