#include "tests/unit/components/context.h"

#include "components/gpu/driver/driver.h"

#define PASCAL_CARD "pci 0000:02:00.0 0x030200 0x15f8 \n"
#define KEPLER_CARD "pci 0000:02:00.0 0x030200 0x102d \n"
#define HEADERS "flag headers\n"
#define SECURE_UBUNTU UBUNTU "flag secure-boot\nkernel 6.8.0-45-generic\n"
#define VIRTUAL INSTALLED("linux-image-virtual", "1") INSTALLED("linux-virtual", "1")
#define SIGNED INSTALLED("linux-modules-nvidia-580-server-open-6.8.0-45-generic", "1")
#define GH200 "pci 0009:01:00.0 0x030200 0x2342 \n"

static const char *installs(const char *settings, const char *lines)
{
    return summaries(plan_of(&step_driver_packages, worker_context(settings, lines)));
}

static const struct error *refusal(const char *settings, const char *lines)
{
    return refusal_of(&step_driver_packages, worker_context(settings, lines));
}

TEST(debian_pins_the_branch_in_a_transaction_of_its_own)
{
    assert_string_equal(installs("", HEADERS T4_CARD),
                        "install nvidia-driver-pinning-580; "
                        "install nvidia-driver-cuda, nvidia-kernel-open-dkms");
    assert_contains(installs("", HEADERS T4_CARD "os-version 13\n"), "pinning-595;");
}

TEST(ubuntu_names_the_branch_up_to_580)
{
    assert_string_equal(installs("", UBUNTU HEADERS T4_CARD),
                        "install nvidia-driver-pinning-580; install nvidia-open-580");
    assert_string_equal(installs("driver: {branch: 595}", UBUNTU HEADERS T4_CARD),
                        "install nvidia-driver-pinning-595; install nvidia-open");
}

TEST(one_pascal_card_forces_the_proprietary_module)
{
    assert_contains(installs("", T4_CARD PASCAL_CARD), "nvidia-kernel-dkms");
    assert_contains(installs("", UBUNTU PASCAL_CARD T4_CARD), "cuda-drivers-580");
}

TEST(a_branch_that_cannot_work_is_refused_with_a_way_out)
{
    assert_contains(refusal("driver: {branch: 595}", PASCAL_CARD)->hint, "{branch: 580}");
    assert_contains(refusal("", KEPLER_CARD)->message, "Kepler");
    assert_contains(refusal("driver: {branch: 535}", T4_CARD)->message, "from 580");
}

TEST(debians_driver_on_a_newer_kernel_comes_with_a_warning_and_a_way_out)
{
    const char *own = "driver: {source: distribution}";
    const char *lines = T4_CARD "os-version 13\nkernel 6.12.117+deb13-amd64\n";
    struct plan *plan = plan_of(&step_driver_packages, worker_context(own, lines));
    assert_contains(notes_of(plan), "may not compile for kernel 6.12.117+deb13-amd64");
    assert_contains(action_with(plan, "nvidia-kernel-dkms")->hint, "`driver.source` to nvidia");
    assert_string_equal(notes_of(plan_of(&step_driver_packages, worker_context(own, T4_CARD))), "");
}

TEST(secure_boot_refuses_a_build_but_not_a_signed_driver)
{
    assert_contains(refusal("", T4_CARD "flag secure-boot\n")->message, "Secure Boot");
    assert_string_equal(installs("", WORKING_T4 "flag secure-boot\n"), "");
}

TEST(a_driver_of_another_branch_is_kept_with_a_warning)
{
    struct plan *plan =
        plan_of(&step_driver_packages, worker_context("driver: {branch: 595}", WORKING_T4));
    assert_int_equal(plan->count, 0);
    assert_contains(notes_of(plan), "580.95.05 is kept");
}

TEST(headers_follow_the_running_kernel_and_its_metapackages)
{
    assert_string_equal(
        installs("", UBUNTU T4_CARD
                 "kernel 6.8.0-45-generic\n"
                 "package linux-image-6.8.0-40-generic install installed 1\n"
                 "package linux-image-unsigned-6.8.0-45-generic install installed 1\n"
                 "package linux-image-extra-virtual install installed 1\n"
                 "package linux-image-generic-hwe-24.04 install installed 1\n"),
        "install nvidia-driver-pinning-580; install linux-headers-6.8.0-45-generic, "
        "linux-headers-generic-hwe-24.04, "
        "nvidia-open-580");
}

TEST(a_new_kernel_gets_the_module_built_again)
{
    assert_string_equal(
        installs("", T4_CARD INSTALLED("nvidia-kernel-open-dkms", "580.95.05-1")),
        "install linux-headers-6.1.0-40-amd64; build the module for kernel 6.1.0-40-amd64");
}

