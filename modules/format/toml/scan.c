/* TOML's keys, strings and numbers. */
#include "format/toml/syntax.h"

#include <ctype.h>
#include <errno.h>

#include "format/utf8.h"

void toml_skip_blanks(struct toml_scanner *scanner)
{
    scanner->at += strspn(scanner->at, " \t");
}

bool toml_accept(struct toml_scanner *scanner, const char *token)
{
    bool found = str_starts(scanner->at, token);
    scanner->at += found ? strlen(token) : 0;
    return found;
}

int toml_refuse(struct toml_scanner *scanner, const char *problem)
{
    scanner->problem = problem;
    return -1;
}

static int scan_code_point(struct toml_scanner *scanner, size_t digits, struct strbuf *text)
{
    if (strspn(scanner->at, "0123456789abcdefABCDEF") < digits)
        return toml_refuse(scanner, "a Unicode escape lacks digits");
    unsigned long code = strtoul(str_copy_bytes(scanner->at, digits), NULL, 16);
    scanner->at += digits;
    if (!code || code > 0x10ffff)
        return toml_refuse(scanner, "a Unicode escape is out of range");
    utf8_add(text, (unsigned)code);
    return 0;
}

static int scan_escape(struct toml_scanner *scanner, bool multiline, struct strbuf *text)
{
    static const char letters[] = "btnfre\"\\", meanings[] = "\b\t\n\f\r\033\"\\";
    const char *letter = *scanner->at ? strchr(letters, *scanner->at) : NULL;
    if (letter) {
        strbuf_add_bytes(text, meanings + (letter - letters), 1);
        scanner->at++;
        return 0;
    }
    if (toml_accept(scanner, "u"))
        return scan_code_point(scanner, 4, text);
    if (toml_accept(scanner, "U"))
        return scan_code_point(scanner, 8, text);
    if (!multiline || scanner->at[strspn(scanner->at, " \t\r")] != '\n')
        return toml_refuse(scanner, "unknown escape after a backslash");
    scanner->at += strspn(scanner->at, " \t\r\n");
    return 0;
}

static int scan_characters(struct toml_scanner *scanner, const char *quotes, struct strbuf *text)
{
    bool multiline = quotes[1];
    /* Up to two more quotes before the closing three belong to the text. */
    while (!str_starts(scanner->at, quotes) || (multiline && scanner->at[3] == *quotes)) {
        if (multiline && str_starts(scanner->at, "\r\n"))
            scanner->at++;
        unsigned char c = (unsigned char)*scanner->at;
        if (!c || (!multiline && (c == '\n' || c == '\r')))
            return toml_refuse(scanner, "a string is not closed");
        if (iscntrl(c) && c != '\t' && c != '\n')
            return toml_refuse(scanner, "a string holds a control character");
        scanner->at++;
        if (c != '\\' || *quotes == '\'')
            strbuf_add_bytes(text, &c, 1);
        else if (scan_escape(scanner, multiline, text))
            return -1;
    }
    scanner->at += strlen(quotes);
    return 0;
}

static json_t *scan_string(struct toml_scanner *scanner, bool may_be_multiline)
{
    const char *triple = *scanner->at == '"' ? "\"\"\"" : "'''";
    bool multiline = may_be_multiline && toml_accept(scanner, triple);
    if (!multiline)
        scanner->at++;
    else if (!toml_accept(scanner, "\n"))
        toml_accept(scanner, "\r\n");

    struct strbuf text = {0};
    if (scan_characters(scanner, multiline ? triple : triple + 2, &text))
        return NULL;
    json_t *value = json_string(strbuf_text(&text));
    if (!value)
        toml_refuse(scanner, "a string is not UTF-8");
    return value;
}

static bool at_quote(const struct toml_scanner *scanner)
{
    return *scanner->at == '"' || *scanner->at == '\'';
}

int toml_scan_key(struct toml_scanner *scanner, struct strlist *path)
{
    do {
        toml_skip_blanks(scanner);
        size_t bare = strspn(scanner->at, TOML_BARE_KEY);
        if (!bare && !at_quote(scanner))
            return toml_refuse(scanner, "expected a key");
        if (path->count == TOML_DEPTH_LIMIT)
            return toml_refuse(scanner, "a key has too many parts");
        const char *part = bare ? str_copy_bytes(scanner->at, bare)
                                : json_string_value(scan_string(scanner, false));
        if (!part)
            return -1;
        strlist_add(path, part);
        scanner->at += bare;
        toml_skip_blanks(scanner);
    } while (toml_accept(scanner, "."));
    return 0;
}

static json_t *number_of(const char *word)
{
    const char *text = str_replace(word, "_", "");
    const char *digits = text + (*text == '+' || *text == '-');
    if (!isdigit((unsigned char)*digits) || (*digits == '0' && isdigit((unsigned char)digits[1])))
        return NULL;

    int base = str_starts(text, "0x")   ? 16
               : str_starts(text, "0o") ? 8
               : str_starts(text, "0b") ? 2
                                        : 10;
    char *end;
    errno = 0;
    long long whole = strtoll(base == 10 ? text : text + 2, &end, base);
    if (!*end && !errno)
        return json_integer(whole);
    double real = strtod(text, &end);
    return *end || base != 10 ? NULL : json_real(real);
}

static bool is_date_or_time(const char *word)
{
    size_t digits = strspn(word, "0123456789");
    return (digits == 4 && word[4] == '-') || (digits == 2 && word[2] == ':');
}

/* Dates, infinities and NaN, which JSON lacks, are read as their text. */
json_t *toml_scan_scalar(struct toml_scanner *scanner)
{
    if (at_quote(scanner))
        return scan_string(scanner, true);

    const char *start = scanner->at;
    size_t length = strspn(start, TOML_BARE_KEY "+.:");
    if (is_date_or_time(start) && start[length] == ' ' && is_date_or_time(start + length + 1))
        length += 1 + strspn(start + length + 1, TOML_BARE_KEY "+.:");
    const char *word = str_copy_bytes(start, length);
    const char *magnitude = word + (*word == '+' || *word == '-');

    json_t *value = number_of(word);
    if (str_equal(word, "true") || str_equal(word, "false"))
        value = json_boolean(*word == 't');
    else if (is_date_or_time(word) || str_equal(magnitude, "inf") || str_equal(magnitude, "nan"))
        value = json_string(word);
    if (value)
        scanner->at += length;
    else
        toml_refuse(scanner, "expected a value; a string needs quotes");
    return value;
}
