/* TOML's tables and arrays, and the rules for defining each key only once. */
#include "format/toml.h"

#include "format/toml/syntax.h"

struct parser {
    struct toml_scanner scanner;
    struct toml *document;
    size_t depth;
};

static int parse_value(struct parser *parser, struct toml_node *node);

static size_t offset(const struct parser *parser)
{
    return (size_t)(parser->scanner.at - parser->document->text);
}

static struct toml_node *new_table(enum toml_origin origin)
{
    struct toml_node *table = NEW(struct toml_node);
    table->origin = origin;
    table->value = json_object();
    return table;
}

static struct toml_node *add_child(struct toml_node *table, const char *key,
                                   struct toml_node *child)
{
    json_set_member(table->value, key, child->value);
    return table_put(&table->children, key, child);
}

static int refuse_twice(struct parser *parser, struct strlist path)
{
    return toml_refuse(&parser->scanner,
                       str_format("%s is already defined", strlist_join(path, ".")));
}

static void skip_comment(struct toml_scanner *scanner)
{
    toml_skip_blanks(scanner);
    if (*scanner->at == '#')
        scanner->at = strchrnul(scanner->at, '\n');
}

static bool accept_line_end(struct toml_scanner *scanner)
{
    skip_comment(scanner);
    return toml_accept(scanner, "\n") || toml_accept(scanner, "\r\n");
}

static void skip_lines(struct toml_scanner *scanner)
{
    while (accept_line_end(scanner))
        continue;
}

/* The table that a dotted key's last part belongs to. */
static struct toml_node *follow_dots(struct toml_node *table, struct strlist path)
{
    struct toml_block *block = table->block;
    for (size_t i = 0; i + 1 < path.count; i++) {
        struct toml_node *child = table_get(&table->children, path.items[i]);
        table = child ? child : add_child(table, path.items[i], new_table(TOML_IMPLIED));
        if (table->origin == TOML_IMPLIED) {
            table->origin = TOML_DOTTED;
            table->block = block;
            table->dots = i + 1;
        }
        if (table->origin != TOML_DOTTED || table->block != block)
            return NULL;
    }
    return table;
}

static int parse_pair(struct parser *parser, struct toml_node *table)
{
    struct strlist path = {0};
    if (toml_scan_key(&parser->scanner, &path))
        return -1;
    if (!toml_accept(&parser->scanner, "="))
        return toml_refuse(&parser->scanner, "expected '=' after the key");

    const char *key = path.items[path.count - 1];
    struct toml_node *parent = follow_dots(table, path), *node = NEW(struct toml_node);
    if (!parent || table_get(&parent->children, key))
        return refuse_twice(parser, path);
    toml_skip_blanks(&parser->scanner);
    if (parse_value(parser, node))
        return -1;
    add_child(parent, key, node);
    return 0;
}

static int parse_array(struct parser *parser, struct toml_node *array)
{
    struct toml_scanner *scanner = &parser->scanner;
    array->value = json_array();
    for (bool more = true; skip_lines(scanner), !toml_accept(scanner, "]");) {
        struct toml_node element = {0};
        if (!more)
            return toml_refuse(scanner, "expected ',' or ']'");
        if (parse_value(parser, &element))
            return -1;
        json_push(array->value, element.value);
        skip_lines(scanner);
        more = toml_accept(scanner, ",");
    }
    return 0;
}

/* Line breaks and a last comma are TOML 1.1, which newer readers take. */
static int parse_inline_table(struct parser *parser, struct toml_node *table)
{
    struct toml_scanner *scanner = &parser->scanner;
    table->value = json_object();
    table->block = NEW(struct toml_block);
    *table->block = (struct toml_block){.is_inline = true, .end = offset(parser)};
    for (bool more = true; skip_lines(scanner), !toml_accept(scanner, "}");) {
        if (!more)
            return toml_refuse(scanner, "expected ',' or '}'");
        if (parse_pair(parser, table))
            return -1;
        table->block->end = offset(parser);
        table->block->key_indent = "";
        skip_lines(scanner);
        more = toml_accept(scanner, ",");
    }
    return 0;
}

static int parse_value(struct parser *parser, struct toml_node *node)
{
    if (parser->depth++ == TOML_DEPTH_LIMIT)
        return toml_refuse(&parser->scanner, "values are nested too deeply");
    node->origin = TOML_VALUE;
    node->start = offset(parser);

    int result;
    if (toml_accept(&parser->scanner, "[")) {
        result = parse_array(parser, node);
    } else if (toml_accept(&parser->scanner, "{")) {
        result = parse_inline_table(parser, node);
    } else {
        node->value = toml_scan_scalar(&parser->scanner);
        result = node->value ? 0 : -1;
    }
    node->end = offset(parser);
    parser->depth--;
    return result;
}

