/* Ansible's INI format. A line may hold a password, so no message shows a value. */
#include "inventory/ansible/model.h"

#include "format/shell_words.h"
#include "inventory/names.h"
#include "inventory/source.h"

#define BLANKS " \t"

enum section_kind {
    SECTION_HOSTS,
    SECTION_VARS,
    SECTION_CHILDREN,
};

struct reader {
    struct ansible *ansible;
    struct group *group;
    enum section_kind kind;
    const char *line;        /* trimmed; freed once it is read */
    struct yaml_value place; /* of that */
};

/* Lines end with LF, CRLF or CR. */
static const char *next_line(const char **text)
{
    size_t length = strcspn(*text, "\r\n");
    const char *line = str_copy_bytes(*text, length);
    *text += length;
    *text += str_starts(*text, "\r\n") ? 2 : **text != '\0';
    return line;
}

static bool is_blank(const char *rest)
{
    rest += strspn(rest, BLANKS);
    return !*rest || *rest == '#';
}

/* "[NAME]" or "[NAME:KIND]". The kind is "" when it is left out. */
static bool split_header(const char *line, const char **name, const char **kind)
{
    if (*line != '[')
        return false;
    size_t length = strcspn(line + 1, ":]" BLANKS);
    const char *rest = line + 1 + length;
    size_t kind_length = *rest == ':' ? strspn(rest + 1, ALPHANUMERIC "_") : 0;
    *name = str_copy_bytes(line + 1, length);
    *kind = str_copy_bytes(rest + (kind_length != 0), kind_length);
    rest += kind_length + (kind_length != 0);
    return length && *rest == ']' && is_blank(rest + 1);
}

static bool begins_like_yaml(const char *line)
{
    const char *start = str_copy_bytes(line, strcspn(line, "=#"));
    return strchr("{\"'", *line) || str_starts(line, "- ") || str_contains(start, ": ") ||
           str_contains(start, ":\t") || str_ends(start, ":");
}

bool looks_like_ini(const char *text)
{
    while (*text) {
        SCRATCH(scratch);
        const char *line = str_trim(next_line(&text)), *name, *kind;
        if (is_blank(line) || *line == ';')
            continue;
        if (split_header(line, &name, &kind))
            return true;
        if (begins_like_yaml(line))
            return false;
        if (str_contains(line, "ansible_") && strchr(line, '='))
            return true;
    }
    return false;
}

static int refuse_line(struct reader *reader, const char *hint, const char *cause)
{
    struct yaml_problem typo = {0};
    if (source_find_lookalike(reader->line, &typo))
        return refuse(reader->ansible, &reader->place, typo.hint, "%s", typo.cause);
    return refuse(reader->ansible, &reader->place, hint, "%s", cause);
}

static int read_header(struct reader *reader, const char *name, const char *kind)
{
    if (str_equal(kind, "vars"))
        reader->kind = SECTION_VARS;
    else if (str_equal(kind, "children"))
        reader->kind = SECTION_CHILDREN;
    else if (!*kind || str_equal(kind, "hosts"))
        reader->kind = SECTION_HOSTS;
    else
        return refuse(reader->ansible, &reader->place,
                      "write [NAME], [NAME:vars] or [NAME:children]",
                      "unknown section type \"%.120s\"", kind);
    reader->group = group_named(reader->ansible, name, yaml_new(YAML_SCALAR, &reader->place));
    reader->group->is_declared |= reader->kind != SECTION_VARS;
    reader->group->has_vars_section |= reader->kind == SECTION_VARS;
    return 0;
}

static struct variable variable_of(const struct yaml_value *at, const char *name, const char *text)
{
    return (struct variable){
        .key = yaml_new_text(at, name), .written = yaml_new_text(at, text), .is_python = true};
}

