/* Builds the tree from libyaml's events, because its own loader has no limits and no merge keys. */
#include "format/yaml/tree.h"

#include <ctype.h>
#include <yaml.h>

#include "base/table.h"
#include "format/utf8.h"

struct loader {
    yaml_parser_t parser;
    yaml_event_t event;
    const char *text;
    struct yaml_problem *problem;
    struct table anchors;
    size_t alias_weight, value_count;
    size_t characters, bytes; /* one place in the text, counted both ways */
    struct yaml_span loaded;  /* of the latest value or alias */
};

static const struct yaml_value *load_value(struct loader *loader, size_t depth);

static int refuse(struct loader *loader, const struct yaml_value *at, const char *cause,
                  const char *hint)
{
    *loader->problem = (struct yaml_problem){at->line, at->column, cause, hint};
    return -1;
}

static void note_nonfatal(struct loader *loader, const struct yaml_value *at, const char *cause,
                          const char *hint)
{
    if (!loader->problem->cause)
        refuse(loader, at, cause, hint);
}

static struct yaml_value place_of_mark(yaml_mark_t mark)
{
    return (struct yaml_value){.line = (int)mark.line + 1, .column = (int)mark.column + 1};
}

static struct yaml_value place_of_offset(const char *text, size_t offset)
{
    struct yaml_value place = {.line = 1, .column = 1};
    for (size_t i = 0; i < offset && text[i]; i++) {
        place.line += text[i] == '\n';
        place.column = text[i] == '\n' ? 1 : place.column + 1;
    }
    return place;
}

/* libyaml counts characters. Marks come nearly in order, so this walks from the one before. */
static size_t offset_of(struct loader *loader, yaml_mark_t mark)
{
    const char *text = loader->text;
    for (; loader->characters < mark.index && text[loader->bytes]; loader->characters++)
        while ((text[++loader->bytes] & 0xc0) == 0x80)
            continue;
    for (; loader->characters > mark.index; loader->characters--)
        while (--loader->bytes && (text[loader->bytes] & 0xc0) == 0x80)
            continue;
    return loader->bytes;
}

static struct yaml_span span_of_event(struct loader *loader)
{
    struct yaml_span span = {.start = offset_of(loader, loader->event.start_mark)};
    span.end = offset_of(loader, loader->event.end_mark);
    while (span.end > span.start && isspace((unsigned char)loader->text[span.end - 1]))
        span.end--;
    return span;
}

static int next_event(struct loader *loader)
{
    yaml_parser_t *parser = &loader->parser;
    yaml_event_delete(&loader->event);
    if (yaml_parser_parse(parser, &loader->event))
        return 0;

    const char *cause = str_format("not valid YAML: %s", str_or(parser->problem, "no memory"));
    if (parser->error == YAML_READER_ERROR) {
        struct yaml_value place = place_of_offset(loader->text, parser->problem_offset);
        return refuse(loader, &place, cause, "save the file as plain text, in UTF-8");
    }
    /* libyaml misses a colon only when it gets to the next line. */
    if (str_contains(parser->context, "simple key")) {
        struct yaml_value place = place_of_mark(parser->context_mark);
        return refuse(loader, &place, "not valid YAML: expected `key: value` or `- item`", NULL);
    }
    if (parser->context)
        cause = str_format("%s %s that begins on line %zu", cause, parser->context,
                           parser->context_mark.line + 1);
    struct yaml_value place = place_of_mark(parser->problem_mark);
    return refuse(loader, &place, cause, NULL);
}

static void add_item(struct yaml_value *parent, struct yaml_item item)
{
    APPEND(parent->items, parent->count) = item;
    parent->weight += item.value->weight + (item.key ? item.key->weight : 0);
    parent->height = MAX(parent->height, item.value->height + 1);
}

static int load_scalar(struct loader *loader, struct yaml_value *scalar)
{
    const yaml_event_t *event = &loader->event;
    const char *tag = (const char *)event->data.scalar.tag;
    size_t length = event->data.scalar.length;
    scalar->text = str_copy_bytes((const char *)event->data.scalar.value, length);
    scalar->plain = tag ? !str_ends(tag, ":str") && *tag != '!'
                        : event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    scalar->weight += length / YAML_BYTES_PER_WEIGHT;

    if (strlen(scalar->text) != length)
        return refuse(loader, scalar, "a value holds a NUL character", "remove it");
    if (tag && *tag == '!' && tag[1]) {
        scalar->tag = str_copy(tag);
        note_nonfatal(loader, scalar, str_format("the tag %s is not supported", tag),
                      "write the value itself, in quotes if it begins with '!'");
    }
    return 0;
}

