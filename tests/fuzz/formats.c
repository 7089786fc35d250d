#include "tests/fuzz/fuzz.h"

#include <unistd.h>

#include "base/file.h"
#include "format/age.h"
#include "format/hostlist.h"
#include "format/template.h"
#include "format/toml.h"
#include "format/toml/syntax.h"
#include "format/yaml.h"
#include "format/yaml/edit.h"

enum {
    MOST_TO_EXPAND = 5000 /* values or names; more only slows the search */
};

static void check_spans(const struct yaml_value *value, size_t length)
{
    HOLDS(value->span.start <= length && value->span.end <= length);
    HOLDS(value->height <= YAML_DEPTH_LIMIT);
    for (size_t i = 0; i < value->count; i++)
        check_spans(value->items[i].value, length);
}

/* What was read, once written, reads back the same. */
bool fuzz_yaml(struct input input)
{
    struct yaml_problem problem = {0};
    const struct yaml_value *documents = yaml_tree_parse(input.text, &problem);
    HOLDS(documents || (problem.cause && problem.line > 0 && problem.column > 0));
    for (size_t i = 0; documents && documents->weight < MOST_TO_EXPAND && i < documents->count;
         i++) {
        const struct yaml_value *root = documents->items[i].value;
        check_spans(root, input.length);
        struct error err;
        json_t *tree = json_pack("{s:o}", "root", yaml_tree_json(root));
        HOLDS(tree);
        HOLDS(root->height + 1 >= YAML_DEPTH_LIMIT ||
              json_equal(yaml_read_map(yaml_write(tree), "f", &err), tree));
    }
    return documents;
}

static void edit_everywhere(const struct yaml_editor *editor, const struct yaml_value *parent)
{
    json_t *map = json_pack("{s:[s]}", "k", "v");
    if (parent->kind == YAML_MAP)
        HOLDS(yaml_edit_append(editor, parent, "new key", map));
    for (size_t i = 0; i < parent->count; i++) {
        const struct yaml_item *item = &parent->items[i];
        HOLDS(yaml_edit_remove(editor, parent, item));
        if (item->value->kind == YAML_SCALAR)
            HOLDS(yaml_edit_replace(editor, parent, item, "it's"));
        if (item->key)
            HOLDS(yaml_edit_append(editor, parent, item->key->text, json_string("x")));
        if (item->key && item->value->kind == YAML_SCALAR)
            HOLDS(yaml_edit_set(editor, parent, item->key->text, map));
        edit_everywhere(editor, item->value);
    }
}

/* Callers check what an edit means, so here it must only end, and stay inside the text. */
bool fuzz_yaml_edit(struct input input)
{
    struct yaml_problem problem;
    struct yaml_editor editor = {.text = str_format("%s\n", input.text)};
    const struct yaml_value *documents = yaml_tree_parse(editor.text, &problem);
    if (!documents || documents->count != 1 || documents->weight > 100)
        return false;
    editor.root = documents->items[0].value;
    edit_everywhere(&editor, editor.root);
    return true;
}

/* What a shell makes of a word that has only single quotes and backslashes; NULL for any other. */
static const char *unquoted(const char *word)
{
    struct strbuf text = {0};
    bool inside = false;
    for (const char *c = word; *c; c++) {
        if (*c == '\'')
            inside = !inside;
        else if (inside || !strchr(" \t\n\"$`;&|<>(){}[]*?~#!\\", *c))
            strbuf_add_bytes(&text, c, 1);
        else if (*c == '\\' && c[1] == '\'')
            strbuf_add_bytes(&text, ++c, 1);
        else
            return NULL;
    }
    return inside ? NULL : strbuf_text(&text);
}

/* Any text arrives as itself, in a script and in a manifest. */
bool fuzz_template(struct input input)
{
    struct error err;
    json_t *value = json_string(input.text);
    if (!value)
        return false;
    json_t *values = json_pack("{s:O}", "a", value);
    HOLDS(str_equal(unquoted(shell_quote(input.text)), input.text));
    HOLDS(str_equal(template_assignments(values), str_format("a=%s\n", shell_quote(input.text))));

    const json_t *filled = template_fill(json_pack("{s:[s]}", "k", "${a}"), values, "f");
    HOLDS(
        json_equal(yaml_read_map(yaml_write(filled), "f", &err), json_pack("{s:[O]}", "k", value)));
    return true;
}

/* An edit is there when the text is read again, or else is refused and changes nothing. */
static void check_toml_edit(const char *text, const char *key)
{
    struct error err;
    struct toml *document = toml_parse(text, "f", &err);
    json_t *value = json_pack("[s, i]", "a\"\n", 1);
    if (toml_set(document, key, value, &err)) {
        HOLDS(str_equal(toml_text(document), text));
    } else {
        const struct toml *again = toml_parse(toml_text(document), "f", &err);
        HOLDS(again && json_equal(toml_get(again, key), value));
    }
    if (!toml_unset(document, key, &err)) {
        const struct toml *again = toml_parse(toml_text(document), "f", &err);
        HOLDS(again && !toml_get(again, key));
    }
}

bool fuzz_toml(struct input input)
{
    struct error err = {0};
    const struct toml *document = toml_parse(input.text, "f", &err);
    HOLDS(document ? str_equal(toml_text(document), input.text) : str_starts(err.message, "f:"));
    struct strlist keys = str_words("a a.b.x b.\"c.d\".y");
    for (size_t i = 0; document && i < keys.count; i++)
        check_toml_edit(input.text, keys.items[i]);
    return document;
}

static json_t *set_of(struct strlist names)
{
    json_t *set = json_object();
    STRLIST_EACH(name, names)
        json_set_raw_member(set, name, json_true());
    return set;
}

/* Folding keeps the set of names, and taking one out keeps the others in their order. */
bool fuzz_hostlist(struct input input)
{
    struct error err = {0};
    struct strlist names = {0}, folded = {0}, left = {0};
    if (hostlist_expand(input.text, &names, &err)) {
        HOLDS(*err.hint && !names.count);
        return false;
    }
    HOLDS(names.count && names.count <= HOSTLIST_LIMIT);
    if (names.count > MOST_TO_EXPAND || strpbrk(input.text, " \t\r\n"))
        return true;
    HOLDS(!hostlist_expand(hostlist_fold(names), &folded, &err));
    HOLDS(json_equal(set_of(folded), set_of(names)));

    size_t gone = input.length % names.count;
    HOLDS(names.count == 1 || !hostlist_expand(hostlist_without(input.text, gone), &left, &err));
    HOLDS(left.count == names.count - 1);
    for (size_t i = 0; i < left.count; i++)
        HOLDS(str_equal(left.items[i], names.items[i + (i >= gone)]));
    return true;
}

/* No input can be forged, so it counts as accepted once its header has been read. */
bool fuzz_age(struct input input)
{
    struct error err = {0};
    int from = file_unnamed(&err), to = file_unnamed(&err);
    HOLDS(write_bytes(from, input.text, input.length));
    HOLDS(age_decrypt(from, to, "wrong", "f", &err) && err.code == ERROR_INVALID_FILE);
    HOLDS(lseek(to, 0, SEEK_END) == 0);
    close(from);
    close(to);
    return str_contains(err.message, "passphrase is wrong");
}
