#include "tests/unit/components/context.h"

#include "components/gpu/driver/choice.h"
#include "inventory/inventory.h"

#define CARD(id) "pci 0000:02:00.0 0x030200 0x" id " \n"
#define K80 CARD("102d")
#define P100 CARD("15f8")
#define V100 CARD("1db4")
#define H100 CARD("2330")
#define GH200 CARD("2342")
#define B200 CARD("2901")
#define NVSWITCH "pci 0000:03:00.0 0x068000 0x22a3 \n"
#define SECURE_BOOT "flag secure-boot\n"
#define DEBIAN_13 "os-version 13\n"
#define ALMA "os almalinux\nos-version 9.5\n"

/* "SOURCE BRANCH MODULE", or the refusal. */
static const char *chosen(const char *driver, const char *lines)
{
    struct driver_choice choice;
    struct error err = {0};
    if (driver_choose(worker_context(str_format("driver: {%s}", driver), lines), &choice, &err))
        return str_format("refused: %s; %s", err.message, err.hint);
    return str_format("%s %d %s%s", choice.source, choice.branch,
                      choice.is_open ? "open" : "proprietary", choice.is_prebuilt ? " signed" : "");
}

TEST(the_cards_choose_branch_and_module)
{
    assert_string_equal(chosen("", P100), "nvidia 580 proprietary");
    assert_string_equal(chosen("", H100 V100), "nvidia 580 proprietary");
    assert_string_equal(chosen("", B200), "nvidia 580 open");
    assert_string_equal(chosen("", DEBIAN_13 H100), "nvidia 595 open");
    assert_string_equal(chosen("module: proprietary", H100), "nvidia 580 proprietary");
}

TEST(a_cluster_on_a_newer_branch_still_gives_volta_its_last)
{
    struct step_context *ctx = worker_context("", V100);
    ((struct target *)ctx->target)->driver_branch = "610";
    struct driver_choice choice;
    struct error err = {0};
    assert_int_equal(driver_choose(ctx, &choice, &err), 0);
    assert_int_equal(choice.branch, 580);
}

TEST(volta_gets_the_distributions_driver_where_nvidia_has_none)
{
    assert_string_equal(chosen("", DEBIAN_13 V100), "distribution 550 proprietary");
    assert_string_equal(chosen("", "os ubuntu\nos-version 26.04\n" V100),
                        "distribution 580 proprietary");
    assert_contains(chosen("source: nvidia", DEBIAN_13 V100), "no driver after branch 580");
    assert_contains(chosen("source: nvidia, branch: 580", DEBIAN_13 V100),
                    "{source: runfile, version: 580.");
}

TEST(volta_gets_a_runfile_where_debians_driver_does_not_compile)
{
    assert_string_equal(chosen("", DEBIAN_13 V100 "kernel 6.12.96+deb13-amd64\n"),
                        "distribution 550 proprietary");
    assert_string_equal(chosen("", DEBIAN_13 V100 "kernel 6.12.100+deb13-amd64\n"),
                        "runfile 580 proprietary");
    assert_string_equal(chosen("", "os ubuntu\nos-version 26.04\nkernel 7.0.0-14-generic\n" V100),
                        "distribution 580 proprietary");
}

TEST(an_early_open_module_is_only_for_cards_that_need_it)
{
    assert_string_equal(chosen("source: distribution", H100), "distribution 535 proprietary");
    assert_string_equal(chosen("source: distribution", GH200), "distribution 535 open");
}

TEST(what_cannot_work_is_refused)
{
    assert_contains(chosen("", V100 B200), "no driver supports both");
    assert_contains(chosen("module: open", V100), "the open module does not support");
    assert_contains(chosen("module: proprietary", B200), "the proprietary module does not support");
    assert_contains(chosen("source: distribution", B200), "needs branch 570 or newer");
    assert_contains(chosen("module: proprietary, branch: 620", H100), "no proprietary module");
    assert_contains(chosen("source: distribution, branch: 580", H100), "have only one branch");
    assert_contains(chosen("source: distribution, version: 535.247.01", H100), "newest version");
    assert_contains(chosen("source: distribution", H100 NVSWITCH), "no Fabric Manager");
    assert_contains(chosen("source: runfile, branch: 570", H100), "set `driver.version`");
    assert_contains(chosen("source: preinstalled", H100), "is preinstalled");
    assert_contains(chosen(str_format("version: 580.1.1, sha256: '%064d'", 0), H100),
                    "is for a runfile");
}

