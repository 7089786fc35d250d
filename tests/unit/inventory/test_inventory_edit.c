/* Edits to an inventory's text. */
#include "tests/unit/test.h"

#include "base/file.h"
#include "format/utf8.h"
#include "format/yaml.h"
#include "inventory/edit.h"
#include "inventory/inventory.h"
#include "inventory/starter.h"

#define M "masters: [m]\n"

static struct error err;

static const char *add(const char *text, const char *entry, const char *name, const char *labels)
{
    struct new_host host = {entry, name, labels ? yaml_read_map(labels, "labels", &err) : NULL};
    return inventory_add_node(text, "i.yml", host, &err);
}

static const char *drop(const char *text, const char *name)
{
    return inventory_remove_node(text, "i.yml", name, &err);
}

static const char *pin(const char *text, const char *version)
{
    return inventory_set_plugin_version(text, "i.yml", version, &err);
}

static const char *done(const char *edited, const char *text)
{
    if (!edited)
        fail_msg("%s in:\n%s", error_text(&err), text);
    return edited;
}

static const char *add_plain(const char *text, const char *entry)
{
    return add(text, entry, NULL, NULL);
}

/* As Windows saves it: with a mark, CRLF and no final line break. */
static const char *from_windows(const char *text)
{
    return str_format(UTF8_MARK "# \u00e9\u20ac\r\n%s", strlist_join(str_lines(text), "\r\n"));
}

struct example {
    const char *before, *argument, *after;
};

static void check_examples(const char *(*edit)(const char *, const char *),
                           const struct example *examples, size_t count)
{
    for (const struct example *e = examples; e < examples + count; e++) {
        assert_string_equal(done(edit(e->before, e->argument), e->before), e->after);
        assert_string_equal(done(edit(from_windows(e->before), e->argument), e->before),
                            from_windows(e->after));
    }
}

static void assert_refused(const char *edited, enum error_code code, const char *message)
{
    assert_null(edited);
    assert_int_equal(err.code, code);
    assert_contains(error_text(&err), message);
    assert_lacks(err.message, "line");
    assert_lacks(err.message, ":1");
}

TEST(adding_follows_the_layout)
{
    static const struct example examples[] = {
        {M "nodes:\n- a # \u00e9\n\n# x\nname: c\n", "b",
         M "nodes:\n- a # \u00e9\n- b\n\n# x\nname: c\n"},
        {M "nodes:\n    - name: a\n      # gpu: 1\n    # - z\n", "u@b[1:2]:23",
         M "nodes:\n    - name: a\n      # gpu: 1\n    - u@b[1:2]:23\n    # - z\n"},
        {M "nodes:\n - hosts:\n   - a\n", "b", M "nodes:\n - hosts:\n   - a\n - b\n"},
        {M "nodes: [a] # x\n", "b[1:2]", M "nodes: [a, \"b[1:2]\"] # x\n"},
        {M "nodes: [\n  a # x\n]\n", "b", M "nodes: [\n  a, # x\n  b\n]\n"},
        {M "nodes: [\n  a,\n]\n", "b", M "nodes: [\n  a,\n  b,\n]\n"},
        {M "nodes: [a,\n        b]\n", "c", M "nodes: [a,\n        b,\n        c]\n"},
        {M "nodes: []\n", "no", M "nodes: [\"no\"]\n"},
        {M "nodes: # x\nname: c\n", "[::1]:23", M "nodes: # x\n  - \"[::1]:23\"\nname: c\n"},
        {M "nodes: ~\n", "null", M "nodes:\n  - \"null\"\n"},
        {M "# x\n...\n", "b", M "# x\nnodes:\n  - b\n...\n"},
        {M "nodes: a[1:2] # x\n", "b", M "nodes:\n  - a[1:2] # x\n  - b\n"},
        {M "nodes:\n  name: a\n  address: z\n", "b",
         M "nodes:\n  - name: a\n    address: z\n  - b\n"},
        {"{masters: m, nodes: a}\n", "b", "{masters: m, nodes: [a, b]}\n"},
        {"{\n \"masters\": \"m\"\n}\n", "b", "{\n \"masters\": \"m\",\n \"nodes\": [\"b\"]\n}\n"},
        {"x-a: &a a\n" M "nodes:\n- *a\n", "b", "x-a: &a a\n" M "nodes:\n- *a\n- b\n"},
    };
    check_examples(add_plain, examples, LENGTH(examples));
}

