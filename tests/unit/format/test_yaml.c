#include "tests/unit/test.h"

#include "format/yaml.h"
#include "tests/unit/format/seeded.h"

static struct error err;

static const char *as_json(const char *text)
{
    const json_t *map = yaml_read_map(text, "f.yml", &err);
    return map ? strlist_join(str_split(json_compact(map), '"'), "'") : err.message;
}

TEST(scalars_are_typed)
{
    assert_string_equal(as_json("a: [yes, Off, ~, 0644, 0x1f, -1_000, 1.5, 1e3]"),
                        "{'a':[true,false,null,420,31,-1000,1.5,1000.0]}");
    assert_string_equal(as_json("a: ['1', !!str no, 1.2.3, 100Mi, -, ., 2026-01-31, n N]"),
                        "{'a':['1','no','1.2.3','100Mi','-','.','2026-01-31','n N']}");
}

TEST(own_keys_win_over_merged_ones)
{
    assert_contains(as_json("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {<<: [*a, *b], x: 3}"),
                    "'c':{'x':3,'y':1,'z':2}");
}

TEST(empty_documents_are_dropped)
{
    assert_string_equal(json_compact(yaml_read_all("---\n---\n1\n---\n#\n---\n2", "f", &err)),
                        "[1,2]");
    assert_string_equal(as_json("# nothing\n"), "{}");
}

TEST(errors_have_a_place)
{
    assert_contains(as_json("a: 1\nb: 2\na: 3"), "f.yml:3:1: duplicate key \"a\", first on line 1");
    assert_contains(as_json("a: [1\nb: 2"), "f.yml:2:2: not valid YAML");
    assert_contains(as_json("a: 1\nb: \xff"), "f.yml:2:4: not valid YAML");
    assert_contains(as_json("a: &a [*a]"), "f.yml:1:8: no anchor &a");
    assert_contains(as_json("a: {<<: 1}"), "only maps can be merged");
    assert_contains(as_json("a: \"\\0\""), "NUL");
    assert_contains(as_json("a: !vault x"), "!vault");
    assert_contains(as_json("- 1"), "expected a YAML map");
    assert_contains(as_json("a: 1\n---\nb: 1"), "f.yml:3:1: expected one YAML document");
}

TEST(depth_and_aliases_are_bounded)
{
    struct strbuf brackets = {0}, wide = {0}, deep = {0};
    strbuf_add(&wide, "a0: &a0 x\n");
    strbuf_add(&deep, "a0: &a0 x\n");
    for (int i = 1; i < 100; i++) {
        strbuf_add(&brackets, "[");
        strbuf_addf(&wide, "a%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
        strbuf_addf(&deep, "a%d: &a%d [*a%d]\n", i, i, i - 1);
    }
    assert_contains(as_json(brackets.data), "more than 64 levels");
    assert_contains(as_json(deep.data), "more than 64 levels");
    assert_contains(as_json(wide.data), "aliases expand to more than");
}

TEST(the_writer_uses_block_style)
{
    const char *text = "kind: Pod\n"
                       "items:\n"
                       "- name: a b\n"
                       "  words:\n"
                       "  - \"no\"\n"
                       "  - \"1.30\"\n"
                       "  - \"12:30\"\n"
                       "  - \"2026-01-31\"\n"
                       "  - \"\"\n"
                       "- {}\n"
                       "data:\n"
                       "  \"on\": 1.0e+20\n"
                       "  script: |\n"
                       "    one\n"
                       "\n"
                       "      two\n";
    assert_string_equal(yaml_write(yaml_read_map(text, "f", &err)), text);
}

static const char *random_string(void)
{
    static const char *const pieces[] = {
        "a", "no", "null", "1", ".",  "e",   " ",      "\n",     "\n",       "\t",     "\r",
        ":", "#",  "-",    "'", "\"", "\\",  "<<",     "~",      "---",      "[",      "{",
        "*", "&",  "|",    "%", "?",  "0x1", "\u00e9", "\u2028", "\xc2\x85", "\ufeff", "\x7f",
    };
    struct strbuf text = {0};
    for (size_t left = below(6); left; left--)
        strbuf_add(&text, ONE_OF(pieces));
    return below(300) ? strbuf_text(&text) : str_format("%01100d", 0);
}

static json_t *random_tree(int depth)
{
    size_t kind = below(depth ? 9 : 6);
    if (kind == 0)
        return below(3) ? json_integer((json_int_t)below(2000) - 1000) : json_null();
    if (kind == 1)
        return below(3) ? json_real((double)below(1000) / 7) : json_boolean(below(2));
    if (kind < 6)
        return json_string(random_string());

    json_t *tree = kind == 6 ? json_array() : json_object();
    for (size_t left = below(4); left; left--) {
        json_t *child = random_tree(depth - 1);
        if (kind == 6)
            json_push(tree, child);
        else
            json_set_member(tree, random_string(), child);
    }
    return tree;
}

TEST(what_is_written_reads_back)
{
    for (int round = 0; round < 3000; round++) {
        SCRATCH(scratch);
        json_t *tree = json_pack("{s:o}", "root", random_tree(4));
        const char *text = yaml_write(tree);
        if (!json_equal(yaml_read_map(text, "f", &err), tree))
            fail_msg("%s\nwas written as\n%s", json_compact(tree), text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scalars_are_typed),
        cmocka_unit_test(own_keys_win_over_merged_ones),
        cmocka_unit_test(empty_documents_are_dropped),
        cmocka_unit_test(errors_have_a_place),
        cmocka_unit_test(depth_and_aliases_are_bounded),
        cmocka_unit_test(the_writer_uses_block_style),
        cmocka_unit_test(what_is_written_reads_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
