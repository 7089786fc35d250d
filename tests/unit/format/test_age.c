#include "tests/unit/test.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "format/age.h"

enum {
    CHUNK = 64 * 1024,
    SEALED_CHUNK = CHUNK + 16,
    PAYLOAD = 165 /* where it starts, with a work factor of one digit */
};

static struct error err;

static struct strbuf contents(int descriptor)
{
    struct stat status;
    fstat(descriptor, &status);
    struct strbuf bytes = {arena_alloc((size_t)status.st_size + 1, 1), (size_t)status.st_size, 0};
    assert_int_equal(pread(descriptor, bytes.data, bytes.length, 0), bytes.length);
    close(descriptor);
    return bytes;
}

static struct strbuf encrypted(const char *text)
{
    int descriptor = file_unnamed(&err);
    struct age_writer *writer = age_begin(descriptor, "right", 2);
    size_t half = strlen(text) / 2;
    assert_true(age_add(writer, text, half) && age_add(writer, text + half, strlen(text) - half) &&
                age_end(writer));
    return contents(descriptor);
}

static const char *decrypted(const char *bytes, size_t length, const char *passphrase)
{
    int from = file_unnamed(&err), to = file_unnamed(&err);
    assert_true(write_bytes(from, bytes, length));
    int result = age_decrypt(from, to, passphrase, "f", &err);
    close(from);
    const char *text = contents(to).data;
    return result ? NULL : text;
}

static const char *text_of(size_t length)
{
    return memset(arena_alloc(length + 1, 1), 'x', length);
}

TEST(any_length_reads_back)
{
    const size_t lengths[] = {0, 1, CHUNK - 1, CHUNK, CHUNK + 1, 3 * CHUNK};
    for (size_t i = 0; i < LENGTH(lengths); i++) {
        struct strbuf file = encrypted(text_of(lengths[i]));
        assert_null(memmem(file.data, file.length, "xxxxxxxx", 8));
        assert_true(str_equal(decrypted(file.data, file.length, "right"), text_of(lengths[i])));
    }
    assert_memory_not_equal(encrypted("a").data + PAYLOAD, encrypted("a").data + PAYLOAD, 17);
}

/* From `seq 13000 | age -p`, of age 1.1.1, which takes two chunks. */
TEST(a_file_that_age_wrote_is_read)
{
    struct strbuf file = contents(open("tests/unit/format/numbers.age", O_RDONLY));
    assert_true(str_ends(decrypted(file.data, file.length, "right"), "\n12999\n13000\n"));
}

TEST(a_wrong_passphrase_is_named)
{
    struct strbuf file = encrypted("text");
    assert_null(decrypted(file.data, file.length, "wrong"));
    assert_string_equal(err.message, "cannot decrypt f: the passphrase is wrong");
}

TEST(no_changed_missing_or_added_byte_goes_unnoticed)
{
    struct strbuf file = encrypted("text");
    for (size_t at = 0; at < file.length; at++) {
        SCRATCH(scratch);
        assert_null(decrypted(file.data, at, "right"));
        file.data[at] ^= 1;
        assert_null(decrypted(file.data, file.length, "right"));
        file.data[at] ^= 1;
    }
    assert_null(decrypted(file.data, file.length + 1, "right"));
}

TEST(whole_chunks_cannot_be_dropped_or_repeated)
{
    struct strbuf file = encrypted(text_of(3 * CHUNK));
    assert_int_equal(file.length, PAYLOAD + 3 * SEALED_CHUNK);
    assert_null(decrypted(file.data, file.length - SEALED_CHUNK, "right"));
    assert_contains(err.message, "truncated");
    memcpy(file.data + PAYLOAD, file.data + PAYLOAD + SEALED_CHUNK, SEALED_CHUNK);
    assert_null(decrypted(file.data, file.length, "right"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_length_reads_back),
        cmocka_unit_test(a_file_that_age_wrote_is_read),
        cmocka_unit_test(a_wrong_passphrase_is_named),
        cmocka_unit_test(no_changed_missing_or_added_byte_goes_unnoticed),
        cmocka_unit_test(whole_chunks_cannot_be_dropped_or_repeated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
