#include "inventory/ansible/model.h"

#include "format/hostlist.h"
#include "format/python_literal.h"
#include "inventory/limits.h"
#include "inventory/names.h"
#include "inventory/source.h"

#define RANGE_HINT "write a range as gpu[01:04]"

enum {
    MOST_WARNINGS = 20
};

const struct yaml_origin *origin_of(const char *file, const char *name)
{
    struct yaml_origin *origin = NEW(struct yaml_origin);
    *origin = (struct yaml_origin){file, name};
    return origin;
}

const struct yaml_value *start_of(const char *path)
{
    return yaml_new(YAML_SCALAR,
                    &(struct yaml_value){.line = 1, .column = 1, .origin = origin_of(path, NULL)});
}

struct ansible *ansible_new(const char *path, struct error *err)
{
    struct ansible *ansible = NEW(struct ansible);
    *ansible = (struct ansible){
        .arena = arena_current(),
        .path = path,
        .top = *start_of(path),
        .err = err,
        .host_settings = native_variables(true),
        .cluster_settings = native_variables(false),
        .miscased = json_object(),
        .secrets_by_text = json_object(),
        .secrets_by_use = json_object(),
    };
    group_named(ansible, "all", &ansible->top)->is_declared = true;
    group_named(ansible, "ungrouped", &ansible->top)->is_declared = true;
    return ansible;
}

void ansible_error(struct ansible *ansible, const struct yaml_value *at, const char *hint,
                   const char *format, ...)
{
    if (ansible->has_failed)
        return;
    va_list arguments;
    va_start(arguments, format);
    const char *cause = str_vformat(format, arguments);
    va_end(arguments);
    field_error(&(struct field){.file = ansible->path, .err = ansible->err}, at, hint, "%s", cause);
    ansible->has_failed = true;
}

int ansible_check_memory(struct ansible *ansible, const struct yaml_value *at)
{
    if (!budget_is_spent())
        return 0;
    struct yaml_problem problem = yaml_tree_too_large(at);
    return refuse(ansible, at, problem.hint, "%s", problem.cause);
}

/* Ansible would drop the first of the two, and with it hosts that someone meant to have. */
int check_duplicate(struct ansible *ansible, const struct yaml_value *key)
{
    if (!key->repeats)
        return 0;
    struct yaml_problem duplicate = yaml_tree_duplicate(key);
    return refuse(ansible, key, duplicate.hint, "%s", duplicate.cause);
}

const char *place_text(const struct ansible *ansible, const struct yaml_value *at)
{
    return str_format("%s:%d", at->origin ? at->origin->file : ansible->path, at->line);
}

void ansible_warn(struct ansible *ansible, const struct yaml_value *at, const char *format, ...)
{
    SCRATCH(scratch);
    va_list arguments;
    va_start(arguments, format);
    const char *cause = str_printable(str_vformat(format, arguments));
    va_end(arguments);
    STRLIST_EACH(earlier, ansible->warnings)
        if (str_ends(earlier, cause))
            return;
    WITHIN(ansible->arena);
    if (ansible->warnings.count < MOST_WARNINGS)
        strlist_add(&ansible->warnings,
                    str_format("%s: %s", str_printable(place_text(ansible, at)), cause));
}

int check_characters(struct ansible *ansible, const struct yaml_value *at, const char *text)
{
    struct yaml_problem problem = {0};
    if (source_find_lookalike(text, &problem))
        return refuse(ansible, at, problem.hint, "%s", problem.cause);
    if (!str_equal(str_printable(text), text))
        return refuse(ansible, at, "save the file as plain text, in UTF-8",
                      "there is a control character here, or one that is not in UTF-8");
    return 0;
}

struct group *group_named(struct ansible *ansible, const char *name, const struct yaml_value *at)
{
    struct group *group = table_get(&ansible->groups, name);
    if (group)
        return group;
    check_characters(ansible, at, name);
    if (ansible->groups.count > MOST_GROUPS)
        ansible_error(ansible, at, "use fewer groups", "the inventory has more than %d groups",
                      MOST_GROUPS);
    group = NEW(struct group);
    *group = (struct group){.name = name, .place = at, .layer = json_object(), .priority = 1};
    return table_put(&ansible->groups, name, group);
}

