/* Writes YAML that all parsers read alike: only a simple word goes unquoted. */
#include "format/yaml.h"

#include <ctype.h>

#include "format/yaml/tree.h"

enum {
    INDENT = 2,
    LONGEST_SIMPLE_KEY = 1000 /* readers look no further than 1024 for the colon */
};

static void write_block(struct strbuf *out, const json_t *value, int indent, bool on_this_line);

/* The code of a character that YAML forbids or takes for a line break, or -1. */
static long special_character(const char *text, size_t *length)
{
    const unsigned char *c = (const unsigned char *)text;
    *length = *c < 0x80 ? 1 : *c < 0xe0 ? 2 : *c < 0xf0 ? 3 : 4;
    long code = *length == 1 ? *c : *c & (0xff >> (*length + 1));
    for (size_t i = 1; i < *length; i++)
        code = code << 6 | (c[i] & 0x3f);
    bool special = code < ' ' || (code >= 0x7f && code < 0xa0) || code == 0x2028 ||
                   code == 0x2029 || code == 0xfeff || code == 0xfffe || code == 0xffff;
    return special ? code : -1;
}

static bool can_be_plain(const char *text)
{
    /* Scripts look for a static pod's flags as kubeadm writes them. */
    const char *start = str_starts(text, "--") ? text + 2 : text;
    if (!isalpha((unsigned char)*start) && *text != '/')
        return false;
    for (const char *c = text; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("-_./=@+,: ", *c))
            return false;
    return !str_contains(text, ": ") && !str_ends(text, ":") && !str_ends(text, " ") &&
           json_is_string(yaml_plain_json(text));
}

/* A reader takes a block's indentation from its first line, so that must begin with text. */
static bool can_be_literal(const char *text)
{
    if (!str_contains(text, "\n") || isspace((unsigned char)*text))
        return false;
    for (size_t length; *text; text += length)
        if (special_character(text, &length) >= 0 && *text != '\n' && *text != '\t')
            return false;
    return true;
}

const char *yaml_quote(const char *text)
{
    struct strbuf quoted = {0};
    for (size_t length; *text; text += length) {
        long code = special_character(text, &length);
        if (*text == '"' || *text == '\\' || *text == '\n')
            strbuf_addf(&quoted, "\\%c", *text == '\n' ? 'n' : *text);
        else if (code >= 0)
            strbuf_addf(&quoted, "\\u%04lx", code);
        else
            strbuf_add_bytes(&quoted, text, length);
    }
    return str_format("\"%s\"", strbuf_text(&quoted));
}

static const char *one_line(const char *text)
{
    return can_be_plain(text) ? text : yaml_quote(text);
}

static void write_literal(struct strbuf *out, const char *text, int indent)
{
    strbuf_add(out, str_ends(text, "\n\n") ? "|+\n" : str_ends(text, "\n") ? "|\n" : "|-\n");
    struct strlist lines = str_lines(text);
    STRLIST_EACH(line, lines)
        strbuf_addf(out, "%*s%s\n", *line ? indent : 0, "", line);
}

/* The shortest spelling that is exact, with the point that YAML 1.1 asks for. */
static const char *real_text(double number)
{
    const char *text = str_format("%.15g", number);
    if (strtod(text, NULL) != number)
        text = str_format("%.17g", number);
    int digits = (int)strcspn(text, "e");
    return strchr(text, '.') ? text : str_format("%.*s.0%s", digits, text, text + digits);
}

static void write_scalar(struct strbuf *out, const json_t *value, int indent)
{
    const char *text = json_string_value(value);
    if (text && can_be_literal(text))
        write_literal(out, text, MAX(indent, INDENT));
    else if (text)
        strbuf_addf(out, "%s\n", one_line(text));
    else if (json_is_real(value))
        strbuf_addf(out, "%s\n", real_text(json_real_value(value)));
    else
        strbuf_addf(out, "%s\n", json_compact(value));
}

static void write_entry(struct strbuf *out, const char *key, const json_t *value, int indent)
{
    const char *written = one_line(key);
    if (strlen(written) > LONGEST_SIMPLE_KEY)
        strbuf_addf(out, "? %s\n%*s:", written, indent, "");
    else
        strbuf_addf(out, "%s:", written);

    bool nested = json_object_size(value) || json_array_size(value);
    strbuf_add(out, nested ? "\n" : " ");
    write_block(out, value, json_array_size(value) ? indent : indent + INDENT, !nested);
}

static void write_block(struct strbuf *out, const json_t *value, int indent, bool on_this_line)
{
    struct strlist keys = json_keys(value);
    size_t count = keys.count + json_array_size(value);
    if (!count)
        write_scalar(out, value, indent);
    for (size_t i = 0; i < count; i++) {
        strbuf_addf(out, "%*s", !i && on_this_line ? 0 : indent, "");
        if (keys.count) {
            write_entry(out, keys.items[i], json_object_get(value, keys.items[i]), indent);
        } else {
            strbuf_add(out, "- ");
            write_block(out, json_array_get(value, i), indent + INDENT, true);
        }
    }
}

const char *yaml_write(const json_t *value)
{
    struct strbuf out = {0};
    write_block(&out, value, 0, true);
    return strbuf_text(&out);
}
