#include "tests/unit/test.h"

#include "format/toml.h"
#include "format/toml/syntax.h"
#include "tests/unit/format/seeded.h"

static struct error err;

static struct toml *parsed(const char *text)
{
    struct toml *document = toml_parse(text, "c.toml", &err);
    if (!document)
        fail_msg("%s in:\n%s", err.message, text);
    return document;
}

static const char *value_of(const char *text, const char *key)
{
    return json_compact(toml_get(parsed(text), key));
}

/* The text after setting `key` to true, or the error. */
static const char *edited(const char *text, const char *key)
{
    struct toml *document = parsed(text);
    if (!toml_set(document, key, json_true(), &err))
        return toml_text(document);
    assert_string_equal(toml_text(document), text);
    return err.message;
}

TEST(values_are_read)
{
    assert_string_equal(value_of("a = [ # c\n 1_0, 0x10,\n -0.5, true, ]", "a"),
                        "[10,16,-0.5,true]");
    assert_string_equal(value_of("a = ['\\n#', \"\\t\\u00e9\"]", "a"),
                        "[\"\\\\n#\",\"\\t\u00e9\"]");
    assert_string_equal(value_of("a = '''\r\n[b]\r\n'x''''", "a"), "\"[b]\\n'x'\"");
    assert_string_equal(value_of("a = \"\"\"x\\\n   y\"\"\"", "a"), "\"xy\"");
    assert_string_equal(value_of("a = 2026-01-31 12:00:00Z", "a"), "\"2026-01-31 12:00:00Z\"");
    assert_string_equal(value_of("[p.'a.b']\nc . d = {e = 1}", "p.\"a.b\".c"), "{\"d\":{\"e\":1}}");
    assert_string_equal(value_of("[[a]]\nx=1\n[a.b]\n[[a]]", "a"), "[{\"x\":1,\"b\":{}},{}]");
    assert_null(toml_get(parsed("a = 1"), "a.b"));
}

TEST(broken_files_are_refused_with_their_line)
{
    const char *bad[] = {
        "a = 1\na = 2",  "[a]\n[a]", "a = {}\n[a.b]", "a.b = 1\n[a]", "[a]\n[[a]]",
        "\na = x",       "\na = 'x", "\na = [1 2]",   "\n[a",         "\na = 1 b",
        "\na = \"\\q\"", "\na",      "\na = 01",      "\na = '\xff'", "a = {}\na.b = 1",
    };
    for (size_t i = 0; i < LENGTH(bad); i++) {
        assert_null(toml_parse(bad[i], "c.toml", &err));
        assert_contains(err.message, "c.toml:2: not valid TOML");
    }
    char *deep = memset(arena_alloc(100000, 1), '[', 99999);
    assert_null(toml_parse(str_format("a = %s", deep), "c.toml", &err));
    assert_contains(err.message, "too deeply");
}

TEST(a_value_is_replaced_in_place)
{
    assert_string_equal(edited("a  =  [\n 1,\n] # why\nb = 1", "a"), "a  =  true # why\nb = 1");
    assert_string_equal(edited("t = { a = 1, b = 2 }", "t.a"), "t = { a = true, b = 2 }");

    struct toml *document = parsed("a = 'same'");
    assert_int_equal(toml_set(document, "a", json_string("same"), &err), 0);
    assert_string_equal(toml_text(document), "a = 'same'");
}

TEST(a_new_key_joins_its_table)
{
    assert_string_equal(edited("[t]\n\tx = 1\n\n# u\n[u]\n", "t.a"),
                        "[t]\n\tx = 1\n\ta = true\n\n# u\n[u]\n");
    assert_string_equal(edited("[t]\r\nx = 1", "t.a"), "[t]\r\nx = 1\r\na = true\r\n");
    assert_string_equal(edited("[t]\nd.x = 1\n", "t.d.a"), "[t]\nd.x = 1\nd.a = true\n");
    assert_string_equal(edited("t = { x = 1 }", "t.u.a"), "t = { x = 1, u.a = true }");
    assert_string_equal(edited("t = {}", "t.a"), "t = { a = true }");
}

TEST(a_top_level_key_precedes_the_tables)
{
    assert_string_equal(edited("", "a"), "a = true\n");
    assert_string_equal(edited("x = 1\n[t]\n", "a"), "x = 1\na = true\n[t]\n");
    assert_string_equal(edited("# file\n\n# t\n[t]\n", "a"), "# file\n\na = true\n\n# t\n[t]\n");
    assert_string_equal(edited("\ufeff[t]\n", "a"), "\ufeffa = true\n\n[t]\n");
}

TEST(a_new_table_follows_its_relatives)
{
    assert_string_equal(edited("[p]\n  [p.a]\n    x = 1\n\n[q]\n", "p.'b.c'.k"),
                        "[p]\n  [p.a]\n    x = 1\n\n  [p.\"b.c\"]\n    k = true\n\n[q]\n");
    assert_string_equal(edited("[p.a]\nx = 1\n", "p.k"), "[p.a]\nx = 1\n\n[p]\nk = true\n");
}

TEST(unsafe_edits_are_refused)
{
    assert_contains(edited("a = 1", "a.b"), "c.toml: cannot set a.b: a is not a table");
    assert_contains(edited("[[a]]", "a.b"), "a is an array of tables");
    assert_contains(edited("[a]", "a"), "it is a table");
    assert_contains(edited("", "a..b"), "cannot be written");
}

