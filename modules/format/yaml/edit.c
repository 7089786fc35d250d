#include "format/yaml/edit.h"

#include <ctype.h>

#define BLANKS " \t"
#define STEP "  "

/* Positions in the text */

static size_t line_start(const char *text, size_t at)
{
    while (at && text[at - 1] != '\n')
        at--;
    return at;
}

static size_t next_line(const char *text, size_t at)
{
    at += strcspn(text + at, "\n");
    return at + (text[at] == '\n');
}

static size_t after_blanks(const char *text, size_t at)
{
    return at + strspn(text + at, BLANKS);
}

static size_t before_blanks(const char *text, size_t at)
{
    while (at && strchr(BLANKS, text[at - 1]))
        at--;
    return at;
}

static bool begins_line(const char *text, size_t at)
{
    return before_blanks(text, at) == line_start(text, at);
}

static bool ends_line(const char *text, size_t at)
{
    return strchr("#\r\n", text[after_blanks(text, at)]);
}

/* Blanks up to the column of `at`. */
static const char *indent_of(const char *text, size_t at)
{
    size_t line = line_start(text, at);
    return begins_line(text, at) ? str_copy_bytes(text + line, at - line)
                                 : str_format("%*s", (int)(at - line), "");
}

/* The comma that follows an item in brackets, or 0. */
static size_t comma_after(const char *text, size_t at)
{
    for (at += strspn(text + at, BLANKS "\r\n"); text[at] == '#';
         at += strspn(text + at, BLANKS "\r\n"))
        at = next_line(text, at);
    return text[at] == ',' ? at : 0;
}

/* The dash before an item, which may stand on an earlier line. */
static size_t dash_before(const char *text, size_t at)
{
    size_t line = line_start(text, at);
    while (line && text[after_blanks(text, line)] != '-')
        line = line_start(text, line - 1);
    return after_blanks(text, line);
}

/* The line after `at` and after the comments that are indented enough to belong to it. */
static size_t after_comments(const char *text, size_t at, size_t indent)
{
    size_t end = next_line(text, at);
    for (size_t line = end; text[line] && ends_line(text, line); line = next_line(text, line)) {
        size_t first = after_blanks(text, line);
        if (text[first] == '#' && first - line < indent)
            break;
        if (text[first] == '#')
            end = next_line(text, line);
    }
    return end;
}

/* New text */

static const char *splice(const char *text, size_t start, size_t end, const char *added)
{
    bool crlf = str_starts(text + strcspn(text, "\r\n"), "\r\n");
    added = crlf ? str_replace(added, "\n", "\r\n") : added;
    return str_format("%.*s%s%s", (int)start, text, added, text + end);
}

static const char *insert(const char *text, size_t at, const char *added)
{
    return splice(text, at, at, added);
}

/* Other readers take 10:22 and 2026-01-31 for a number and a date. */
static bool can_be_plain(const char *text, bool in_brackets)
{
    for (const char *c = text; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr(in_brackets ? "-_./@" : "-_./@:,[]", *c))
            return false;
    return isalnum((unsigned char)*text) && !str_ends(text, ":") &&
           text[strspn(text, "0123456789:-")] && json_is_string(yaml_plain_json(text));
}

/* An inventory that a program wrote as JSON stays JSON. */
static bool is_json(const struct yaml_editor *editor)
{
    return editor->root->inside && editor->text[editor->root->last.start] == '"';
}

static const char *format_text(const struct yaml_editor *editor, const char *text, bool in_brackets)
{
    return !is_json(editor) && can_be_plain(text, in_brackets) ? text
                                                               : json_compact(json_string(text));
}

/* A value on one line. */
static const char *format_value(const struct yaml_editor *editor, const json_t *value,
                                bool in_brackets)
{
    if (json_is_string(value))
        return format_text(editor, json_string_value(value), in_brackets);
    struct strlist keys = json_keys(value), parts = {0};
    STRLIST_EACH(key, keys)
        strlist_add(&parts, str_format("%s: %s", format_text(editor, key, true),
                                       format_value(editor, json_object_get(value, key), true)));
    JSON_EACH(item, value)
        strlist_add(&parts, format_value(editor, item, true));
    if (!parts.count)
        return json_compact(value);
    return str_format(keys.count ? "{%s}" : "[%s]", strlist_join(parts, ", "));
}