TEST(kepler_needs_a_runfile)
{
    assert_contains(chosen("", K80), "source: runfile");
    assert_string_equal(chosen("source: runfile, version: 470.256.02", K80),
                        "runfile 470 proprietary");
}

TEST(secure_boot_gets_signed_modules_or_a_stop)
{
    assert_string_equal(chosen("", UBUNTU SECURE_BOOT H100), "distribution 580 open signed");
    assert_contains(chosen("", ALMA SECURE_BOOT H100), "open signed");
    assert_contains(chosen("", ALMA SECURE_BOOT V100), "refused");
    assert_contains(chosen("", SECURE_BOOT H100), "mokutil --import");
    assert_contains(chosen("", SECURE_BOOT H100), "dkms generate_mok");
    assert_contains(chosen("source: nvidia", UBUNTU SECURE_BOOT H100), "remove `driver.source`");
    assert_string_equal(chosen("", SECURE_BOOT H100 "flag dkms-key-enrolled\n"), "nvidia 580 open");
    assert_contains(chosen("source: runfile", SECURE_BOOT H100 "flag dkms-key-enrolled\n"),
                    "Secure Boot is on");
}

static const char *complaint(const char *settings)
{
    struct error err = {0};
    assert_null(inventory_parse(str_format("masters: [m]\n%s", settings), "i.yml", &err));
    return str_copy(err.message);
}

TEST(wrong_settings_are_refused_in_the_inventory)
{
    assert_contains(complaint("driver: {version: 580}"), "full driver version");
    assert_contains(complaint("driver: {version: '580.1;id'}"), "full driver version");
    assert_contains(complaint("driver: {version: 580.1.1, branch: 595}"), "not in branch 595");
    assert_contains(complaint("driver: {version: 580.1.1, sha256: abc}"), "64 hexadecimal");
    assert_contains(complaint(str_format("driver: {sha256: '%064d'}", 0)),
                    "checksum needs a driver version");
    assert_contains(complaint("driver: {source: ppa}"), "driver.source");
    assert_contains(complaint("toolkit: {version: 2.14.0}"), "Container Toolkit release");
}

TEST(a_nearer_branch_replaces_an_inherited_version)
{
    struct error err = {0};
    struct cluster *cluster = inventory_parse("driver: {version: 595.10, source: runfile}\n"
                                              "masters: [m]\n"
                                              "nodes: [{name: n, driver: {branch: 580}}]\n",
                                              "i.yml", &err);
    assert_string_equal(cluster->hosts[0].driver.version, "595.10");
    assert_int_equal(cluster->hosts[0].driver.branch, 595);
    assert_null(cluster->hosts[1].driver.version);
    assert_string_equal(cluster->hosts[1].driver.source, "runfile");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cards_choose_branch_and_module),
        cmocka_unit_test(a_cluster_on_a_newer_branch_still_gives_volta_its_last),
        cmocka_unit_test(volta_gets_the_distributions_driver_where_nvidia_has_none),
        cmocka_unit_test(volta_gets_a_runfile_where_debians_driver_does_not_compile),
        cmocka_unit_test(an_early_open_module_is_only_for_cards_that_need_it),
        cmocka_unit_test(what_cannot_work_is_refused),
        cmocka_unit_test(kepler_needs_a_runfile),
        cmocka_unit_test(secure_boot_gets_signed_modules_or_a_stop),
        cmocka_unit_test(wrong_settings_are_refused_in_the_inventory),
        cmocka_unit_test(a_nearer_branch_replaces_an_inherited_version),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
