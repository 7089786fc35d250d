#include "inventory/ansible/ansible.h"

#include "inventory/ansible/translate.h"
#include "inventory/source.h"

enum form {
    FORM_OTHER,
    FORM_INI,
    FORM_YAML,
    FORM_VAULT,
    FORM_DYNAMIC, /* a script, or the configuration of a plugin */
};

/* Sets `documents` for YAML. */
static enum form form_of(const char *text, const struct yaml_value **documents)
{
    if (str_starts(text, VAULT_MARK))
        return FORM_VAULT;
    if (looks_like_ini(text))
        return FORM_INI;
    struct yaml_problem problem;
    *documents = yaml_tree_parse_loosely(text, &problem);
    const struct yaml_value *root =
        *documents && (*documents)->count ? (*documents)->items[0].value : NULL;
    if (root && looks_like_groups(root))
        return FORM_YAML;
    if (root && (yaml_at(root, "masters") || yaml_at(root, "nodes")))
        return FORM_OTHER;
    const struct yaml_value *plugin = root ? yaml_at(root, "plugin") : NULL;
    bool names_plugin = plugin && !str_empty(plugin->text);
    return str_starts(text, "#!/") || names_plugin ? FORM_DYNAMIC : FORM_OTHER;
}

bool ansible_recognizes(const char *text)
{
    SCRATCH(scratch);
    const struct yaml_value *documents;
    return form_of(source_skip_bom(text), &documents) != FORM_OTHER;
}

static int read_form(struct ansible *ansible, const char *text)
{
    const struct yaml_value *documents, *root;
    switch (form_of(text, &documents)) {
    case FORM_INI:
        return read_ini(ansible, text);
    case FORM_YAML:
        return source_one_document(documents, ansible->path, &root, ansible->err)
                   ? -1
                   : read_yaml(ansible, root);
    case FORM_VAULT:
        return refuse_vault_file(ansible, ansible->path);
    case FORM_DYNAMIC:
        return refuse(ansible, &ansible->top,
                      "save the output of `ansible-inventory -i FILE --list --yaml`, and use that",
                      "this is a dynamic inventory, and gkube runs no script or plugin");
    default:
        if (source_parse_loosely(text, ansible->path, &root, ansible->err))
            return -1;
        return refuse(ansible, &ansible->top, "name an INI or YAML file that Ansible can read",
                      "this is not an Ansible inventory");
    }
}

struct ansible *ansible_read(const char *text, const char *path, struct error *err)
{
    struct ansible *ansible = ansible_new(path, err);
    bool failed = read_form(ansible, source_skip_bom(text)) || groups_resolve(ansible);
    return failed || ansible->has_failed ? NULL : ansible;
}

struct cluster *ansible_parse(const char *text, const char *path, struct error *err)
{
    struct ansible *ansible = ansible_read(text, path, err);
    return ansible ? validate_translation(ansible, translate(ansible)) : NULL;
}