/* The lines under a key whose own line has `indent`. */
static const char *format_block(const struct yaml_editor *editor, const json_t *value,
                                const char *indent)
{
    struct strbuf lines = {0};
    struct strlist keys = json_keys(value);
    STRLIST_EACH(key, keys)
        strbuf_addf(&lines, "%s" STEP "%s: %s\n", indent, format_text(editor, key, false),
                    format_value(editor, json_object_get(value, key), false));
    JSON_EACH(item, value)
        strbuf_addf(&lines, "%s" STEP "- %s\n", indent, format_value(editor, item, false));
    return strbuf_text(&lines);
}

/* Adding */

static const char *add_in_brackets(const char *text, const struct yaml_value *parent,
                                   const char *added)
{
    struct yaml_span last = parent->last;
    if (!last.end)
        return insert(text, parent->inside, added);
    if (!begins_line(text, last.start))
        return insert(text, last.end, str_format(", %s", added));

    const char *indent = indent_of(text, last.start);
    size_t comma = comma_after(text, last.end), end = comma ? comma + 1 : last.end;
    if (!ends_line(text, end))
        return insert(text, last.end, str_format(",\n%s%s", indent, added));
    text =
        insert(text, next_line(text, end), str_format("%s%s%s\n", indent, added, comma ? "," : ""));
    return comma ? text : insert(text, last.end, ",");
}

static const char *add_item(const struct yaml_editor *editor, const struct yaml_value *list,
                            const json_t *value)
{
    const char *text = editor->text;
    if (list->inside)
        return add_in_brackets(text, list, format_value(editor, value, true));
    const char *indent = indent_of(text, dash_before(text, list->last.start));
    return insert(text, after_comments(text, list->last.end, strlen(indent) + 1),
                  str_format("%s- %s\n", indent, format_value(editor, value, false)));
}

static const char *add_key(const struct yaml_editor *editor, const struct yaml_value *map,
                           const char *key, const json_t *value)
{
    const char *text = editor->text, *indent = indent_of(text, map->last.start);
    key = format_text(editor, key, true);
    if (map->inside)
        return add_in_brackets(text, map,
                               str_format("%s: %s", key, format_value(editor, value, true)));
    const char *rest = json_is_string(value)
                           ? str_format(" %s\n", format_value(editor, value, false))
                           : str_format("\n%s", format_block(editor, value, indent));
    return insert(text, after_comments(text, map->last.end, strlen(indent)),
                  str_format("%s%s:%s", indent, key, rest));
}

/* An empty value begins right after its colon, without the blank that a real one needs. */
static const char *overwrite(const char *text, struct yaml_span span, const char *added)
{
    bool tight = span.start == span.end && text[span.start - 1] == ':';
    return splice(text, span.start, span.end, str_format("%s%s", tight ? " " : "", added));
}

static const char *fill(const struct yaml_editor *editor, const struct yaml_value *map,
                        const struct yaml_item *item, const json_t *value)
{
    const char *text = editor->text;
    if (map->inside || (json_is_integer(value) && !yaml_tree_is_null(item->value)))
        return overwrite(text, item->span, format_value(editor, value, true));
    const char *lines = format_block(editor, value, indent_of(text, item->key->span.start));
    text = insert(text, next_line(text, item->span.end), lines);
    return splice(text, before_blanks(text, item->span.start), item->span.end, "");
}