/* The table that a header's last part belongs to. An array of tables stands for its last one. */
static struct toml_node *follow_header(struct toml_node *table, struct strlist path)
{
    for (size_t i = 0; i + 1 < path.count; i++) {
        struct toml_node *child = table_get(&table->children, path.items[i]);
        table = child ? child : add_child(table, path.items[i], new_table(TOML_IMPLIED));
        if (table->origin == TOML_VALUE)
            return NULL;
        if (table->origin == TOML_TABLE_ARRAY)
            table = table->last;
    }
    return table;
}

static struct toml_node *define_table(struct toml_node *parent, const char *key)
{
    struct toml_node *table = table_get(&parent->children, key);
    if (!table)
        return add_child(parent, key, new_table(TOML_HEADER));
    if (table->origin != TOML_IMPLIED)
        return NULL;
    table->origin = TOML_HEADER;
    return table;
}

static struct toml_node *append_table(struct toml_node *parent, const char *key)
{
    struct toml_node *array = table_get(&parent->children, key);
    if (!array) {
        array = NEW(struct toml_node);
        *array = (struct toml_node){.origin = TOML_TABLE_ARRAY, .value = json_array()};
        add_child(parent, key, array);
    }
    if (array->origin != TOML_TABLE_ARRAY)
        return NULL;
    array->last = new_table(TOML_HEADER);
    json_push(array->value, array->last->value);
    return array->last;
}

static void begin_section(struct toml *document, struct toml_node *table, struct toml_block block)
{
    table->block = NEW(struct toml_block);
    *table->block = block;
    APPEND(document->sections, document->section_count) = table->block;
}

static struct toml_node *parse_header(struct parser *parser, const char *indent)
{
    struct toml_scanner *scanner = &parser->scanner;
    struct toml_block block = {.start = offset(parser) - strlen(indent), .header_indent = indent};
    bool is_array = toml_accept(scanner, "[[");
    scanner->at += !is_array;
    if (toml_scan_key(scanner, &block.path))
        return NULL;
    if (!toml_accept(scanner, is_array ? "]]" : "]")) {
        toml_refuse(scanner, "the header is not closed");
        return NULL;
    }

    const char *key = block.path.items[block.path.count - 1];
    struct toml_node *table = follow_header(parser->document->root, block.path);
    if (table)
        table = is_array ? append_table(table, key) : define_table(table, key);
    if (table)
        begin_section(parser->document, table, block);
    else
        refuse_twice(parser, block.path);
    return table;
}

static int parse_lines(struct parser *parser)
{
    struct toml_scanner *scanner = &parser->scanner;
    struct toml_node *table = parser->document->root;
    while (*scanner->at) {
        const char *indent = str_copy_bytes(scanner->at, strspn(scanner->at, " \t"));
        if (accept_line_end(scanner) || !*scanner->at)
            continue;
        if (*scanner->at == '[') {
            table = parse_header(parser, indent);
            if (!table)
                return -1;
        } else {
            if (parse_pair(parser, table))
                return -1;
            table->block->key_indent = indent;
        }
        if (!accept_line_end(scanner) && *scanner->at)
            return toml_refuse(scanner, "expected the end of the line");
        table->block->end = offset(parser);
    }
    return 0;
}

size_t toml_line_at(const char *text, const char *at)
{
    size_t line = 1;
    for (; text < at; text++)
        line += *text == '\n';
    return line;
}

struct toml *toml_parse(const char *text, const char *source, struct error *err)
{
    struct toml *document = NEW(struct toml);
    *document = (struct toml){
        .text = str_copy(str_or(text, "")), .source = source, .root = new_table(TOML_HEADER)};
    struct parser parser = {.scanner.at = document->text, .document = document};
    toml_accept(&parser.scanner, "\xef\xbb\xbf");
    begin_section(document, document->root,
                  (struct toml_block){.end = offset(&parser), .header_indent = ""});
    if (!parse_lines(&parser))
        return document;

    error_set(err, ERROR_INVALID_FILE, "%s:%zu: not valid TOML: %s", source,
              toml_line_at(document->text, parser.scanner.at), parser.scanner.problem);
    return NULL;
}