TEST(names_and_labels_stay_text)
{
    assert_contains(add(M, "u@192.0.2.1", "007", "{a/b: '1.30', 'on': '', d: '2026-01-31'}"),
                    "- {name: \"007\", address: u@192.0.2.1, "
                    "labels: {a/b: \"1.30\", \"on\": \"\", d: \"2026-01-31\"}}\n");
    assert_contains(add(M, "g[1:2]", NULL, "a: b"), "- {hosts: [\"g[1:2]\"], labels: {a: b}}\n");
}

TEST(removing_leaves_the_rest)
{
    static const struct example examples[] = {
        {M "nodes:\n# x\n- a # y\n- b\n", "A", M "nodes:\n# x\n- b\n"},
        {M "nodes:\n- # x\n  name: a\n  address: b\n# y\n", "a", M "nodes:\n# y\n"},
        {M "nodes: [a, b, c]\n", "a", M "nodes: [b, c]\n"},
        {M "nodes: [a, b, c]\n", "c", M "nodes: [a, b]\n"},
        {M "nodes: [name: a, b]\n", "a", M "nodes: [b]\n"},
        {M "nodes: [a, b, # x\n  c]\n", "b", M "nodes: [a, # x\n  c]\n"},
        {M "nodes: [a,\n  b]\n", "b", M "nodes: [a]\n"},
        {M "nodes: [\n  a, # x\n  b # y\n]\n", "b", M "nodes: [\n  a # x\n]\n"},
        {M "nodes: [m, a]\n", "a", M "nodes: [m]\n"},
        {M "nodes: a # x\n", "a", M "nodes: # x\n"},
        {M "nodes:\n  address: a\nname: c\n", "a", M "nodes:\nname: c\n"},
        {"{masters: m, nodes: a}\n", "a", "{masters: m, nodes: []}\n"},
        {M "nodes:\n- hosts:\n  - a\n  - b\n  gpu: {count: 1}\n", "a",
         M "nodes:\n- hosts:\n  - b\n  gpu: {count: 1}\n"},
        {M "nodes:\n- hosts: [a, ~]\n  gpu: {count: 1}\n- b\n", "a", M "nodes:\n- b\n"},
        {M "nodes: ['[::1]:23', b]\n", "ip6-0-0-0-0-0-0-0-1", M "nodes: [b]\n"},
    };
    check_examples(drop, examples, LENGTH(examples));
}

TEST(removing_splits_a_range)
{
    static const struct example examples[] = {
        {M "nodes:\n- gpu[01:04] # x\n", "gpu02", M "nodes:\n- gpu[01,03:04] # x\n"},
        {M "nodes: ['u@g[8-11].x:23']\n", "g8.x", M "nodes: ['u@g[9-11].x:23']\n"},
        {M "nodes: {hosts: \"g[1:2]\"}\n", "g1", M "nodes: {hosts: \"g2\"}\n"},
        {M "nodes: g[1:9:2,20]\n", "g5", M "nodes: g[1:3:2,7:9:2,20]\n"},
        {M "nodes: a,[b:d]x\n", "a", M "nodes: \"[b:d]x\"\n"},
        {M "nodes: r[1:3]n[1:3]\n", "r2n2", M "nodes: r1n[1:3],r2n[1,3],r3n[1:3]\n"},
    };
    check_examples(drop, examples, LENGTH(examples));
}

TEST(the_plugin_version_is_set_wherever_it_stands)
{
    static const struct example examples[] = {
        {M, "v0.9.0", M "plugin:\n  version: 0.9.0\n"},
        {M "plugin: # x\n", "0.9.0", M "plugin: # x\n  version: 0.9.0\n"},
        {M "plugin: {}\n", "0.9.0", M "plugin: {version: 0.9.0}\n"},
        {M "plugin:\n version:\n", "0.9.0", M "plugin:\n version: 0.9.0\n"},
        {M "plugin: {version: '0.7.0'} # x\n", "0.9.0", M "plugin: {version: '0.9.0'} # x\n"},
        {M "plugin: {version: v0.9.0}\n", "0.9.0", M "plugin: {version: v0.9.0}\n"},
        {"plugin:\n    id_strategy: uuid\n# x\n" M, "0.9.0",
         "plugin:\n    id_strategy: uuid\n    version: 0.9.0\n# x\n" M},
        {M "x-p: &p {version: 0.7.0}\nplugin: {<<: *p}\n", "0.9.0",
         M "x-p: &p {version: 0.7.0}\nplugin: {<<: *p, version: 0.9.0}\n"},
    };
    check_examples(pin, examples, LENGTH(examples));
}

