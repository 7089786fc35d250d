#include "tests/unit/test.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

static struct error err;

static mode_t mode_of(const char *path)
{
    struct stat status;
    assert_int_equal(lstat(path, &status), 0);
    return status.st_mode;
}

TEST(writing_creates_private_folders)
{
    const char *path = str_format("%s/a/b/config", test_directory());
    assert_int_equal(file_write(path, "text", 0600, &err), 0);
    assert_string_equal(file_read(path, NULL, &err), "text");
    assert_int_equal(mode_of(path), S_IFREG | 0600);
    assert_int_equal(mode_of(path_directory(path)), S_IFDIR | 0700);
    assert_true(file_exists(path) && !file_exists(path_directory(path)));
}

TEST(writing_goes_through_a_link)
{
    const char *target = str_format("%s/target", test_directory());
    const char *link = str_format("%s/link", test_directory());
    assert_int_equal(file_write(target, "old", 0644, &err), 0);
    assert_int_equal(symlink(target, link), 0);
    assert_int_equal(file_write(link, "", 0644, &err), 0);
    assert_true(S_ISLNK(mode_of(link)));
    assert_string_equal(file_read(target, NULL, &err), "");
}

TEST(reading_names_the_file_and_the_cause)
{
    const char *path = str_format("%s/big", test_directory());
    assert_null(file_read(path, NULL, &err));
    assert_contains(err.message, "/big: No such file");

    assert_int_equal(file_write(path, "", 0600, &err), 0);
    assert_int_equal(truncate(path, FILE_SIZE_LIMIT + 1), 0);
    assert_null(file_read(path, NULL, &err));
    assert_contains(err.message, "larger than 16 MB");
}

TEST(paths_resolve)
{
    const char *home = test_directory();
    setenv("HOME", home, 1);
    assert_string_equal(path_resolve("~/key", "conf"), str_format("%s/key", home));
    assert_string_equal(path_resolve("key", "conf"), "conf/key");
    assert_string_equal(path_resolve("/key", "conf"), "/key");
    assert_string_equal(path_directory("key"), ".");
    assert_string_equal(path_directory("/key"), "/");
}

TEST(home_that_does_not_exist_is_no_home)
{
    setenv("HOME", str_format("%s/nonexistent", test_directory()), 1);
    assert_null(path_home());
    setenv("HOME", "/dev/null", 1);
    assert_null(path_home());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writing_creates_private_folders),
        cmocka_unit_test(writing_goes_through_a_link),
        cmocka_unit_test(reading_names_the_file_and_the_cause),
        cmocka_unit_test(paths_resolve),
        cmocka_unit_test(home_that_does_not_exist_is_no_home),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