static int load_list(struct loader *loader, struct yaml_value *list, size_t depth)
{
    list->kind = YAML_LIST;
    while (!next_event(loader)) {
        if (loader->event.type == YAML_SEQUENCE_END_EVENT)
            return 0;
        const struct yaml_value *value = load_value(loader, depth + 1);
        if (!value)
            break;
        add_item(list, (struct yaml_item){.value = value, .span = loader->loaded});
        list->last = loader->loaded;
    }
    return -1;
}

/* The keys of a map while it is loaded, in memory that is given back then. */
struct keys {
    struct arena *arena;
    json_t *lines;
};

/* Gives the line that the key has had before, or 0. */
static int note_key(struct keys *keys, const struct yaml_value *key)
{
    WITHIN(keys->arena);
    keys->lines = keys->lines ? keys->lines : json_object();
    const json_t *first = json_object_get(keys->lines, key->text);
    if (!first)
        json_set_raw_member(keys->lines, key->text, json_integer(key->line));
    return (int)json_integer_value(first);
}

static void free_keys(const struct keys *keys)
{
    arena_free(keys->arena);
}

/* The map's own keys win, and then those of the earlier source. */
static int merge(struct loader *loader, struct yaml_value *map, struct yaml_item from,
                 struct keys *seen)
{
    bool several = from.value->kind == YAML_LIST;
    for (size_t i = 0; i < (several ? from.value->count : 1); i++) {
        const struct yaml_value *source = several ? from.value->items[i].value : from.value;
        if (source->kind != YAML_MAP)
            return refuse(loader, from.key, "only maps can be merged",
                          "write `<<: *name` or `<<: [*first, *second]`");
        for (size_t j = 0; j < source->count; j++)
            if (!note_key(seen, source->items[j].key))
                add_item(map, source->items[j]);
    }
    return 0;
}

static int check_key(struct loader *loader, struct yaml_item *item, struct keys *keys)
{
    const struct yaml_value *key = item->key;
    if (key->kind != YAML_SCALAR)
        return refuse(loader, key, "expected a key, but found a list or a map",
                      "put quotes around text that begins with '[' or '{'");
    int first = note_key(keys, key);
    if (!first)
        return 0;

    struct yaml_value *again = NEW(struct yaml_value);
    *again = *key;
    again->repeats = first;
    item->key = again;
    struct yaml_problem duplicate = yaml_tree_duplicate(again);
    note_nonfatal(loader, key, duplicate.cause, duplicate.hint);
    return 0;
}

static int load_map(struct loader *loader, struct yaml_value *map, size_t depth)
{
    CLEANUP(free_keys) struct keys keys = {.arena = arena_new()};
    struct yaml_item merged = {0};
    map->kind = YAML_MAP;
    while (!next_event(loader)) {
        if (loader->event.type == YAML_MAPPING_END_EVENT)
            return merged.key ? merge(loader, map, merged, &keys) : 0;
        struct yaml_item item = {.key = load_value(loader, depth + 1)};
        map->last = loader->loaded;
        if (!item.key || check_key(loader, &item, &keys) || next_event(loader))
            break;
        item.value = load_value(loader, depth + 1);
        if (!item.value)
            break;
        item.span = loader->loaded;
        map->last.end = item.span.end;
        if (item.key->plain && str_equal(item.key->text, "<<"))
            merged = item;
        else
            add_item(map, item);
    }
    return -1;
}

static int check_depth(struct loader *loader, const struct yaml_value *at, size_t depth)
{
    if (depth <= YAML_DEPTH_LIMIT)
        return 0;
    return refuse(loader, at, str_format("nested more than %d levels deep", YAML_DEPTH_LIMIT),
                  "look for brackets that are never closed");
}

static int count_value(struct loader *loader, const struct yaml_value *at)
{
    if (budget_is_spent()) {
        *loader->problem = yaml_tree_too_large(at);
        return -1;
    }
    if (++loader->value_count <= YAML_VALUE_LIMIT)
        return 0;
    return refuse(loader, at, str_format("the file has more than %d values", YAML_VALUE_LIMIT),
                  "write hosts as ranges, and what they share only once");
}