TEST(bad_arguments_point_at_no_line)
{
    const char *text = M "ssh: {port: 23}\nnodes: [a, {name: b, address: z}]\n";
    assert_refused(add_plain(text, "x y"), ERROR_USAGE, "error: \"x y\" is not a valid address");
    assert_refused(add_plain(text, "x\n- y\xff"), ERROR_USAGE, "not a valid address");
    assert_refused(add_plain(text, " "), ERROR_USAGE, "address is empty");
    assert_refused(add_plain(text, "x,x"), ERROR_USAGE, "given twice");
    assert_refused(add_plain(text, "[a:c]"), ERROR_USAGE, "a is already in i.yml");
    assert_refused(add_plain(text, "m"), ERROR_USAGE, "m is already in i.yml");
    assert_refused(add_plain(text, "z"), ERROR_USAGE, "z is already in i.yml, as b");
    assert_non_null(add_plain(text, "z:22"));
    assert_refused(add(text, "x", "b", NULL), ERROR_USAGE, "already has a host named b");
    assert_refused(add(text, "x", "a_b", NULL), ERROR_USAGE, "valid Node name");
    assert_refused(add(text, "x[1:2]", "c", NULL), ERROR_USAGE, "cannot share one name");
    assert_refused(add(text, "x", NULL, "a b: c"), ERROR_USAGE, "not a valid label key");
    assert_refused(drop(text, "m"), ERROR_USAGE, "is the only master");
    assert_refused(drop(text, "z"), ERROR_USAGE, "no host named \"z\"");
    assert_refused(pin(text, "latest"), ERROR_USAGE, "X.Y.Z");
    assert_refused(pin(text, ""), ERROR_USAGE, "empty");
    assert_refused(pin(M "plugin: {id_strategy: index}", "0.7.0"), ERROR_USAGE, "0.9.0 or later");
}

TEST(an_edit_that_would_change_more_is_refused)
{
    assert_refused(add_plain("masters: &all [m]\nnodes: *all\n", "a"), ERROR_INVENTORY,
                   "by hand: add \"a\" under `nodes`");
    assert_refused(drop(M "nodes:\n- {name: a, gpu: &g {count: 1}}\n- {name: b, gpu: *g}\n", "a"),
                   ERROR_INVENTORY, "by hand: remove a");
    /* Without a, the alias would fall back to the first anchor. */
    assert_refused(
        drop(M "x-g: &g {count: 2}\nnodes: [{name: a, gpu: &g {count: 1}}, {name: b, gpu: *g}]",
             "a"),
        ERROR_INVENTORY, "by hand: remove a");
    assert_refused(pin(M "plugin: &p {version: 0.7.0}\nlabels: *p\n", "0.9.0"), ERROR_INVENTORY,
                   "by hand: set `version: 0.9.0`");
    assert_refused(add_plain("\xff\xfem", "a"), ERROR_INVENTORY, "UTF-16");
    assert_null(add_plain(M "kubernetes: {pod_cidr: 10.244.0.0/24}", "a"));
    assert_contains(err.message, "i.yml:2:24: pod_cidr 10.244.0.0/24 is too small");
}

TEST(the_starter_inventory_survives_a_round_trip)
{
    const char *text =
        done(starter_text(str_words("192.0.2.10"), str_words("192.0.2.[21:22]"), &err), "");
    const char *grown = done(add(text, "192.0.2.40", "g", "a: b"), text);
    assert_string_equal(done(drop(grown, "g"), grown), text);
    assert_true(str_starts(pin(text, "0.9.0"), text));
}

static unsigned seed = 1;

static size_t pick(size_t count)
{
    return (size_t)rand_r(&seed) % count;
}

