#include "tests/unit/test.h"

#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

static const char *joined(struct strlist list)
{
    return strlist_join(list, "|");
}

TEST(buffers_grow_and_stay_terminated)
{
    struct strbuf buffer = {0};
    assert_string_equal(strbuf_text(&buffer), "");
    for (int i = 0; i < 1000; i++)
        strbuf_addf(&buffer, "%03d", i);
    assert_int_equal(strlen(buffer.data), 3000);
    assert_true(str_starts(buffer.data, "000001") && str_ends(buffer.data, "998999"));
}

TEST(splitting)
{
    assert_string_equal(joined(str_split(",a,,b,", ',')), "|a||b|");
    assert_string_equal(joined(str_lines("a\r\n\nb")), "a||b");
    assert_string_equal(joined(str_words(" a\tb\r\n c ")), "a|b|c");
    assert_int_equal(str_lines("a\n").count, 1);
    assert_string_equal(str_trim(" \ta b\r\n"), "a b");
    assert_string_equal(str_last_lines("a\nb\nc\n", 2), "b\nc");
    assert_string_equal(str_last_lines("a\nb", 5), "a\nb");
}

TEST(null_holds_nothing)
{
    assert_true(str_equal(NULL, NULL) && str_empty(NULL));
    assert_false(str_equal(NULL, "") || str_starts(NULL, "") || str_ends(NULL, ""));
    assert_false(str_contains(NULL, ""));
    assert_null(str_copy(NULL));
    assert_string_equal(str_or("", "x"), "x");
    assert_int_equal(str_split(NULL, ',').count + str_lines(NULL).count + str_words(NULL).count, 0);
}

TEST(only_whole_numbers_are_numbers)
{
    long value = 0;
    assert_true(str_to_long("-42", &value));
    const char *bad[] = {"", "-", " 1", "1 ", "+1", "1.0", "0x1", "99999999999999999999", NULL};
    for (size_t i = 0; i < LENGTH(bad); i++)
        assert_false(str_to_long(bad[i], &value));
    assert_int_equal(value, -42);
}

TEST(nearest_finds_misspellings_only)
{
    struct strlist known = str_words("masters nodes runtime");
    assert_string_equal(str_nearest("ndoes", known), "nodes");
    assert_string_equal(str_nearest("MASTER", known), "masters");
    assert_null(str_nearest("kubernetes", known));
    assert_null(str_nearest(str_format("%0200d", 1), known));
}

TEST(printable_text_cannot_steer_a_terminal)
{
    assert_string_equal(str_printable("a\033[2J\r\n\t\u00e9"), "a?[2J\n\t\u00e9");
    assert_string_equal(str_printable("\xc2\x9b|\xed\xa0\x80|\xe2\x82"), "\?\?|\?\?\?|\?\?");
}

TEST(counts_and_summaries)
{
    assert_string_equal(str_count(1, "GPU"), "1 GPU");
    assert_string_equal(str_count(0, "GPU"), "0 GPUs");
    assert_string_equal(strlist_summary(str_words("a b c d"), 2), "a, b and 2 more");
    assert_string_equal(strlist_summary(str_words("a b"), 2), "a, b");
}

static const char *through_sh(const char *word)
{
    const char *path = str_format("%s/out", test_directory());
    const char *script = str_format("printf '<%%s>' %s >%s", word, path);
    pid_t child = fork();
    if (!child)
        _exit(execl("/bin/sh", "sh", "-c", script, (char *)NULL));
    int status = -1;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
    return file_read(path, NULL, &(struct error){0});
}

TEST(quoted_words_reach_sh_unchanged)
{
    char every_byte[256] = {0};
    for (int i = 1; i < 256; i++)
        every_byte[i - 1] = (char)i;
    const char *words[] = {"",  "plain", "a b",    "it's", "$(echo x)", "`echo x`", "*",
                           "~", "#x",    "a\n\nb", "\\",   "{a,b}",     "''",       every_byte};
    for (size_t i = 0; i < LENGTH(words); i++)
        assert_string_equal(through_sh(shell_quote(words[i])), str_format("<%s>", words[i]));
}

TEST(break_ends_a_loop_over_a_list)
{
    struct strlist list = str_words("a b c d"), seen = {0};
    list.items[0] = NULL;
    STRLIST_EACH(item, list) {
        if (str_equal(item, "c"))
            break;
        strlist_add(&seen, item);
    }
    assert_string_equal(strlist_join(seen, " "), "b");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buffers_grow_and_stay_terminated),
        cmocka_unit_test(splitting),
        cmocka_unit_test(null_holds_nothing),
        cmocka_unit_test(only_whole_numbers_are_numbers),
        cmocka_unit_test(nearest_finds_misspellings_only),
        cmocka_unit_test(printable_text_cannot_steer_a_terminal),
        cmocka_unit_test(counts_and_summaries),
        cmocka_unit_test(quoted_words_reach_sh_unchanged),
        cmocka_unit_test(break_ends_a_loop_over_a_list),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
