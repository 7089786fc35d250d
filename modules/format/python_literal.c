#include "format/python_literal.h"

#include <ctype.h>

#include "format/utf8.h"
#include "format/yaml/build.h"

#define DIGITS "0123456789"

struct scanner {
    const char *at;
    const struct yaml_value *place;
    size_t count;
};

static const struct yaml_value *read_value(struct scanner *scanner, size_t depth);

static char peek(struct scanner *scanner)
{
    scanner->at += strspn(scanner->at, " \t");
    return (char)(*scanner->at == '#' ? '\0' : *scanner->at);
}

static bool take(struct scanner *scanner, char wanted)
{
    if (peek(scanner) != wanted)
        return false;
    scanner->at += wanted != '\0';
    return true;
}

/* NUL is refused with the codes that are no characters, since no text here can hold it. */
static bool add_coded(struct scanner *scanner, size_t digits, int base, struct strbuf *text)
{
    for (size_t i = 0; i < digits; i++)
        if (!isxdigit((unsigned char)scanner->at[i]))
            return false;
    unsigned long code = strtoul(str_copy_bytes(scanner->at, digits), NULL, base);
    if (!code || code > 0x10ffff || code >> 11 == 0xd800 >> 11)
        return false;
    scanner->at += digits;
    utf8_add(text, (unsigned)code);
    return true;
}

/* What follows a backslash. An escape that Python does not know keeps its backslash. */
static bool add_escape(struct scanner *scanner, struct strbuf *text)
{
    static const char letters[] = "\\'\"abfnrtv", meanings[] = "\\'\"\a\b\f\n\r\t\v";
    char letter = *scanner->at;
    if (letter >= '0' && letter <= '7')
        return add_coded(scanner, strspn(str_format("%.3s", scanner->at), "01234567"), 8, text);
    scanner->at++;
    if (letter == 'x' || letter == 'u' || letter == 'U')
        return add_coded(scanner, letter == 'x' ? 2 : letter == 'u' ? 4 : 8, 16, text);
    const char *known = strchr(letters, letter);
    if (known)
        strbuf_add_bytes(text, &meanings[known - letters], 1);
    else
        strbuf_add_bytes(text, scanner->at - 2, 2);
    return letter != 'N';
}

static bool begins_string(struct scanner *scanner)
{
    char first = peek(scanner);
    const char *quote = scanner->at + (first && strchr("rRuU", first));
    return first && (*quote == '"' || *quote == '\'');
}

static bool add_string(struct scanner *scanner, struct strbuf *text)
{
    bool is_raw = tolower((unsigned char)*scanner->at) == 'r';
    scanner->at += isalpha((unsigned char)*scanner->at) != 0;
    const char *quote = scanner->at;
    size_t length = quote[1] == *quote && quote[2] == *quote ? 3 : 1;
    for (scanner->at += length; strncmp(scanner->at, quote, length) != 0;) {
        bool is_escape = *scanner->at == '\\';
        if (!scanner->at[is_escape])
            return false;
        if (is_escape && !is_raw) {
            scanner->at++;
            if (!add_escape(scanner, text))
                return false;
        } else {
            strbuf_add_bytes(text, scanner->at, 1 + (size_t)is_escape);
            scanner->at += 1 + is_escape;
        }
    }
    scanner->at += length;
    return true;
}

/* Strings that stand side by side are one. */
static const struct yaml_value *read_strings(struct scanner *scanner)
{
    struct strbuf text = {0};
    while (begins_string(scanner))
        if (!add_string(scanner, &text))
            return NULL;
    return yaml_new_text(scanner->place, strbuf_text(&text));
}

/* Python has no decimal integer that begins with a zero, so 007 is text. */
static bool is_number(const char *word)
{
    const char *digits = word + (*word == '-' || *word == '+');
    if (*digits == '0' && !digits[strspn(digits, DIGITS)])
        return !digits[strspn(digits, "0")];
    return json_is_number(yaml_plain_json(word));
}

static const struct yaml_value *read_word(struct scanner *scanner)
{
    const char *word = str_copy_bytes(scanner->at, strcspn(scanner->at, " \t#,:)]}"));
    scanner->at += strlen(word);
    if (str_equal(word, "None"))
        return yaml_new_plain(scanner->place, "null");
    bool is_valid = str_equal(word, "True") || str_equal(word, "False") || is_number(word);
    return is_valid ? yaml_new_plain(scanner->place, word) : NULL;
}

/* Outside square brackets it takes a comma to make a list. */
static const struct yaml_value *read_list(struct scanner *scanner, char end, size_t depth)
{
    struct yaml_value *list = yaml_new(YAML_LIST, scanner->place);
    while (!take(scanner, end)) {
        const struct yaml_value *item = read_value(scanner, depth + 1);
        if (!item)
            return NULL;
        yaml_add(list, NULL, item);
        if (!take(scanner, ','))
            return !take(scanner, end) ? NULL : list->count == 1 && end != ']' ? item : list;
    }
    return list;
}

static const struct yaml_value *read_dict(struct scanner *scanner, size_t depth)
{
    struct yaml_value *map = yaml_new(YAML_MAP, scanner->place);
    json_t *seen = json_object();
    while (!take(scanner, '}')) {
        const struct yaml_value *key = read_value(scanner, depth + 1);
        const struct yaml_value *value =
            key && key->text && take(scanner, ':') ? read_value(scanner, depth + 1) : NULL;
        if (!value)
            return NULL;
        struct yaml_value *marked = yaml_new_text(key, key->text);
        marked->repeats = json_object_get(seen, key->text) ? key->line : 0;
        json_set_raw_member(seen, key->text, json_true());
        yaml_add(map, marked, value);
        if (!take(scanner, ','))
            return take(scanner, '}') ? map : NULL;
    }
    return map;
}

static const struct yaml_value *read_value(struct scanner *scanner, size_t depth)
{
    if (depth > YAML_DEPTH_LIMIT || ++scanner->count > YAML_VALUE_LIMIT)
        return NULL;
    if (take(scanner, '['))
        return read_list(scanner, ']', depth);
    if (take(scanner, '('))
        return read_list(scanner, ')', depth);
    if (take(scanner, '{'))
        return read_dict(scanner, depth);
    return begins_string(scanner) ? read_strings(scanner) : read_word(scanner);
}

const struct yaml_value *python_literal_parse(const char *text, const struct yaml_value *at)
{
    struct scanner scanner = {text, at, 0};
    return peek(&scanner) ? read_list(&scanner, '\0', 0) : NULL;
}