int layer_set(struct ansible *ansible, json_t *layer, struct variable variable)
{
    variable.file = str_or(variable.file, ansible->path);
    if (ansible->variable_count == MOST_VARIABLES)
        return refuse(ansible, &ansible->top, "set what hosts share once, for their group",
                      "variables are set more than %d times in all", MOST_VARIABLES);
    if (variable_check_name(ansible, &variable))
        return -1;
    json_t *number = json_integer((json_int_t)ansible->variable_count);
    const char *name = variable.key->text;
    json_set_raw_member(layer, name, number);
    if (strpbrk(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
        json_set_raw_member(ansible->miscased, str_lower(name), number);
    *(APPEND(ansible->variables, ansible->variable_count) = NEW(struct variable)) = variable;
    return 0;
}

int group_set(struct ansible *ansible, struct group *group, struct variable variable)
{
    if (!str_equal(variable.key->text, "ansible_group_priority"))
        return layer_set(ansible, group->layer, variable);
    const struct yaml_value *value = variable.written;
    if (variable.is_python && strlen(value->text) <= LONGEST_VALUE)
        value = python_literal_parse(value->text, value);
    if (value && str_to_long(value->text, &group->priority))
        return 0;
    return refuse(ansible, variable.written, "write a number such as 10",
                  "ansible_group_priority must be a whole number");
}

static int expand(struct ansible *ansible, struct mention *mention, const char *text)
{
    const struct yaml_value *at = mention->place;
    struct endpoint endpoint;
    if (strchr(text, '@'))
        endpoint = (struct endpoint){.host = text};
    else if (endpoint_parse(text, &endpoint))
        return refuse(ansible, at, "write a host as gpu1 or gpu1:2222, and settings after a space",
                      "the part after ':' is not a port from 1 to 65535");
    mention->port = endpoint.port;

    const char *pattern = endpoint.host;
    if (endpoint.port && *pattern == '[' && str_ends(pattern, "]"))
        pattern =
            str_or(address_normalize(str_copy_bytes(pattern + 1, strlen(pattern) - 2)), pattern);
    mention->pattern = pattern;
    if (strchr(pattern, ','))
        return refuse(ansible, at, "give each host a line of its own, or " RANGE_HINT,
                      "Ansible does not split hosts at a comma");

    /* A range without a first number begins at 0. */
    struct strbuf whole = {0};
    for (const char *c = pattern; *c; c++)
        strbuf_add(&whole, c[0] == '[' && c[1] == ':' ? "[0" : (char[]){*c, '\0'});
    struct error fault = {0};
    if (hostlist_expand(strbuf_text(&whole), &mention->names, &fault))
        return refuse(ansible, at, RANGE_HINT, "%s", fault.message);
    ansible->names += mention->names.count;
    if (ansible->names > MOST_MENTIONS)
        return refuse(ansible, at, "list each host in fewer groups, and nest groups instead",
                      "hosts are listed more than %d times in all", MOST_MENTIONS);
    return 0;
}

static struct ansible_host *host_new(struct ansible *ansible, const char *name,
                                     const struct mention *mention)
{
    struct ansible_host *host = NEW(struct ansible_host);
    *host = (struct ansible_host){.name = name, .place = mention->place};

    /* Ansible takes a port only from a host's first mention. */
    if (mention->port) {
        json_t *layer = APPEND(host->layers, host->layer_count) = json_object();
        struct variable port = {.key = yaml_new_text(host->place, "ansible_port"),
                                .written =
                                    yaml_new_plain(host->place, str_format("%ld", mention->port))};
        layer_set(ansible, layer, port);
    }
    return table_put(&ansible->hosts, name, host);
}

int hosts_add(struct ansible *ansible, struct group *group, const struct yaml_value *pattern,
              json_t *layer)
{
    struct yaml_value *place = yaml_new(YAML_SCALAR, pattern);
    place->origin = ansible->top.origin;
    struct mention *mention = APPEND(ansible->mentions, ansible->mention_count) =
        NEW(struct mention);
    *mention = (struct mention){.group = group, .place = place};
    if (ansible_check_memory(ansible, place) || check_characters(ansible, place, pattern->text) ||
        expand(ansible, mention, pattern->text))
        return -1;

    STRLIST_EACH(name, mention->names) {
        struct ansible_host *host = table_get(&ansible->hosts, name);
        if (!host && ansible->hosts.count == HOSTLIST_LIMIT)
            return refuse(ansible, place, "split it into several inventories",
                          "the inventory has more than %d hosts", HOSTLIST_LIMIT);
        host = host ? host : host_new(ansible, name, mention);
        APPEND(host->groups, host->group_count) = group;

        /* Ansible looks a name up among the groups first, so a group of that name gets the
         * variables. */
        struct group *namesake = table_get(&ansible->groups, name);
        if (!namesake || !(namesake->is_declared || namesake->has_vars_section))
            APPEND(host->layers, host->layer_count) = layer;
        else if (!variables_count(ansible, place, json_object_size(layer)))
            json_object_update(namesake->layer, layer);
    }
    return ansible->has_failed ? -1 : 0;
}