/* '%' is a prefix that no other entry has. */
static const char *random_entry(size_t number, bool in_brackets)
{
    static const char *const forms[] = {
        "%",
        "'u@%[08:11]:23'",
        "\"%[1:2]n[a:b],%\"",
        "{name: %, address: z%}",
        "{hosts: [%a, '%[1-3]'], labels: {a: b}}",
        "name: %\n    maintenance: true",
        "hosts:\n    - %a\n    - %[1:5:2]\n    gpu: {count: 1}",
    };
    const char *form = forms[pick(LENGTH(forms) - (in_brackets ? 2 : 0))];
    return strlist_join(str_split(form, '%'), str_format("h%zux", number));
}

static const char *random_inventory(void)
{
    static const char *const gaps[] = {", ", ",", ",\n  ", " ,\n  # \u00e9\n  ", "\n  , "};
    struct strbuf text = {0};
    bool brackets = pick(2);
    strbuf_addf(&text, "# top\n" M "nodes:%s", brackets ? pick(2) ? " [" : " [\n  " : "\n");
    for (size_t i = 0, count = pick(5); i < count; i++)
        if (brackets)
            strbuf_addf(&text, "%s%s", i ? gaps[pick(LENGTH(gaps))] : "", random_entry(i, true));
        else
            strbuf_addf(&text, "  - %s%s\n", random_entry(i, false), pick(2) ? " # \u20ac" : "");
    strbuf_addf(&text, "%s# end\nname: c\n", !brackets ? "" : pick(2) ? "]\n" : "\n ]\n");
    return pick(2) ? from_windows(text.data) : text.data;
}

static json_t *node_names(const char *text)
{
    const struct cluster *cluster = inventory_parse(text, "i.yml", &err);
    done(cluster ? text : NULL, text);
    json_t *names = json_array();
    for (size_t i = 1; cluster && i < cluster->host_count; i++)
        json_push(names, json_string(cluster->hosts[i].name));
    return names;
}

static const char *random_edit(const char *text, json_t *names, const char *new_name)
{
    if (!json_array_size(names) || !pick(3)) {
        json_push(names, json_string(new_name));
        return add(text, new_name, NULL, pick(2) ? "a: b" : NULL);
    }
    size_t at = pick(json_array_size(names));
    const char *name = str_copy(json_string_value(json_array_get(names, at)));
    json_array_remove(names, at);
    return drop(text, name);
}

TEST(random_edits_agree_with_a_list_of_names)
{
    for (int round = 0; round < 150; round++) {
        SCRATCH(scratch);
        const char *text = random_inventory();
        json_t *names = node_names(text);
        bool windows = str_starts(text, UTF8_MARK);
        for (int step = 0; step < 12; step++) {
            text = done(random_edit(text, names, str_format("new%d", step)), text);
            assert_string_equal(json_compact(node_names(text)), json_compact(names));
            assert_contains(text, windows ? "# top\r\nmasters: [m]\r\n" : "# top\n" M);
            assert_true(str_ends(text, windows ? "# end\r\nname: c" : "# end\nname: c\n"));
            assert_int_equal(str_split(text, '\r').count,
                             windows ? str_split(text, '\n').count : 1);
        }
    }
}

TEST(one_of_several_masters_is_removed_from_both_lists)
{
    assert_string_equal(drop("masters: [a, b] # two\nnodes: [a, n]\n", "a"),
                        "masters: [b] # two\nnodes: [n]\n");
    assert_string_equal(drop("masters: ['m[1:3]']\n", "m3"), "masters: ['m[1:2]']\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_of_several_masters_is_removed_from_both_lists),
        cmocka_unit_test(adding_follows_the_layout),
        cmocka_unit_test(names_and_labels_stay_text),
        cmocka_unit_test(removing_leaves_the_rest),
        cmocka_unit_test(removing_splits_a_range),
        cmocka_unit_test(the_plugin_version_is_set_wherever_it_stands),
        cmocka_unit_test(bad_arguments_point_at_no_line),
        cmocka_unit_test(an_edit_that_would_change_more_is_refused),
        cmocka_unit_test(the_starter_inventory_survives_a_round_trip),
        cmocka_unit_test(random_edits_agree_with_a_list_of_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