TEST(a_version_mismatch_reboots_only_once_it_hurts)
{
    struct step_context *ctx =
        worker_context("", T4_CARD DRIVER_LOADED "driver-installed 580.178.04\n");
    assert_int_equal(action_with(plan_of(&step_driver, ctx), "reboot")->effects, EFFECT_DISRUPT);
    ctx = worker_context("", WORKING_T4 "driver-installed 580.178.04\n");
    assert_int_equal(plan_effects(plan_of(&step_driver, ctx)), 0);
}

TEST(only_the_drivers_own_packages_are_held)
{
    struct step_context *ctx =
        worker_context("", WORKING_T4 "package libcuda1 install installed 1:580.95.05-1\n"
                                      "package nvidia-smi hold installed 580.95.05-1\n"
                                      "package libnvidia-container1 install installed 1.20.0-1\n");
    assert_string_equal(action_with(plan_of(&step_driver, ctx), "hold")->summary, "hold libcuda1");
}

TEST(a_module_that_did_not_build_is_an_error)
{
    assert_contains(refusal_of(&step_driver, worker_context("", T4_CARD))->message,
                    "did not build for kernel 6.1.0-40-amd64");
}

TEST(nouveau_is_unloaded_before_a_reboot_is_tried)
{
    struct plan *plan = plan_of(&step_nouveau, worker_context("", T4_CARD "module nouveau\n"));
    assert_string_equal(script_variable(action_with(plan, "reboot"), "modules"), "nouveau");
    plan = plan_of(&step_nouveau, worker_context("", WORKING_T4 "module nouveau\n"));
    assert_int_equal(plan_effects(plan), 0);
}

TEST(prebuilt_modules_are_not_rebuilt_with_dkms)
{
    struct error err = {0};
    struct plan plan = {
        .ctx = worker_context("", UBUNTU T4_CARD "flag secure-boot\n" INSTALLED(
                                      "nvidia-headless-no-dkms-580-server", "580.95.05"))};
    step_driver_packages.decide(plan.ctx, &plan, &err);
    assert_lacks(summaries(&plan), "build the module");
}

TEST(ubuntus_signed_modules_follow_a_new_kernel)
{
    assert_string_equal(
        installs("", UBUNTU T4_CARD "kernel 6.8.0-50-aws\n" INSTALLED(
                         "linux-modules-nvidia-580-server-open-6.8.0-45-aws", "6.8.0-45")),
        "install linux-modules-nvidia-580-server-open-6.8.0-50-aws");
}

TEST(no_package_is_installed_over_a_runfiles_driver)
{
    assert_string_equal(installs("", HEADERS T4_CARD "path /usr/bin/nvidia-uninstall\n"),
                        "build the module for kernel 6.1.0-40-amd64");
}

TEST(a_preinstalled_driver_is_not_repaired)
{
    assert_contains(refusal("driver: {source: preinstalled}",
                            T4_CARD INSTALLED("nvidia-kernel-dkms", "580.95.05-1"))
                        ->message,
                    "no NVIDIA driver for kernel");
}

#define FAILED_580                                                                         \
    HEADERS T4_CARD                                                                        \
        "package nvidia-kernel-open-dkms install half-configured 580.95.05-1\n" INSTALLED( \
            "nvidia-driver-pinning-580", "580-1")

TEST(another_branch_replaces_only_gkubes_own_failed_attempt)
{
    const char *own = with_file(FAILED_580, INSTALLED_RECORD,
                                "curl\nnvidia-driver-pinning-580\nnvidia-kernel-open-dkms\n");
    assert_string_equal(installs("driver: {branch: 595}", own),
                        "remove nvidia-driver-pinning-580, nvidia-kernel-open-dkms; "
                        "install nvidia-driver-pinning-595; "
                        "install nvidia-driver-cuda, nvidia-kernel-open-dkms");
    assert_lacks(installs("driver: {branch: 580}", own), "remove");
    assert_lacks(installs("driver: {branch: 595}", FAILED_580), "remove");
}

TEST(only_gkubes_own_runfile_gets_a_persistence_unit)
{
    assert_lacks(summaries(plan_of(&step_driver, worker_context("", WORKING_T4))), "persistenced");
    assert_contains(summaries(plan_of(&step_driver, worker_context("", WORKING_T4 "path " STATE_DIR
                                                                                  "/runfile\n"))),
                    "nvidia-persistenced.service; start nvidia-persistenced");
}

TEST(a_build_gets_the_kernels_own_compiler)
{
    assert_contains(installs("", UBUNTU HEADERS T4_CARD "kernel-compiler gcc-12\n"),
                    "install gcc-12, nvidia-open-580");
}

TEST(signed_modules_come_with_their_kernel)
{
    assert_string_equal(installs("", SECURE_UBUNTU VIRTUAL T4_CARD),
                        "install linux-image-virtual, linux-virtual, "
                        "linux-modules-nvidia-580-server-open-6.8.0-45-generic, "
                        "linux-modules-nvidia-580-server-open-generic, "
                        "nvidia-headless-no-dkms-580-server-open, nvidia-utils-580-server");
    assert_string_equal(
        installs("", SECURE_UBUNTU T4_CARD "package linux-image-generic hold installed 1\n"),
        "install linux-modules-nvidia-580-server-open-6.8.0-45-generic, "
        "nvidia-headless-no-dkms-580-server-open, nvidia-utils-580-server");
}

