#include "components/runtime/containerd_config.h"

#include <fnmatch.h>

#include "components/shared_file.h"

#define CRI_V2 "plugins.\"io.containerd.grpc.v1.cri\""

const struct containerd_layout containerd_layouts[] = {
    {"plugins.cri", "plugins.cri.sandbox_image"},
    {CRI_V2, CRI_V2 ".sandbox_image"},
    {"plugins.\"io.containerd.cri.v1.runtime\"",
     "plugins.\"io.containerd.cri.v1.images\".pinned_images.sandbox"},
};

bool containerd_merges(const struct containerd_config *config)
{
    return version_at_least(config->release, "2.0");
}

bool containerd_migrates_each_file(const struct containerd_config *config)
{
    return version_at_least(config->release, "2.3");
}

bool is_cri_plugin(const char *name)
{
    return str_equal(name, "cri") || str_ends(name, ".cri") || str_contains(name, ".cri.");
}

/* Without ".", ".." and doubled slashes. */
static const char *import_path(const char *import, const char *parent)
{
    struct strlist parts = str_split(*import == '/'
                                         ? import
                                         : str_format("%s/%s", path_directory(parent), import),
                                     '/'),
                   kept = {0};
    STRLIST_EACH(part, parts) {
        if (str_equal(part, ".."))
            kept.count -= kept.count > 0;
        else if (*part && !str_equal(part, "."))
            strlist_add(&kept, part);
    }
    return str_format("/%s", strlist_join(kept, "/"));
}

static struct strlist files_matching(const struct facts *facts, const char *pattern)
{
    struct strlist paths = {0};
    for (size_t i = 0; i < facts->file_count; i++)
        if (fnmatch(pattern, facts->files[i].path, FNM_PATHNAME) == 0)
            strlist_add(&paths, facts->files[i].path);
    strlist_sort(paths);
    return paths;
}

static int queue_imports(const struct facts *facts, struct containerd_file file,
                         struct strlist *queue, struct error *err)
{
    struct strlist imports = json_to_strlist(toml_get(file.document, "imports"));
    STRLIST_EACH(import, imports) {
        const char *pattern = import_path(import, file.path);
        struct strlist paths = files_matching(facts, pattern);
        if (!paths.count && !strchr(pattern, '*')) {
            error_set(err, ERROR_INVALID_FILE, "%s:%zu: the import %s is not a file", file.path,
                      toml_line(file.document, "imports"), pattern);
            return refuse_invalid_file(err);
        }
        STRLIST_EACH(path, paths)
            strlist_add_once(queue, path);
    }
    return 0;
}

static int load_files(const struct facts *facts, struct containerd_config *config,
                      struct error *err)
{
    struct strlist queue = list_of(LIST_OF(CONTAINERD_CONFIG));
    STRLIST_EACH(path, queue) {
        struct containerd_file file = {path, toml_parse(facts_text(facts, path), path, err)};
        if (!file.document)
            return refuse_invalid_file(err);
        if (queue_imports(facts, file, &queue, err))
            return -1;
        APPEND(config->files, config->count) = file;
    }
    return 0;
}

static json_int_t version_of(const struct containerd_file *file)
{
    return json_integer_value(toml_get(file->document, "version"));
}

static bool any_file_has(const struct containerd_config *config, const char *key)
{
    for (size_t i = 0; i < config->count; i++)
        if (toml_get(config->files[i].document, key))
            return true;
    return false;
}

/* Only version 1 allows them. The CRI is about to leave the disabled plugins. */
static bool has_short_names(const struct toml *document)
{
    struct strlist names = json_keys(toml_get(document, "plugins"));
    JSON_EACH(name, toml_get(document, "required_plugins"))
        strlist_add(&names, str_or(json_string_value(name), "?"));
    JSON_EACH(name, toml_get(document, "disabled_plugins"))
        if (!is_cri_plugin(json_string_value(name)))
            strlist_add(&names, str_or(json_string_value(name), "?"));
    STRLIST_EACH(name, names)
        if (!str_starts(name, "io.containerd."))
            return true;
    return false;
}