/* Makes a list of a lone value and a second one. */
static const char *add_second(const struct yaml_editor *editor, const struct yaml_value *map,
                              const struct yaml_item *item, const json_t *value)
{
    const char *text = editor->text;
    struct yaml_span span = item->span;
    if (map->inside)
        return insert(
            insert(text, span.end, str_format(", %s]", format_value(editor, value, true))),
            span.start, "[");

    bool below = begins_line(text, span.start);
    const char *indent = below ? indent_of(text, span.start)
                               : str_format("%s" STEP, indent_of(text, item->key->span.start));
    text = insert(text, next_line(text, span.end),
                  str_format("%s- %s\n", indent, format_value(editor, value, false)));
    for (size_t line = line_start(text, span.end); line > span.start;
         line = line_start(text, line - 1))
        text = strchr("\r\n", text[line]) ? text : insert(text, line, STEP);
    return below ? insert(text, span.start, "- ")
                 : splice(text, before_blanks(text, span.start), span.start,
                          str_format("\n%s- ", indent));
}

const char *yaml_edit_append(const struct yaml_editor *editor, const struct yaml_value *map,
                             const char *key, const json_t *value)
{
    const struct yaml_item *item = yaml_tree_find(map, key);
    if (item && item->value->kind == YAML_LIST)
        return add_item(editor, item->value, value);
    if (item && !yaml_tree_is_empty(item->value))
        return add_second(editor, map, item, value);
    return yaml_edit_set(editor, map, key, json_pack("[O]", value));
}

const char *yaml_edit_set(const struct yaml_editor *editor, const struct yaml_value *map,
                          const char *key, const json_t *value)
{
    const struct yaml_item *item = yaml_tree_find(map, key);
    /* A key that is merged in from elsewhere is overridden here. */
    if (!item || item->span.start < map->span.start)
        return add_key(editor, map, key, value);
    return json_is_string(value) ? yaml_edit_replace(editor, map, item, json_string_value(value))
                                 : fill(editor, map, item, value);
}

const char *yaml_edit_replace(const struct yaml_editor *editor, const struct yaml_value *parent,
                              const struct yaml_item *item, const char *text)
{
    char quote = editor->text[item->span.start];
    const char *spelled = format_text(editor, text, parent->inside);
    if (quote == '"')
        spelled = json_compact(json_string(text));
    if (quote == '\'' && !strpbrk(text, "'\r\n"))
        spelled = str_format("'%s'", text);
    return overwrite(editor->text, item->span, spelled);
}

/* Removing */

static const char *remove_lines(const char *text, size_t start, size_t end)
{
    return splice(text, line_start(text, start), next_line(text, end), "");
}

static const char *remove_in_brackets(const char *text, const struct yaml_value *list,
                                      const struct yaml_item *item)
{
    size_t start = item->span.start, comma = comma_after(text, item->span.end);
    size_t earlier_comma = item > list->items ? comma_after(text, item[-1].span.end) : 0;
    size_t end = comma ? comma + 1 : item->span.end;

    if (begins_line(text, start) && ends_line(text, end))
        text = remove_lines(text, start, end);
    else if (begins_line(text, start) && !comma && earlier_comma &&
             earlier_comma + 1 + strspn(text + earlier_comma + 1, BLANKS "\r\n") == start)
        text = splice(text, earlier_comma + 1, end, "");
    else if (begins_line(text, start) || (comma && !ends_line(text, end)))
        text = splice(text, start, after_blanks(text, end), "");
    else
        text = splice(text, before_blanks(text, start), end, "");
    return !comma && earlier_comma ? splice(text, earlier_comma, earlier_comma + 1, "") : text;
}

const char *yaml_edit_remove(const struct yaml_editor *editor, const struct yaml_value *parent,
                             const struct yaml_item *item)
{
    const char *text = editor->text;
    struct yaml_span span = item->span;
    if (parent->kind == YAML_LIST)
        return parent->inside ? remove_in_brackets(text, parent, item)
                              : remove_lines(text, dash_before(text, span.start), span.end);
    if (parent->inside)
        return overwrite(text, span, "[]");
    return begins_line(text, span.start)
               ? remove_lines(text, span.start, span.end)
               : splice(text, before_blanks(text, span.start), span.end, "");
}