TEST(the_kernel_is_held_with_signed_modules)
{
    struct plan *plan = plan_of(&step_driver, worker_context("", UBUNTU WORKING_T4 VIRTUAL SIGNED));
    assert_contains(summaries(plan), "hold linux-image-virtual, linux-virtual");
    assert_contains(notes_of(plan), "the kernel is held");
    const char *built = UBUNTU WORKING_T4 VIRTUAL SIGNED INSTALLED("nvidia-dkms-580", "1");
    assert_lacks(summaries(plan_of(&step_driver, worker_context("", built))), "hold linux");
}

TEST(a_driver_with_known_flaws_is_named)
{
    const char *cases[][2] = {
        {"550.163.01", "580.178.04"}, {"580.95.05", "580.178.04"}, {"590.48.01", "595.91.07"},
        {"615.10.01", "615.71.09"},   {"580.178.04", NULL},        {"595.112.07", NULL},
        {"620.70.06", NULL},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        const char *lines = str_format(T4_CARD "driver-installed %s\n", cases[i][0]);
        const char *notes = notes_of(plan_of(&step_driver, worker_context("", lines)));
        if (cases[i][1])
            assert_contains(notes, str_format("%s and later have the fixes", cases[i][1]));
        else
            assert_lacks(notes, "security");
    }
}

TEST(a_reboot_names_who_is_logged_in)
{
    struct step_context *ctx =
        worker_context("", T4_CARD "module nouveau\nlogin the desktop of ada\n");
    assert_true(strlist_has(action_with(plan_of(&step_nouveau, ctx), "reboot")->harmed,
                            "the desktop of ada"));
}

TEST(coherent_memory_is_left_to_the_driver)
{
    const char *path = "/etc/modprobe.d/gkube-nvidia.conf";
    struct plan *plan = plan_of(&step_nouveau, worker_context("", GH200));
    assert_contains(text_written(plan, path), "options nvidia NVreg_CoherentGPUMemoryMode=driver");
    assert_contains(notes_of(plan_of(&step_nouveau, worker_context("", GH200 DRIVER_LOADED))),
                    "until the next reboot");
    const struct step_context *others[] = {
        worker_context("", T4_CARD),
        worker_context("", GH200 "found own-memory-mode /etc/modprobe.d/site.conf\n"),
        worker_context("", GH200 "found mig-mode Enabled, Enabled\n"),
        worker_context("", GH200 "driver-installed 570.172.08\n"),
        worker_context("gpu: {sharing: mig, profiles: {7g.96gb: 1}}", GH200),
    };
    for (size_t i = 0; i < LENGTH(others); i++)
        assert_lacks(summaries(plan_of(&step_nouveau, others[i])), path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(debian_pins_the_branch_in_a_transaction_of_its_own),
        cmocka_unit_test(ubuntu_names_the_branch_up_to_580),
        cmocka_unit_test(one_pascal_card_forces_the_proprietary_module),
        cmocka_unit_test(a_branch_that_cannot_work_is_refused_with_a_way_out),
        cmocka_unit_test(debians_driver_on_a_newer_kernel_comes_with_a_warning_and_a_way_out),
        cmocka_unit_test(secure_boot_refuses_a_build_but_not_a_signed_driver),
        cmocka_unit_test(a_driver_of_another_branch_is_kept_with_a_warning),
        cmocka_unit_test(headers_follow_the_running_kernel_and_its_metapackages),
        cmocka_unit_test(a_new_kernel_gets_the_module_built_again),
        cmocka_unit_test(a_version_mismatch_reboots_only_once_it_hurts),
        cmocka_unit_test(only_the_drivers_own_packages_are_held),
        cmocka_unit_test(a_module_that_did_not_build_is_an_error),
        cmocka_unit_test(nouveau_is_unloaded_before_a_reboot_is_tried),
        cmocka_unit_test(prebuilt_modules_are_not_rebuilt_with_dkms),
        cmocka_unit_test(ubuntus_signed_modules_follow_a_new_kernel),
        cmocka_unit_test(no_package_is_installed_over_a_runfiles_driver),
        cmocka_unit_test(a_preinstalled_driver_is_not_repaired),
        cmocka_unit_test(another_branch_replaces_only_gkubes_own_failed_attempt),
        cmocka_unit_test(only_gkubes_own_runfile_gets_a_persistence_unit),
        cmocka_unit_test(a_build_gets_the_kernels_own_compiler),
        cmocka_unit_test(signed_modules_come_with_their_kernel),
        cmocka_unit_test(the_kernel_is_held_with_signed_modules),
        cmocka_unit_test(a_driver_with_known_flaws_is_named),
        cmocka_unit_test(a_reboot_names_who_is_logged_in),
        cmocka_unit_test(coherent_memory_is_left_to_the_driver),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
