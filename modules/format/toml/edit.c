/*
 * An edit splices the text and parses it again. It is kept only if the result is the old tree
 * with that one key set, so a layout that was not foreseen gives an error, never a damaged file.
 */
#include "format/toml.h"

#include <ctype.h>

#include "format/toml/syntax.h"

const char *toml_text(const struct toml *document)
{
    return document->text;
}

static bool parse_key(const char *key, struct strlist *path)
{
    struct toml_scanner scanner = {.at = key};
    return !toml_scan_key(&scanner, path) && !*scanner.at;
}

json_t *toml_get(const struct toml *document, const char *key)
{
    struct strlist path = {0};
    json_t *value = parse_key(key, &path) ? document->root->value : NULL;
    STRLIST_EACH(part, path)
        value = json_object_get(value, part);
    return value;
}

static const char *quoted(const char *text)
{
    struct strbuf out = {0};
    for (; *text; text++) {
        if (iscntrl((unsigned char)*text))
            strbuf_addf(&out, "\\u%04X", (unsigned)*text);
        else
            strbuf_addf(&out, "%s%c", *text == '"' || *text == '\\' ? "\\" : "", *text);
    }
    return str_format("\"%s\"", strbuf_text(&out));
}

const char *toml_key(const char *name)
{
    return *name && !name[strspn(name, TOML_BARE_KEY)] ? name : quoted(name);
}

static const char *key_text(struct strlist path, size_t from, size_t to)
{
    struct strlist parts = {0};
    for (size_t i = from; i < to; i++)
        strlist_add(&parts, toml_key(path.items[i]));
    return strlist_join(parts, ".");
}

/* NULL for a value of a type that is not written. */
static const char *value_text(const json_t *value)
{
    if (json_is_string(value))
        return quoted(json_string_value(value));
    if (!json_is_array(value))
        return json_is_integer(value) || json_is_boolean(value) ? json_compact(value) : NULL;

    struct strlist elements = {0};
    JSON_EACH(element, value) {
        const char *text = value_text(element);
        if (!text)
            return NULL;
        strlist_add(&elements, text);
    }
    return str_format("[%s]", strlist_join(elements, ", "));
}

static const char *splice(const struct toml *document, size_t start, size_t end, const char *text)
{
    return str_format("%.*s%s%s", (int)start, document->text, text, document->text + end);
}

/* Inserts whole lines, with the file's own line ends. */
static const char *insert_lines(const struct toml *document, size_t at, const char *lines)
{
    if (at && !document->text[at] && document->text[at - 1] != '\n')
        lines = str_format("\n%s", lines);
    if (str_contains(document->text, "\r\n"))
        lines = str_replace(lines, "\n", "\r\n");
    return splice(document, at, at, lines);
}

/* How much further than their header this file indents keys. */
static const char *indent_step(const struct toml *document)
{
    for (size_t i = 1; i < document->section_count; i++) {
        const struct toml_block *section = document->sections[i];
        if (str_starts(section->key_indent, section->header_indent))
            return section->key_indent + strlen(section->header_indent);
    }
    return "  ";
}

/* Where a section begins, counting the comment lines right above its header. */
static size_t start_with_comments(const char *text, size_t start)
{
    while (start) {
        const char *newline = memrchr(text, '\n', start - 1);
        const char *line = newline ? newline + 1 : text;
        if (line[strspn(line, " \t")] != '#')
            break;
        start = (size_t)(line - text);
    }
    return start;
}

static const char *add_to_block(const struct toml *document, const struct toml_block *block,
                                const char *pair)
{
    if (block->is_inline) {
        bool padded = document->text[block->end] == ' ';
        pair = block->key_indent ? str_format(", %s", pair)
                                 : str_format(" %s%s", pair, padded ? "" : " ");
        return splice(document, block->end, block->end, pair);
    }
    if (block->key_indent)
        return insert_lines(document, block->end, str_format("%s%s\n", block->key_indent, pair));
    if (block->path.count)
        return insert_lines(
            document, block->end,
            str_format("%s%s%s\n", block->header_indent, indent_step(document), pair));
    if (document->section_count == 1)
        return insert_lines(document, strlen(document->text), str_format("%s\n", pair));
    return insert_lines(document, start_with_comments(document->text, document->sections[1]->start),
                        str_format("%s\n\n", pair));
}

static size_t shared_parts(struct strlist a, struct strlist b)
{
    size_t count = 0;
    while (count < MIN(a.count, b.count) && str_equal(a.items[count], b.items[count]))
        count++;
    return count;
}

/* Like a sibling's header where there is one; else under its parent's, if the file nests them. */
static const char *header_indent(const struct toml *document, struct strlist table)
{
    const struct toml_block *parent = document->sections[0];
    bool nests = false;
    for (size_t i = 1; i < document->section_count; i++) {
        const struct toml_block *section = document->sections[i];
        size_t shared = shared_parts(section->path, table);
        if (section->path.count == table.count && shared + 1 == table.count)
            return section->header_indent;
        if (shared == section->path.count && shared > parent->path.count)
            parent = section;
        nests = nests || *section->header_indent;
    }
    bool deeper = nests && parent->path.count;
    return str_format("%s%s", parent->header_indent, deeper ? indent_step(document) : "");
}

