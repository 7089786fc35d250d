#include "tests/unit/host/put_file.h"

#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

static const char *folder_with(const char *name, const char *text)
{
    struct error err = {0};
    const char *folder = test_directory();
    assert_int_equal(file_write(str_format("%s/%s", folder, name), text, 0640, &err), 0);
    return folder;
}

static const char *text_in(const char *folder, const char *name)
{
    struct error err = {0};
    return str_or(file_read(str_format("%s/%s", folder, name), NULL, &err), "(nothing)");
}

static mode_t mode_in(const char *folder)
{
    struct stat status;
    assert_int_equal(lstat(str_format("%s/file", folder), &status), 0);
    return status.st_mode;
}

TEST(any_text_arrives_as_it_is)
{
    const char *folder = test_directory();
    const char *text = "-n '; exit 9; ' \"$(exit 8)\" `exit 7` $HOME \\n %s \xff\r\nEOF\n\n";
    assert_int_equal(put_file((struct put){folder, .text = text}), 0);
    assert_string_equal(text_in(folder, "file"), text);
    assert_int_equal(mode_in(folder), S_IFREG | 0644);
}

TEST(the_first_original_is_kept)
{
    const char *folder = folder_with("file", "one");
    assert_int_equal(put_file((struct put){folder, "two", .old_text = "one"}), 0);
    assert_int_equal(put_file((struct put){folder, .old_text = "two"}), 0);
    assert_string_equal(text_in(folder, "file"), "(nothing)");
    assert_string_equal(text_in(folder, str_format("state/original%s/file", folder)), "one");
}

TEST(the_mode_stays_unless_one_is_given)
{
    const char *folder = folder_with("file", "one");
    assert_int_equal(put_file((struct put){folder, "two", .old_text = "one"}), 0);
    assert_int_equal(mode_in(folder), S_IFREG | 0640);
    assert_int_equal(put_file((struct put){folder, "two", "two", .mode = "600"}), 0);
    assert_int_equal(mode_in(folder), S_IFREG | 0600);
}

TEST(a_symbolic_link_is_written_through)
{
    const char *folder = folder_with("real", "one");
    assert_int_equal(symlink("real", str_format("%s/file", folder)), 0);
    assert_int_equal(put_file((struct put){folder, "two", .old_text = "one"}), 0);
    assert_true(S_ISLNK(mode_in(folder)));
    assert_string_equal(text_in(folder, "real"), "two");
}

TEST(a_file_that_fails_validation_leaves_nothing_behind)
{
    const char *folder = folder_with("file", "one");
    struct put put = {folder, "bad", "one", .validate = "grep good \"$1\"", .pending = "service"};
    assert_int_equal(put_file(put), 1);
    assert_string_equal(text_in(folder, "file"), "one");
    assert_false(file_exists(str_format("%s/state/pending/service", folder)));
    glob_t found;
    assert_int_equal(glob(str_format("%s/.gkube*", folder), 0, NULL, &found), GLOB_NOMATCH);

    put.text = "good";
    assert_int_equal(put_file(put), 0);
    assert_true(file_exists(str_format("%s/state/pending/service", folder)));
}

TEST(a_file_that_changed_meanwhile_is_left_alone)
{
    const char *folder = folder_with("file", "theirs");
    assert_int_equal(put_file((struct put){folder, "two", .old_text = "one"}), 75);
    assert_int_equal(put_file((struct put){folder, .text = "new"}), 75);
    assert_string_equal(text_in(folder, "file"), "theirs");
}

TEST(a_folder_in_a_files_place_is_an_error)
{
    const char *folder = test_directory();
    assert_int_equal(mkdir(str_format("%s/file", folder), 0755), 0);
    assert_int_not_equal(put_file((struct put){folder, .text = "{}"}), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_text_arrives_as_it_is),
        cmocka_unit_test(the_first_original_is_kept),
        cmocka_unit_test(the_mode_stays_unless_one_is_given),
        cmocka_unit_test(a_symbolic_link_is_written_through),
        cmocka_unit_test(a_file_that_fails_validation_leaves_nothing_behind),
        cmocka_unit_test(a_file_that_changed_meanwhile_is_left_alone),
        cmocka_unit_test(a_folder_in_a_files_place_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
