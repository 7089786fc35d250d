/* group_vars and host_vars, found as Ansible finds them. */
#include "inventory/ansible/model.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/file.h"
#include "inventory/source.h"

enum {
    MOST_FILES = 100000,
    MOST_BYTES = 64 * 1024 * 1024
};

static const char *const endings[] = {"", ".yml", ".yaml", ".json"};

int refuse_vault_file(struct ansible *ansible, const char *path)
{
    return refuse(ansible, start_of(path),
                  "work on a copy of the inventory's directory in which this file is decrypted, or "
                  "left out if it holds nothing that gkube uses",
                  "this file is encrypted with Ansible Vault, which gkube cannot read");
}

static int read_file(struct ansible *ansible, const char *path, json_t *layer)
{
    const struct yaml_value *root;
    SCRATCH(scratch);
    const char *text = source_read(path, ansible->err);
    arena_use(scratch.outer);
    if (!text)
        return fail_hint(ansible->err,
                         "make it a readable UTF-8 file, or move it out of this directory");
    if (str_starts(text, VAULT_MARK))
        return refuse_vault_file(ansible, path);
    ansible->file_bytes += strlen(text);
    strlist_add(&ansible->variable_files, path);
    if (source_parse_loosely(text, path, &root, ansible->err))
        return -1;
    if (root && root->kind != YAML_MAP && !yaml_tree_is_empty(root))
        return refuse(ansible, start_of(path), "write YAML here, as in `ansible_user: ubuntu`",
                      "a file of variables must be a map");

    const struct yaml_value *start = start_of(path);
    for (size_t i = 0; root && i < root->count; i++)
        if (ansible_check_memory(ansible, start) ||
            layer_set(ansible, layer,
                      (struct variable){path, root->items[i].key, .written = root->items[i].value}))
            return -1;
    return 0;
}

static int by_bytes(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static bool is_wanted(const char *name, bool is_directory)
{
    const char *ending = str_or(strrchr(name, '.'), "");
    if (*name == '.' || str_ends(name, "~"))
        return false;
    for (size_t i = 0; i < (is_directory ? 1 : LENGTH(endings)); i++)
        if (str_equal(ending, endings[i]))
            return true;
    return false;
}

static int count_file(struct ansible *ansible, const char *path)
{
    if (++ansible->files <= MOST_FILES && ansible->file_bytes <= MOST_BYTES)
        return 0;
    return refuse(ansible, start_of(path), "look for a link that leads back to its own directory",
                  "group_vars and host_vars hold more than %d files or %d MB", MOST_FILES,
                  MOST_BYTES >> 20);
}

static int read_directory(struct ansible *ansible, const char *directory, json_t *layer)
{
    struct dirent **entries;
    int count = scandir(directory, &entries, NULL, by_bytes);
    if (count < 0)
        return refuse(ansible, start_of(directory), "check its permissions",
                      "cannot list this directory: %s", strerror(errno));
    struct strlist names = {0};
    for (int i = 0; i < count; i++) {
        strlist_add(&names, str_copy(entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);

    STRLIST_EACH(name, names) {
        const char *path = str_format("%s/%s", directory, name);
        struct stat status;
        if (count_file(ansible, path))
            return -1;
        if (stat(path, &status) || !is_wanted(name, S_ISDIR(status.st_mode)))
            continue;
        if ((S_ISDIR(status.st_mode) && read_directory(ansible, path, layer)) ||
            (S_ISREG(status.st_mode) && read_file(ansible, path, layer)))
            return -1;
    }
    return 0;
}

/* Only the first file name that exists is read. */
static int read_first(struct ansible *ansible, const char *stem, json_t *layer)
{
    for (size_t i = 0; i < LENGTH(endings); i++) {
        const char *path = str_format("%s%s", stem, endings[i]);
        struct stat status;
        if (stat(path, &status) == 0) {
            WITHIN(ansible->arena);
            return count_file(ansible, path) ? -1
                   : S_ISDIR(status.st_mode) ? read_directory(ansible, path, layer)
                                             : read_file(ansible, str_copy(path), layer);
        }
        if (errno == EACCES)
            return refuse(ansible, start_of(path_directory(path)), "check its permissions",
                          "cannot search this directory: %s", strerror(EACCES));
    }
    return 0;
}

json_t *vars_files_read(struct ansible *ansible, const char *directory, const char *name)
{
    json_t *layer = json_object();
    /* A name must not lead out of the directory. */
    if (ansible->has_failed || !*name || *name == '.' || strchr(name, '/'))
        return layer;
    SCRATCH(scratch);
    const char *stem =
        path_resolve(str_format("%s/%s", directory, name), path_directory(ansible->path));
    if (read_first(ansible, stem, layer))
        ansible->has_failed = true;
    return layer;
}
