#include "inventory/source.h"

#include <ctype.h>
#include <iconv.h>

#include "base/file.h"
#include "format/utf8.h"

#define STARTER_HINT "it needs at least `masters: [ADDRESS]`; `gkube init` writes an example"

/* What word processors and web pages put in place of plain characters. */
static const struct lookalike {
    const char *character, *cause, *hint;
} lookalikes[] = {
    {"\u201c", "curly quotes are not valid here", "type straight quotes: \""},
    {"\u201d", "curly quotes are not valid here", "type straight quotes: \""},
    {"\u2018", "curly quotes are not valid here", "type straight quotes: '"},
    {"\u2019", "curly quotes are not valid here", "type straight quotes: '"},
    {"\u00a0", "a no-break space is not valid here", "type an ordinary space"},
    {"\u2013", "a typographic dash is not a hyphen", "type a plain hyphen: -"},
    {"\u200b", "there is an invisible zero-width space here", "type the line again"},
};

static int reject_at(const char *path, struct yaml_problem problem, struct error *err)
{
    struct yaml_value place = {.line = problem.line, .column = problem.column};
    struct field field = {.file = path, .err = err, .value = &place};
    return reject(&field, problem.hint, "%s", problem.cause);
}

/* Converts in place. On failure, `text` has what precedes the invalid character. */
static bool convert_utf16(struct strbuf *text)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    size_t input_left = text->length, output_left = text->length / 2 * 3;
    char *input = text->data, *output = text->data = NEW_ARRAY(char, output_left + 1);
    if ((intptr_t)converter != -1) {
        iconv(converter, &input, &input_left, &output, &output_left);
        iconv_close(converter);
    }
    text->length = (size_t)(output - text->data);
    return !input_left;
}

/* Counted from 1; NULL past the last. */
static const char *line_of(const char *text, int number)
{
    for (; *text && number > 1; number--)
        text += strcspn(text, "\n") + (strchr(text, '\n') != NULL);
    size_t length = strcspn(text, "\n");
    return *text ? str_copy_bytes(text, length - (length && text[length - 1] == '\r')) : NULL;
}

bool source_is_utf16(const char *bytes)
{
    return str_starts(bytes, "\xff\xfe") || str_starts(bytes, "\xfe\xff");
}

const char *source_read(const char *path, struct error *err)
{
    struct strbuf text = {0};
    text.data = file_read(path, &text.length, err);
    if (!text.data) {
        err->code = ERROR_INVENTORY;
        error_set_hint(err, "name the inventory with -i FILE; `gkube init` writes an example");
        return NULL;
    }

    bool is_decoded = !source_is_utf16(text.data) || convert_utf16(&text);
    if (is_decoded && strlen(text.data) == text.length)
        return text.data;

    struct yaml_problem problem = {
        1, 1,
        is_decoded ? "the file has a NUL byte: it is binary, or UTF-16 without a byte order mark"
                   : "cannot decode the file as UTF-16",
        "save it as UTF-8, or as UTF-16 with a byte order mark"};
    for (const char *c = text.data; *c; c++) {
        problem.line += *c == '\n';
        problem.column = *c == '\n' ? 1 : problem.column + 1;
    }
    reject_at(path, problem, err);
    return NULL;
}

/* The column, in characters, of `at` in `line`. */
static int column_of(const char *line, const char *at)
{
    int column = 1;
    for (; line < at; line++)
        column += (*line & 0xc0) != 0x80;
    return column;
}

bool source_find_lookalike(const char *text, struct yaml_problem *problem)
{
    const char *first = NULL;
    for (size_t i = 0; i < LENGTH(lookalikes); i++) {
        const char *found = strstr(text, lookalikes[i].character);
        if (found && (!first || found < first)) {
            first = found;
            problem->cause = lookalikes[i].cause;
            problem->hint = lookalikes[i].hint;
        }
    }
    if (first)
        problem->column += column_of(text, first) - 1;
    return first;
}

