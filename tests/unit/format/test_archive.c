#include "tests/unit/components/probe.h"

#include "format/archive.h"
#include "format/pack.h"

TEST(tar_reads_what_was_written)
{
    const char *path = str_format("%s/a.tgz", test_directory()), *block = str_format("%0512d", 7);
    json_t *files = json_pack("{s:s, s:s, s:s}", "block", block, "empty", "", "deep/last", "end");
    assert_int_equal(archive_write(path, "top", files, &(struct error){0}), 0);
    assert_string_equal(shell_output(str_format("tar tzf %s", shell_quote(path)), NULL),
                        "top/block\ntop/empty\ntop/deep/last\n");
    assert_string_equal(shell_output(str_format("tar xzOf %s", shell_quote(path)), NULL),
                        str_format("%send", block));
}

TEST(a_failure_names_the_file_and_leaves_no_draft)
{
    struct error err = {0};
    const char *folder = test_directory(), *path = str_format("%s/taken", folder);
    shell_output(str_format("mkdir %s", shell_quote(path)), NULL);
    assert_int_equal(archive_write(path, "top", json_object(), &err), -1);
    assert_contains(err.message, "taken: Is a directory");
    assert_string_equal(shell_output(str_format("ls %s", shell_quote(folder)), NULL), "taken\n");
}

TEST(a_pipe_or_device_is_not_replaced)
{
    struct error err = {0};
    const char *path = str_format("%s/pipe", test_directory());
    shell_output(str_format("mkfifo %s", shell_quote(path)), NULL);
    assert_int_equal(archive_write(path, "top", json_object(), &err), -1);
    assert_null(pack_create(path, &err));
    assert_contains(err.message, "not a regular file");
    shell_output(str_format("test -p %s", shell_quote(path)), NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tar_reads_what_was_written),
        cmocka_unit_test(a_failure_names_the_file_and_leaves_no_draft),
        cmocka_unit_test(a_pipe_or_device_is_not_replaced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