/* For a main file without a version. */
static json_int_t implied_version(const struct containerd_config *config)
{
    json_int_t highest = 0;
    for (size_t i = 0; i < config->count; i++) {
        if (has_short_names(config->files[i].document))
            return 1;
        highest = MAX(highest, version_of(&config->files[i]));
    }
    if (highest)
        return highest;
    return containerd_merges(config) && !any_file_has(config, CRI_V2) ? 3 : 2;
}

/* Before 2.3, the table of version 2 has no effect unless some file has a version. */
static bool has_ignored_table(const struct containerd_config *config)
{
    return any_file_has(config, CRI_V2) && !any_file_has(config, "version") &&
           !containerd_migrates_each_file(config);
}

static const struct containerd_layout *layout_for(const struct containerd_config *config,
                                                  json_int_t version)
{
    /* 2.0 to 2.2 read a version 1 file as version 3, without converting its CRI table. */
    if (version == 1 && containerd_merges(config) && !containerd_migrates_each_file(config))
        version = 3;
    return &containerd_layouts[MIN(MAX(version, 1), (json_int_t)LENGTH(containerd_layouts)) - 1];
}

static int check_version_is_known(const struct containerd_config *config,
                                  const struct containerd_file *file, struct error *err)
{
    json_int_t newest = containerd_merges(config) ? 3 : 2;
    if (containerd_migrates_each_file(config) || version_of(file) <= newest)
        return 0;
    error_set(err, ERROR_INVALID_FILE,
              "%s:%zu: containerd %s supports no configuration version above %lld", file->path,
              toml_line(file->document, "version"), config->release, newest);
    return refuse_invalid_file(err);
}

/* The import that keeps containerd from reading the main file as one of `version`, or NULL. */
static const struct containerd_file *import_of_other_version(const struct containerd_config *config,
                                                             json_int_t version)
{
    const struct containerd_file *last = NULL;
    for (const struct containerd_file *file = config->files + 1;
         file < config->files + config->count; file++) {
        if (containerd_migrates_each_file(config) && version_of(file) > version)
            return file;
        if (version_of(file) > (containerd_merges(config) ? 1 : 0))
            last = file;
    }
    if (!last || containerd_migrates_each_file(config) ||
        layout_for(config, version_of(last)) == config->layout)
        return NULL;
    /* Tables of version 3 also count under version 2, but override the converted ones. */
    bool is_harmless = config->layout == &containerd_layouts[2] && !any_file_has(config, CRI_V2) &&
                       !any_file_has(config, containerd_layouts[0].cri);
    return is_harmless ? NULL : last;
}

int containerd_config_read(const struct facts *facts, struct containerd_config *config,
                           struct error *err)
{
    *config = (struct containerd_config){.release = facts_program(facts, "containerd")};
    if (load_files(facts, config, err))
        return -1;
    for (size_t i = 0; config->release && i < config->count; i++)
        if (check_version_is_known(config, &config->files[i], err))
            return -1;

    json_int_t version = version_of(config->files);
    if (!version) {
        /* An adopted node keeps running as it does, whatever its file seems to say. */
        bool is_ignored = has_ignored_table(config);
        version = is_ignored && facts_adopted(facts) ? 1 : implied_version(config);
        config->activates_table = is_ignored && version == 2;
        config->missing_version = version > 1 ? version : 0;
    }
    config->layout = layout_for(config, version);

    const struct containerd_file *other = import_of_other_version(config, version);
    if (!other || !config->release)
        return 0;
    error_set(err, ERROR_INVALID_FILE,
              "%s:%zu: containerd %s cannot combine version %lld with " CONTAINERD_CONFIG
              ", which has version %lld",
              other->path, toml_line(other->document, "version"), config->release,
              version_of(other), version);
    return fail_hint(err, "write both files in one version, and run the command again");
}

json_t *containerd_cri_settings(const struct containerd_config *config)
{
    json_t *settings = json_object();
    for (size_t i = 0; i < config->count; i++) {
        json_t *table = json_deep_copy(toml_get(config->files[i].document, config->layout->cri));
        if (table && containerd_merges(config))
            json_object_update_recursive(settings, table);
        else if (table)
            settings = table;
    }
    return settings;
}
