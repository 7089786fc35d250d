/* A password is named by a lookup, or is written inline. Neither kind gets into the tree. */
#include "inventory/ansible/translate.h"

#include <ctype.h>

/* The argument of "{{ lookup('KIND', 'ARGUMENT') }}", or NULL. */
static const char *lookup_argument(const char *text, const char *kind)
{
    struct strbuf packed = {0};
    char quote = 0;
    for (const char *c = text; *c; c++) {
        bool is_quote = quote ? *c == quote : *c == '"' || *c == '\'';
        if (is_quote)
            quote = (char)(quote ? 0 : *c);
        if (is_quote || quote || *c != ' ')
            strbuf_add_bytes(&packed, is_quote ? "\n" : c, 1);
    }
    struct strlist parts = str_split(strbuf_text(&packed), '\n');
    if (parts.count != 5 || strpbrk(parts.items[3], "{\\") ||
        !str_equal(parts.items[0], "{{lookup(") || !str_equal(parts.items[2], ",") ||
        !str_equal(parts.items[4], ")}}"))
        return NULL;
    const char *plugin = parts.items[1];
    plugin += str_starts(plugin, "ansible.builtin.") ? strlen("ansible.builtin.") : 0;
    return str_equal(plugin, kind) ? parts.items[3] : NULL;
}

/* GKUBE_PASSWORD, GKUBE_PASSWORD_2 and so on: one for each different password. */
static size_t add_secret(struct ansible *ansible, const char *key, const struct yaml_value *value)
{
    json_t *numbers = json_object_get(ansible->secrets_by_text, key);
    if (!numbers)
        numbers = json_object_at(ansible->secrets_by_text, key);
    const json_t *known = json_object_get(numbers, value->text);
    if (known)
        return (size_t)json_integer_value(known);

    size_t count = json_object_size(numbers) + 1;
    char *variable = str_format("GKUBE_%s%s", key, count > 1 ? str_format("_%zu", count) : "");
    for (char *c = variable; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    json_set_raw_member(numbers, value->text, json_integer((json_int_t)ansible->secret_count));
    APPEND(ansible->secrets, ansible->secret_count) =
        (struct inline_secret){variable, yaml_new_text(value, str_copy(value->text))};
    return ansible->secret_count - 1;
}

static const char *use_of(const char *node_name, const char *variable)
{
    return str_format("%s %s", node_name, variable);
}

const char *password_variable(const struct scope *scope, const char *key,
                              const struct yaml_value *value)
{
    struct ansible *ansible = scope->ansible;
    WITHIN(ansible->arena);
    size_t number = add_secret(ansible, key, value);
    const char *variable = ansible->secrets[number].variable;
    json_set_raw_member(ansible->secrets_by_use, use_of(scope->host->node_name, variable),
                        json_integer((json_int_t)number));
    return variable;
}

void translate_password(const struct scope *scope, const struct yaml_value *value, const char *key,
                        struct yaml_value *map)
{
    const char *text = variable_text(scope, value);
    if (!text)
        return;
    const char *variable =
        has_jinja(value) ? lookup_argument(text, "env") : password_variable(scope, key, value);
    const char *file = variable ? NULL : lookup_argument(text, "file");
    if (variable)
        yaml_put(map, str_format("%s_env", key), yaml_new_text(value, variable));
    else if (str_starts(file, "/") || str_starts(file, "~/"))
        yaml_put(map, str_format("%s_file", key), yaml_new_text(value, file));
    else
        ansible_error(scope->ansible, value,
                      "the only supported templates are \"{{ lookup('env', 'NAME') }}\" and "
                      "\"{{ lookup('file', '/PATH') }}\"",
                      "%s holds a Jinja template, which gkube does not evaluate",
                      value->origin->name);
}

void restore_password(const struct ansible *ansible, const char *node_name,
                      struct named_secret *secret)
{
    const json_t *number = secret->variable ? json_object_get(ansible->secrets_by_use,
                                                              use_of(node_name, secret->variable))
                                            : NULL;
    if (!number)
        return;
    const struct yaml_value *value = ansible->secrets[json_integer_value(number)].value;
    secret->key = value->origin->name;
    secret->text = value->text;
}

static bool is_written_password(const struct variable *variable)
{
    const char *name = variable->key->text, *text = variable->written->text;
    return str_starts(name, "ansible_") && str_contains(name, "_pass") && !str_empty(text) &&
           !str_contains(text, "{{") && !str_starts(text, VAULT_MARK);
}

/* One that no host of the cluster uses counts too. */
struct strlist files_with_passwords(const struct ansible *ansible)
{
    struct strlist files = {0};
    for (size_t i = 0; i < ansible->variable_count; i++)
        if (is_written_password(ansible->variables[i]))
            strlist_add_once(&files, ansible->variables[i]->file);
    for (size_t i = 0; i < ansible->secret_count; i++)
        strlist_add_once(&files, str_or(ansible->secrets[i].value->origin->file, ansible->path));
    return files;
}