static const struct yaml_value *load_alias(struct loader *loader, size_t depth)
{
    struct yaml_value place = place_of_mark(loader->event.start_mark);
    const char *name = (const char *)loader->event.data.alias.anchor;
    const struct yaml_value *value = table_get(&loader->anchors, name);
    if (!value) {
        refuse(loader, &place, str_format("no anchor &%s is complete before this alias", name),
               "define the anchor earlier, or put quotes around text that begins with '*'");
        return NULL;
    }

    loader->alias_weight += value->weight;
    if (loader->alias_weight > YAML_ALIAS_LIMIT) {
        refuse(loader, &place,
               str_format("aliases expand to more than %d values", YAML_ALIAS_LIMIT),
               "use fewer aliases inside anchors");
        return NULL;
    }
    return check_depth(loader, &place, depth + value->height) ? NULL : value;
}

static const char *anchor_of(const yaml_event_t *event)
{
    if (event->type == YAML_SCALAR_EVENT)
        return str_copy((const char *)event->data.scalar.anchor);
    if (event->type == YAML_SEQUENCE_START_EVENT)
        return str_copy((const char *)event->data.sequence_start.anchor);
    return str_copy((const char *)event->data.mapping_start.anchor);
}

/* Without brackets, the closing event comes only at the next token, after any comments. */
static size_t end_of(struct loader *loader, const struct yaml_value *value)
{
    return value->inside || !value->last.end ? span_of_event(loader).end : value->last.end;
}

/* Loads the value that begins with the current event. */
static const struct yaml_value *load_value(struct loader *loader, size_t depth)
{
    yaml_event_type_t type = loader->event.type;
    loader->loaded = span_of_event(loader);
    if (type == YAML_ALIAS_EVENT)
        return load_alias(loader, depth);

    const char *anchor = anchor_of(&loader->event);
    struct yaml_value *value = NEW(struct yaml_value);
    *value = place_of_mark(loader->event.start_mark);
    value->weight = 1;
    value->span = loader->loaded;
    if (type != YAML_SCALAR_EVENT && value->span.end > value->span.start &&
        strchr("[{", loader->text[value->span.end - 1]))
        value->inside = value->span.end;
    if (check_depth(loader, value, depth) || count_value(loader, value))
        return NULL;
    if (type == YAML_SCALAR_EVENT           ? load_scalar(loader, value)
        : type == YAML_SEQUENCE_START_EVENT ? load_list(loader, value, depth)
                                            : load_map(loader, value, depth))
        return NULL;

    value->span.end = end_of(loader, value);
    loader->loaded = value->span;
    if (anchor)
        table_put(&loader->anchors, anchor, value);
    return value;
}

static const struct yaml_value *load_documents(struct loader *loader)
{
    struct yaml_value *documents = NEW(struct yaml_value);
    documents->kind = YAML_LIST;
    while (!next_event(loader)) {
        if (loader->event.type == YAML_STREAM_END_EVENT)
            return documents;
        if (loader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        loader->anchors = (struct table){0};
        const struct yaml_value *root = next_event(loader) ? NULL : load_value(loader, 0);
        if (!root)
            break;
        if (!yaml_tree_is_null(root))
            add_item(documents, (struct yaml_item){.value = root});
    }
    return NULL;
}

const struct yaml_value *yaml_tree_parse_loosely(const char *text, struct yaml_problem *problem)
{
    *problem = (struct yaml_problem){0};
    struct loader loader = {.text = text, .problem = problem};
    loader.bytes = str_starts(text, UTF8_MARK) ? strlen(UTF8_MARK) : 0;
    if (!yaml_parser_initialize(&loader.parser))
        abort();
    yaml_parser_set_input_string(&loader.parser, (const unsigned char *)text, strlen(text));
    const struct yaml_value *documents = load_documents(&loader);
    yaml_event_delete(&loader.event);
    yaml_parser_delete(&loader.parser);
    return documents;
}

const struct yaml_value *yaml_tree_parse(const char *text, struct yaml_problem *problem)
{
    const struct yaml_value *documents = yaml_tree_parse_loosely(text, problem);
    return problem->cause ? NULL : documents;
}

struct yaml_problem yaml_tree_duplicate(const struct yaml_value *key)
{
    return (struct yaml_problem){
        key->line, key->column,
        str_format("duplicate key \"%.120s\", first on line %d", key->text, key->repeats),
        "keep one of the two, or join their contents"};
}

struct yaml_problem yaml_tree_too_large(const struct yaml_value *at)
{
    return (struct yaml_problem){
        at->line, at->column,
        str_format("reading up to here takes more than %zu MB of memory", budget_bytes() >> 20),
        "write hosts as ranges and what they share only once, and leave out what gkube does not "
        "use"};
}

const struct yaml_item *yaml_tree_find(const struct yaml_value *map, const char *key)
{
    for (size_t i = 0; map->kind == YAML_MAP && i < map->count; i++)
        if (str_equal(map->items[i].key->text, key))
            return &map->items[i];
    return NULL;
}