/* The new table follows the last one that shares the `known` parts of its name. */
static const char *add_table(const struct toml *document, struct strlist table, size_t known,
                             const char *pair)
{
    size_t at = strlen(document->text), last = document->section_count - 1, relative = last;
    while (relative && shared_parts(document->sections[relative]->path, table) < known)
        relative--;
    if (relative && relative != last)
        at = document->sections[relative]->end;

    const char *indent = header_indent(document, table);
    return insert_lines(document, at,
                        str_format("%s%s[%s]\n%s%s%s\n", at ? "\n" : "", indent,
                                   key_text(table, 0, table.count), indent, indent_step(document),
                                   pair));
}

/* `table` is what the first `known` parts of the path name; the next part does not exist. */
static const char *add_key(const struct toml *document, const struct toml_node *table,
                           struct strlist path, size_t known, const char *value)
{
    size_t last = path.count - 1;
    if (table->origin == TOML_IMPLIED || (table->origin == TOML_HEADER && known < last))
        return add_table(document, (struct strlist){path.items, last}, known,
                         str_format("%s = %s", key_text(path, last, path.count), value));
    const char *key = key_text(path, known - table->dots, path.count);
    return add_to_block(document, table->block, str_format("%s = %s", key, value));
}

/* The text with the key set; NULL, with the reason, if it cannot be. */
static const char *edited_text(const struct toml *document, struct strlist path, const char *value,
                               const char **reason)
{
    const struct toml_node *node = document->root;
    for (size_t known = 0; known < path.count; known++) {
        if (!json_is_object(node->value)) {
            *reason = str_format("%s is %s", key_text(path, 0, known),
                                 node->origin == TOML_VALUE ? "not a table" : "an array of tables");
            return NULL;
        }
        const struct toml_node *child = table_get(&node->children, path.items[known]);
        if (!child)
            return add_key(document, node, path, known, value);
        node = child;
    }
    if (node->origin == TOML_VALUE && !json_is_object(node->value))
        return splice(document, node->start, node->end, value);
    *reason = "it is a table";
    return NULL;
}

static json_t *tree_with(const json_t *tree, struct strlist path, const json_t *value)
{
    if (!path.count)
        return json_deep_copy(value);
    json_t *copy = tree ? json_copy((json_t *)tree) : json_object();
    struct strlist rest = {path.items + 1, path.count - 1};
    json_set_member(copy, *path.items, tree_with(json_object_get(tree, *path.items), rest, value));
    return copy;
}

int toml_set(struct toml *document, const char *key, const json_t *value, struct error *err)
{
    struct strlist path = {0};
    const char *written = value_text(value);
    if (!parse_key(key, &path) || !written)
        return fail(err, ERROR_INVALID_FILE, "%s: %s = %s cannot be written as TOML",
                    document->source, key, json_compact(value));
    if (json_equal(toml_get(document, key), value))
        return 0;

    const char *reason = "the edit would change other settings";
    const char *text = edited_text(document, path, written, &reason);
    struct error ignored;
    const struct toml *edited = text ? toml_parse(text, document->source, &ignored) : NULL;
    if (edited && json_equal(edited->root->value, tree_with(document->root->value, path, value))) {
        *document = *edited;
        return 0;
    }
    error_set(err, ERROR_INVALID_FILE, "%s: cannot set %s: %s", document->source, key, reason);
    return fail_hint(err, "fix that part of the file by hand, or move the file away");
}

/* A copy without that key, and without the tables that held nothing else. */
static json_t *tree_without(const json_t *tree, struct strlist path)
{
    json_t *copy = json_copy((json_t *)tree), *child = json_object_get(tree, *path.items);
    if (path.count > 1)
        child = tree_without(child, (struct strlist){path.items + 1, path.count - 1});
    if (path.count > 1 && json_object_size(child))
        json_set_member(copy, *path.items, child);
    else
        json_object_del(copy, *path.items);
    return copy;
}

static struct toml *without_lines(const struct toml *document, size_t start, size_t end)
{
    const char *text = document->text, *after = strchrnul(text + end, '\n');
    while (start && text[start - 1] != '\n')
        start--;
    struct error ignored;
    end = (size_t)(after - text) + (*after != 0);
    return toml_parse(splice(document, start, end, ""), document->source, &ignored);
}

static const struct toml_node *node_at(const struct toml *document, struct strlist path)
{
    const struct toml_node *node = document->root;
    for (size_t i = 0; node && i < path.count; i++)
        node = json_is_object(node->value) ? table_get(&node->children, path.items[i]) : NULL;
    return node;
}

size_t toml_line(const struct toml *document, const char *key)
{
    struct strlist path = {0};
    const struct toml_node *node = parse_key(key, &path) ? node_at(document, path) : NULL;
    return node ? toml_line_at(document->text, document->text + node->start) : 0;
}

int toml_unset(struct toml *document, const char *key, struct error *err)
{
    struct strlist path = {0};
    const struct toml_node *node = parse_key(key, &path) ? node_at(document, path) : NULL;
    if (!node)
        return 0;

    const struct toml *edited = without_lines(document, node->start, node->end);
    for (size_t depth = path.count - 1; edited && depth; depth--) {
        node = node_at(edited, (struct strlist){path.items, depth});
        if (!node || node->origin != TOML_HEADER || json_object_size(node->value))
            continue;
        /* With the blank line that add_table() put before it. */
        size_t start = node->block->start;
        bool follows_blank = start >= 2 && edited->text[start - 2] == '\n';
        edited = without_lines(edited, start - follows_blank, start);
    }
    if (edited && json_equal(edited->root->value, tree_without(document->root->value, path))) {
        *document = *edited;
        return 0;
    }
    error_set(err, ERROR_INVALID_FILE, "%s: cannot remove %s without changing other settings",
              document->source, key);
    return fail_hint(err, "remove it by hand");
}