static const char *random_file(void)
{
    static const char *const parts[] = {
        "# note\nv = 2\n",
        "d.x = 1 # dotted\n",
        "i = { x = 1, d.x = 'y' }\n",
        "s = '''\n[a]\n'''\n\n",
        "[a.b]\n  l = [\n  1, # one\n]\n",
        "  [a]\n\td.x = 1\n",
        "[[t]]\nx = 1\n[t.a]\n",
        "# note\n[b.'c.d']\n",
    };
    struct strbuf text = {0};
    for (size_t i = 0; i < LENGTH(parts); i++)
        strbuf_add(&text, below(3) ? parts[i] : "");
    const char *file = below(3) ? strbuf_text(&text) : str_trim(strbuf_text(&text));
    return below(3) ? file : strlist_join(str_split(file, '\n'), "\r\n");
}

static json_t *whole_tree(const struct toml *document)
{
    json_t *tree = json_object();
    struct strlist keys = str_words("a b d i s t v x");
    STRLIST_EACH(key, keys)
        json_set_member(tree, key, json_deep_copy(toml_get(document, key)));
    return tree;
}

TEST(an_edit_changes_only_its_key_and_only_once)
{
    static const char *const tables[] = {"",   "a.",   "a.b.", "a.d.",   "b.",  "d.",
                                         "i.", "i.d.", "a.n.", "a.n.m.", "d.n."};
    static const char *const texts[] = {"", "a\"b\\", "line\nbreak\x7f", "'''", "# \u00e9"};
    for (int round = 0; round < 300; round++) {
        SCRATCH(scratch);
        const char *original = random_file();
        struct toml *document = parsed(original);
        json_t *expected = whole_tree(document);
        for (int edit = 0; edit < 5; edit++) {
            const char *key = str_format("%s%s", ONE_OF(tables), below(2) ? "x" : "v");
            json_t *value = below(2) ? json_string(ONE_OF(texts)) : json_pack("[i, b]", edit, 1);
            assert_int_equal(toml_set(document, key, value, &err), 0);
            json_set(expected, key, value);

            const char *text = toml_text(document);
            assert_true(json_equal(whole_tree(parsed(text)), expected));
            assert_int_equal(str_contains(text, "# note"), str_contains(original, "# note"));
            assert_int_equal(toml_set(document, key, value, &err), 0);
            assert_string_equal(toml_text(document), text);
        }
    }
}

/* The text after removing `key`, or the error. */
static const char *without(const char *text, const char *key)
{
    struct toml *document = parsed(text);
    if (!toml_unset(document, key, &err))
        return toml_text(document);
    assert_string_equal(toml_text(document), text);
    return err.message;
}

TEST(a_key_goes_with_its_lines_and_the_headers_that_it_empties)
{
    assert_string_equal(without("# c\na = [\n 1,\n] # why\nb = 1", "a"), "# c\nb = 1");
    assert_string_equal(without("[t]\r\nx = 1\r\nd.a = 2", "t.d.a"), "[t]\r\nx = 1\r\n");
    assert_string_equal(without("[p]\n[p.a]\nx = 1\n[q]\n", "p.a.x"), "[q]\n");
    assert_string_equal(without("[p]\ny = 1\n[p.a]\nx = 1\n", "p.a.x"), "[p]\ny = 1\n");
    assert_string_equal(without("a = 1\n", "b.c"), "a = 1\n");
    assert_string_equal(without("a = 1\n", "a.b"), "a = 1\n");
}

TEST(a_key_that_shares_its_line_is_not_removed)
{
    assert_contains(without("t = { a = 1, b = 2 }\n", "t.a"), "c.toml: cannot remove t.a");
}

TEST(unsetting_new_keys_gives_the_tree_back)
{
    static const char *const tables[] = {"", "a.", "a.b.", "a.d.", "d.", "a.n.", "a.n.m.", "d.n."};
    for (int round = 0; round < 300; round++) {
        SCRATCH(scratch);
        const char *original = random_file(), *keys[4];
        struct toml *document = parsed(original);
        for (size_t i = 0; i < LENGTH(keys); i++) {
            keys[i] = str_format("%snew%zu", ONE_OF(tables), i);
            assert_int_equal(toml_set(document, keys[i], json_string("x\n[y]"), &err), 0);
        }
        for (size_t i = 0, first = below(LENGTH(keys)); i < LENGTH(keys); i++) {
            const char *key = keys[(first + i) % LENGTH(keys)];
            if (toml_unset(document, key, &err))
                fail_msg("%s in:\n%s", err.message, toml_text(document));
            assert_null(toml_get(document, key));
        }
        const char *text = toml_text(document);
        assert_true(json_equal(whole_tree(parsed(text)), whole_tree(parsed(original))));
        assert_int_equal(str_contains(text, "# note"), str_contains(original, "# note"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_read),
        cmocka_unit_test(broken_files_are_refused_with_their_line),
        cmocka_unit_test(a_value_is_replaced_in_place),
        cmocka_unit_test(a_new_key_joins_its_table),
        cmocka_unit_test(a_top_level_key_precedes_the_tables),
        cmocka_unit_test(a_new_table_follows_its_relatives),
        cmocka_unit_test(unsafe_edits_are_refused),
        cmocka_unit_test(an_edit_changes_only_its_key_and_only_once),
        cmocka_unit_test(a_key_goes_with_its_lines_and_the_headers_that_it_empties),
        cmocka_unit_test(a_key_that_shares_its_line_is_not_removed),
        cmocka_unit_test(unsetting_new_keys_gives_the_tree_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
