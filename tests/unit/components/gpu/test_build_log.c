#include "tests/unit/components/probe.h"

#include "format/template.h"

/* What explain_build prints when dkms has pointed to a make.log with these lines. */
static const char *explained(const char *make_log)
{
    const char *folder = test_directory();
    write_file(str_format("%s/dkms/nvidia/make.log", folder), make_log);
    write_file(str_format("%s/gkube/step.log", folder),
               str_format("Consult %s/dkms/nvidia/make.log for more information.\n", folder));
    const char *function = replaced(template_text("host/build-log.sh"), "/var/lib", folder);
    return shell_output(str_format("lock=step\n%s\nexplain_build", function), NULL);
}

TEST(names_of_macros_do_not_crowd_the_errors_out)
{
    struct strbuf log = {0};
    for (int i = 0; i < 10; i++)
        strbuf_addf(&log, "#define NV_FENCE%d_SET_ERROR_PRESENT\n", i);
    strbuf_add(&log, "nv-pci.c:237:9: error: too few arguments\nERROR: modpost: undefined\n");
    const char *shown = explained(log.data);
    assert_contains(shown, "error: too few arguments\nERROR: modpost: undefined\n");
    assert_false(str_contains(shown, "#define"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_of_macros_do_not_crowd_the_errors_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