static int read_hosts(struct reader *reader)
{
    struct shell_words split;
    SCRATCH(scratch);
    const char *fault = shell_words_split(reader->line, true, &split);
    arena_use(scratch.outer);
    if (fault)
        return refuse_line(reader, "write a host and its variables on one line", fault);

    json_t *layer = json_object();
    for (size_t i = 1; i < split.words.count; i++) {
        const char *word = split.words.items[i], *equals = strchr(word, '=');
        struct yaml_value place = reader->place;
        place.column += split.columns[i] - 1;
        if (!equals && str_ends(split.words.items[i - 1], "{{"))
            return refuse(
                reader->ansible, &place,
                "write the value itself; Ansible, too, needs quotes around a template with spaces",
                "this Jinja template has no quotes");
        if (!equals) {
            reader->place = place;
            return refuse_line(reader, "put quotes around a value with spaces, and none around =",
                               "expected key=value after the host");
        }
        if (layer_set(reader->ansible, layer,
                      variable_of(&place, str_copy_bytes(word, (size_t)(equals - word)),
                                  str_copy(equals + 1))))
            return -1;
    }

    const char *pattern = split.words.count ? str_copy(split.words.items[0]) : "";
    if (strchr(pattern, '='))
        return refuse_line(
            reader, str_format("put it after a host, or under [%.120s:vars]", reader->group->name),
            "expected a host, not a variable");
    return hosts_add(reader->ansible, reader->group, yaml_new_text(&reader->place, pattern), layer);
}

static int read_variable(struct reader *reader)
{
    const char *line = reader->line, *equals = strchr(line, '=');
    if (!equals)
        return refuse_line(reader, "write `ansible_user=ubuntu`; hosts go under a [NAME] header",
                           "expected key=value");
    const char *name = str_trim(str_copy_bytes(line, (size_t)(equals - line)));
    struct variable variable = variable_of(&reader->place, name, str_trim(equals + 1));
    variable.runs_to_line_end = true;
    return group_set(reader->ansible, reader->group, variable);
}

static int read_child(struct reader *reader)
{
    size_t length = strcspn(reader->line, ":]" BLANKS);
    if (!length || !is_blank(reader->line + length))
        return refuse_line(reader, "list one group on each line; hosts go under a [NAME] header",
                           "expected the name of a group");
    struct group *child = group_named(reader->ansible, str_copy_bytes(reader->line, length),
                                      yaml_new(YAML_SCALAR, &reader->place));
    APPEND(child->parents, child->parent_count) = reader->group;
    return 0;
}

static int read_line(struct reader *reader)
{
    const char *line = reader->line, *name, *kind;
    if (is_blank(line) || *line == ';')
        return 0;
    if (split_header(line, &name, &kind))
        return read_header(reader, name, kind);
    if (*line == '[' && str_ends(line, "]"))
        return refuse_line(reader, "write [NAME], [NAME:vars] or [NAME:children], without spaces",
                           "this is not a valid section header");
    return reader->kind == SECTION_HOSTS  ? read_hosts(reader)
           : reader->kind == SECTION_VARS ? read_variable(reader)
                                          : read_child(reader);
}

/* A misspelt group would silently lose its variables or its hosts. */
static int check_declared(struct ansible *ansible)
{
    struct strlist declared = {0};
    const struct group *undeclared = NULL;
    for (size_t i = 0; i < ansible->groups.count; i++) {
        const struct group *group = ansible->groups.items[i];
        if (group->is_declared)
            strlist_add(&declared, group->name);
        else if (!undeclared)
            undeclared = group;
    }
    if (!undeclared)
        return 0;
    return refuse(ansible, undeclared->place,
                  suggestion(undeclared->name, declared, "add its section, which may be empty"),
                  "the group %.120s has no section [%.120s]", undeclared->name, undeclared->name);
}

int read_ini(struct ansible *ansible, const char *text)
{
    struct reader reader = {ansible, table_get(&ansible->groups, "ungrouped"),
                            .place = ansible->top};
    ansible->is_ini = true;
    for (int number = 1; *text; number++) {
        SCRATCH(scratch);
        const char *line = next_line(&text);
        reader.line = str_trim(line);
        arena_use(scratch.outer);
        reader.place.line = number;
        reader.place.column = 1 + (int)strspn(line, BLANKS);
        if (ansible_check_memory(ansible, &reader.place) || read_line(&reader) ||
            ansible->has_failed)
            return -1;
    }
    return check_declared(ansible);
}