static bool find_lookalike_in_tree(const struct yaml_value *value, struct yaml_problem *problem)
{
    *problem = (struct yaml_problem){.line = value->line, .column = value->column};
    if (value->plain)
        return source_find_lookalike(value->text, problem);
    for (size_t i = 0; i < value->count; i++) {
        const struct yaml_item *item = &value->items[i];
        if ((item->key && find_lookalike_in_tree(item->key, problem)) ||
            find_lookalike_in_tree(item->value, problem))
            return true;
    }
    return false;
}

static bool at_unquoted_range(const char *line, int column)
{
    const char *at = line;
    for (int passed = 1; *at && (passed < column || (*at & 0xc0) == 0x80); at++)
        passed += (*at & 0xc0) != 0x80;
    return *at == '[' && at > line && isalnum((unsigned char)at[1]) && at[-1] != ' ';
}

/* libyaml says what it expected; this names the likely mistake. */
static struct yaml_problem explain(const char *text, struct yaml_problem problem)
{
    const char *line = line_of(text, problem.line);
    /* An unquoted password that begins with * would show as the name of an anchor. */
    if (str_starts(problem.cause, "no anchor") && str_contains(line, "pass"))
        problem.cause = "this alias has no anchor before it";
    if (problem.hint)
        return problem;
    problem.hint = "check the indentation, colons, quotes and brackets here and just above";
    if (!line)
        return problem;

    const char *code = str_copy_bytes(line, strcspn(line, "#")), *tab = strchr(code, '\t');
    struct yaml_problem typo = {.line = problem.line, .column = 1};
    if (tab && (size_t)(tab - code) < strspn(code, " \t-"))
        return (struct yaml_problem){problem.line, column_of(code, tab),
                                     "YAML does not allow a tab in the indentation",
                                     "indent with spaces"};
    if (source_find_lookalike(code, &typo))
        return typo;
    if (at_unquoted_range(line, problem.column))
        return (struct yaml_problem){problem.line, problem.column,
                                     "a range inside [...] or {...} needs quotes",
                                     "write it as [\"gpu[01:04]\"]"};
    if (str_starts(line, "```"))
        return (struct yaml_problem){problem.line, 1, "a Markdown fence is not YAML",
                                     "remove the lines of backticks"};

    /* A no-break space after a key shows only on the next line, which then seems to continue it. */
    const char *above = problem.line > 1 ? line_of(text, problem.line - 1) : "";
    typo.line--;
    return source_find_lookalike(str_copy_bytes(above, strcspn(above, "#")), &typo) ? typo
                                                                                    : problem;
}

const char *source_skip_bom(const char *text)
{
    while (str_starts(text, UTF8_MARK))
        text += strlen(UTF8_MARK);
    return text;
}

int source_one_document(const struct yaml_value *documents, const char *path,
                        const struct yaml_value **root, struct error *err)
{
    *root = documents->count ? documents->items[0].value : NULL;
    if (documents->count <= 1)
        return 0;
    const struct yaml_value *second = documents->items[1].value;
    return reject_at(path,
                     (struct yaml_problem){second->line, second->column,
                                           "a second YAML document begins here",
                                           "remove the `---` line above"},
                     err);
}

int source_parse_loosely(const char *text, const char *path, const struct yaml_value **root,
                         struct error *err)
{
    struct yaml_problem problem;
    text = source_skip_bom(text);
    const struct yaml_value *documents = yaml_tree_parse_loosely(text, &problem);
    return documents ? source_one_document(documents, path, root, err)
                     : reject_at(path, explain(text, problem), err);
}

int source_parse(const char *text, const char *path, struct field *root, struct error *err)
{
    struct yaml_problem problem;
    text = source_skip_bom(text);
    const struct yaml_value *documents = yaml_tree_parse(text, &problem), *value;
    if (!documents)
        return reject_at(path, explain(text, problem), err);
    if (find_lookalike_in_tree(documents, &problem))
        return reject_at(path, problem, err);
    if (source_one_document(documents, path, &value, err))
        return -1;
    if (!value)
        return reject_at(path, (struct yaml_problem){1, 1, "the inventory is empty", STARTER_HINT},
                         err);

    *root = (struct field){.file = path, .err = err, .name = "", .key = value, .value = value};
    if (value->kind != YAML_MAP)
        return reject(root, STARTER_HINT, "the inventory must be a map, not %s",
                      value->text ? "text" : "a list");
    return 0;
}
