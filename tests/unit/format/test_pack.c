#include "tests/unit/test.h"

#include <sys/stat.h>
#include <unistd.h>

#include "format/pack.h"
#include "format/tar.h"

static struct error err;

static const char *written(const char *manifest)
{
    const char *path = str_format("%s/a.pack", test_directory());
    struct pack_writer *writer = pack_create(path, &err);
    pack_begin(writer, "bytes", 4);
    pack_add(writer, "a\0b", 3);
    pack_add(writer, "c", 1);
    assert_non_null(pack_end(writer, &err));
    assert_int_equal(pack_add_text(writer, "folder/empty", "", &err), 0);
    assert_int_equal(pack_finish(writer, "backup", json_loads(manifest, 0, NULL), &err), 0);
    return path;
}

/* What a reader would act on, or NULL if the file is refused. */
static const char *contents(const char *path)
{
    const struct pack *pack = pack_open(path, "backup", &err);
    if (!pack)
        return NULL;
    const char *bytes = pack_text(pack, "bytes");
    const char *text = str_format(
        "%s %s %lld [%s] %s", bytes, bytes + 2, (long long)pack_part(pack, "bytes")->size,
        pack_text(pack, "folder/empty"), json_text(pack->manifest, "name"));
    pack_close(pack);
    return text;
}

static void overwrite(const char *path, const char *bytes, size_t length)
{
    FILE *file = fopen(path, "w");
    fwrite(bytes, 1, length, file);
    fclose(file);
}

TEST(a_pack_is_private_and_reads_back)
{
    struct stat status;
    const char *path = written("{\"name\": \"x\"}");
    assert_string_equal(contents(path), "a bc 4 [] x");
    stat(path, &status);
    assert_int_equal(status.st_mode & 0777, 0600);
}

TEST(no_changed_or_missing_byte_changes_what_is_read)
{
    size_t length, refused = 0;
    const char *path = written("{\"name\": \"x\"}");
    char *bytes = file_read(path, &length, &err);
    for (size_t at = 0; at < length; at++) {
        SCRATCH(scratch);
        for (int cuts = 0; cuts < 2; cuts++) {
            bytes[at] ^= 1;
            overwrite(path, bytes, cuts ? at : length);
            bytes[at] ^= 1;
            const char *text = contents(path);
            refused += !text;
            if (text)
                assert_string_equal(text, "a bc 4 [] x");
        }
    }
    assert_true(refused > length);
}

TEST(another_kind_and_a_newer_format_are_named)
{
    assert_null(pack_open(written("{}"), "bundle", &err));
    assert_contains(err.message, "it is a backup");
    assert_null(pack_open(written("{\"format\": 2}"), "backup", &err));
    assert_contains(err.message, "has format 2");
}

TEST(an_abandoned_pack_leaves_the_old_file_and_nothing_else)
{
    const char *folder = str_format("%s/own", test_directory()), *path = str_format("%s/a", folder);
    assert_int_equal(file_write(path, "old", 0600, &err), 0);
    struct pack_writer *writer = pack_create(path, &err);
    pack_begin(writer, "half", 4);
    pack_abandon(writer);
    assert_string_equal(file_read(path, NULL, &err), "old");
    assert_int_equal(unlink(path) || rmdir(folder), 0);
}

TEST(a_member_of_another_size_than_was_announced_fails_the_pack)
{
    const char *path = str_format("%s/a", test_directory());
    struct pack_writer *writer = pack_create(path, &err);
    pack_begin(writer, "short", 4);
    pack_add(writer, "abc", 3);
    assert_null(pack_end(writer, &err));
    assert_int_equal(pack_finish(writer, "backup", json_object(), &err), -1);
    assert_false(file_exists(path));
}

TEST(a_member_may_be_larger_than_eight_gibibytes)
{
    const char *name;
    off_t size;
    struct tar_header header = tar_header_for("", "image", (off_t)20 << 30);
    assert_true(tar_header_read(&header, &name, &size));
    assert_int_equal(size, (off_t)20 << 30);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pack_is_private_and_reads_back),
        cmocka_unit_test(no_changed_or_missing_byte_changes_what_is_read),
        cmocka_unit_test(another_kind_and_a_newer_format_are_named),
        cmocka_unit_test(an_abandoned_pack_leaves_the_old_file_and_nothing_else),
        cmocka_unit_test(a_member_of_another_size_than_was_announced_fails_the_pack),
        cmocka_unit_test(a_member_may_be_larger_than_eight_gibibytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
