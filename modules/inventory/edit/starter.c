#include "inventory/starter.h"

#include "format/template.h"
#include "format/yaml/edit.h"
#include "inventory/edit.h"
#include "inventory/source.h"

static struct yaml_editor editor_of(const char *text)
{
    struct field root;
    if (source_parse(text, "", &root, &(struct error){0}))
        abort();
    return (struct yaml_editor){text, root.value};
}

static const char *filled(const char *text, const char *key, const json_t *entries)
{
    struct yaml_editor editor = editor_of(text);
    JSON_EACH(entry, entries)
        editor = editor_of(yaml_edit_append(&editor, editor.root, key, entry));
    const struct yaml_value *list = yaml_tree_find(editor.root, key)->value;
    return yaml_edit_remove(&editor, list, &list->items[0]);
}

const char *starter_text(struct strlist masters, struct strlist nodes, struct error *err)
{
    const char *text = template_text("inventory.example");
    if (!masters.count)
        return text;
    json_t *all = json_array(), *lists[] = {json_array(), json_array()};
    for (size_t i = 0; i < masters.count + nodes.count; i++) {
        bool is_node = i >= masters.count;
        json_t *entry =
            json_string(str_printable(is_node ? nodes.items[i - masters.count] : masters.items[i]));
        json_push(lists[is_node], entry);
        json_push(all, entry);
    }
    if (!edit_try("nodes", all, err))
        return NULL;
    return filled(filled(text, "masters", lists[0]), "nodes", lists[1]);
}

int starter_refuse_placeholder(const struct field *entry)
{
    bool is_node = str_equal(field_text(entry), NODE_PLACEHOLDER);
    if (!is_node && !str_equal(field_text(entry), MASTER_PLACEHOLDER))
        return 0;
    return reject(entry,
                  is_node
                      ? "put a node's address there, or delete the line"
                      : str_format("put the master's address there, or write the file again with "
                                   "`gkube init --force -i %s MASTER NODE...`",
                                   shell_quote(entry->file)),
                  "the starter inventory is not filled in: %s is a placeholder", field_text(entry));
}
