/* Writes the translation out as a native inventory. */
#include "inventory/ansible/ansible.h"

#include "base/file.h"
#include "inventory/ansible/translate.h"
#include "inventory/draft.h"

/* Without the second mention of a master, which has only its name. */
static struct table entries_of(const struct yaml_value *root)
{
    const struct yaml_value *masters = yaml_at(root, "masters"), *nodes = yaml_at(root, "nodes");
    struct table entries = {0};
    for (size_t i = 0; i < masters->count + nodes->count; i++) {
        const struct yaml_value *entry =
            i < masters->count ? masters->items[i].value : nodes->items[i - masters->count].value;
        const char *name = yaml_at(entry, "name")->text;
        if (!table_get(&entries, name))
            table_put(&entries, name, (void *)entry);
    }
    return entries;
}

static void share(struct table entries, const char *path, struct yaml_value *shared)
{
    const struct yaml_value *first = entries.count ? yaml_at(entries.items[0], path) : NULL;
    const char *spelled = first ? yaml_spell(first) : NULL;
    for (size_t i = 1; first && i < entries.count; i++) {
        const struct yaml_value *other = yaml_at(entries.items[i], path);
        if (!other || !str_equal(yaml_spell(other), spelled))
            return;
    }
    yaml_put(shared, path, first);
}

/* Settings that all hosts share move to the top level. Only `ssh` is compared key by key. */
static const struct yaml_value *shared_settings(const struct yaml_value *root)
{
    struct table entries = entries_of(root);
    const struct yaml_value *first = yaml_at(root, "masters")->items[0].value;
    const struct yaml_value *ssh = yaml_at(first, "ssh");
    struct yaml_value *shared = yaml_new(YAML_MAP, first);
    for (size_t i = 0; ssh && i < ssh->count; i++)
        share(entries, str_format("ssh.%s", ssh->items[i].key->text), shared);
    for (const struct key *key = top_keys; key->name; key++)
        if (!str_equal(key->name, "name") && !str_equal(key->name, "ssh"))
            share(entries, key->name, shared);
    return shared;
}

static const struct yaml_value *without(const struct yaml_value *map,
                                        const struct yaml_value *shared)
{
    struct yaml_value *rest = yaml_new(YAML_MAP, map);
    for (size_t i = 0; i < map->count; i++) {
        const struct yaml_item *item = &map->items[i],
                               *same = yaml_tree_find(shared, item->key->text);
        const struct yaml_value *value = !same ? item->value
                                         : str_equal(item->key->text, "ssh")
                                             ? without(item->value, same->value)
                                             : NULL;
        if (value && !yaml_tree_is_empty(value))
            yaml_add(rest, item->key, value);
    }
    return rest;
}

static void write_keys(struct strbuf *text, const struct yaml_value *map,
                       const struct yaml_value *shared)
{
    for (size_t i = 0; i < map->count; i++) {
        const char *key = map->items[i].key->text;
        const struct yaml_value *value = map->items[i].value;
        bool lists_hosts = str_equal(key, "masters") || str_equal(key, "nodes");
        if (value->kind != YAML_MAP && !lists_hosts) {
            strbuf_addf(text, "%s: %s\n", key, yaml_spell(value));
            continue;
        }
        strbuf_addf(text, "%s:\n", key);
        for (size_t j = 0; j < value->count; j++) {
            const struct yaml_item *item = &value->items[j];
            if (lists_hosts)
                strbuf_addf(text, "  - %s\n", yaml_spell(without(item->value, shared)));
            else
                strbuf_addf(text, "  %s: %s\n", yaml_spell(item->key), yaml_spell(item->value));
        }
    }
}

static void warn_about_paths(struct ansible *ansible, const char *to)
{
    for (size_t i = 0; i < ansible->variable_count; i++) {
        const struct variable *variable = ansible->variables[i];
        if (variable->value && str_starts(variable->key->text, NATIVE_PREFIX) &&
            !str_equal(path_directory(to), path_directory(ansible->path)))
            ansible_warn(ansible, variable->value,
                         "any relative path in a " NATIVE_PREFIX " variable now starts from %s",
                         path_directory(to));
    }
}

const char *ansible_convert(const char *text, const char *path, const char *to,
                            struct strlist *warnings, struct error *err)
{
    struct ansible *ansible = ansible_read(text, path, err);
    const struct yaml_value *root = ansible ? translate(ansible) : NULL;
    if (!root || !validate_translation(ansible, root))
        return NULL;

    const struct yaml_value *shared = shared_settings(root);
    struct strbuf native = {0};
    strbuf_add(&native, "version: 1\n");
    write_keys(&native, shared, shared);
    write_keys(&native, root, shared);

    warn_about_paths(ansible, to);
    *warnings = ansible->warnings;
    for (size_t i = 0; i < ansible->secret_count; i++) {
        const struct inline_secret *secret = &ansible->secrets[i];
        strlist_add(
            warnings,
            str_format("%s: the password in %s is not copied: export it as %s before running gkube",
                       str_printable(place_text(ansible, secret->value)),
                       secret->value->origin->name, secret->variable));
    }
    return native.data;
}
