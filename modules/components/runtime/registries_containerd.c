/* containerd reads mirrors from each registry's hosts.toml, and logins from its configuration. */
#include "base/defaults.h"
#include "components/component.h"
#include "components/runtime/registries.h"
#include "inventory/registries.h"

#define IMAGES_PLUGIN "plugins.\"io.containerd.cri.v1.images\""

static const char *certs_path(const char *registry, const char *file)
{
    return str_format(CONTAINERD_CERTS "/%s/%s", registry, file);
}

/* With a hosts.toml, containerd no longer looks for the certificates beside it. */
static json_t *ca_certificates_of(const struct step_context *ctx, const char *name)
{
    const struct facts *facts = ctx->facts;
    struct strlist paths = {0};
    if (json_object_get(ctx->target->inputs.access->ca_certificates, name))
        strlist_add(&paths, certs_path(name, CA_FILE));
    for (size_t i = 0; i < facts->file_count; i++) {
        const char *path = facts->files[i].path;
        if (str_starts(path, certs_path(name, "")) && str_ends(path, ".crt") &&
            !str_ends(path, "/" CA_FILE))
            strlist_add(&paths, path);
    }
    return paths.count ? json_from_strlist(paths) : NULL;
}

static void add_host(struct toml_editor *editor, const char *url, const char *key, json_t *value)
{
    if (value)
        editor_set(editor, str_format("host.%s.%s", toml_key(url), key), value, UNTIL_UNDONE);
}

/* Hosts are tried in order, and then the registry itself. Before 1.7 there must be one. */
static const char *hosts_text(const struct step_context *ctx, const struct registry *registry,
                              struct error *err)
{
    struct toml_editor editor = {toml_parse("", HOSTS_FILE, err), json_object(), .err = err};
    const char *plain_url = str_format("http://%s", registry->name),
               *mirror = registry->mirror.text;
    json_t *pulls = json_pack("[s, s]", "pull", "resolve");
    if (registry->plain_http)
        editor_set(&editor, "server", json_string(plain_url), UNTIL_UNDONE);
    else if (ca_certificates_of(ctx, registry->name))
        editor_set(&editor, "ca", ca_certificates_of(ctx, registry->name), UNTIL_UNDONE);

    add_host(&editor, str_or(mirror, plain_url), "capabilities", pulls);
    if (mirror && registry->mirror.is_https)
        add_host(&editor, mirror, "ca", ca_certificates_of(ctx, registry->mirror.authority));
    if (mirror && str_starts(registry->mirror.path, "/v2/"))
        add_host(&editor, mirror, "override_path", json_true());
    return editor.result ? NULL : str_format(HOSTS_FILE_HEADER "%s", toml_text(editor.document));
}

static bool needs_hosts_file(const struct registry *registry)
{
    return registry->mirror.text || registry->plain_http;
}

static bool needs_directory(const struct registry *registry)
{
    return needs_hosts_file(registry) || registry->ca_file;
}

int containerd_hosts_files(const struct step_context *ctx, json_t *files, struct error *err)
{
    EACH_REGISTRY(registry, ctx->cluster) {
        const char *path = certs_path(registry->name, HOSTS_FILE);
        const char *found = facts_text(ctx->facts, path);
        if (needs_directory(registry) && !str_empty(found) &&
            !str_starts(found, HOSTS_FILE_HEADER)) {
            error_set(err, ERROR_CHECK, "%s already configures %s", path, registry->name);
            return fail_hint(err, "remove that file, or keep only the login in the inventory");
        }
        if (!needs_hosts_file(registry))
            continue;
        const char *text = hosts_text(ctx, registry, err);
        if (!text)
            return -1;
        json_set_member(files, path, json_string(text));
    }
    return 0;
}

static bool has_older_settings(const json_t *settings)
{
    const json_t *configs = json_at(settings, "configs");
    struct strlist hosts = json_keys(configs);
    STRLIST_EACH(host, hosts)
        if (json_at(json_object_get(configs, host), "tls"))
            return true;
    return json_object_size(json_at(settings, "mirrors"));
}

static void refuse(struct toml_editor *editor, const char *path, const char *cause,
                   const char *hint)
{
    if (editor->result)
        return;
    error_set(editor->err, ERROR_CHECK, "%s has %s", path, cause);
    editor->result = fail_hint(editor->err, "%s", hint);
}

static void set_config_path(struct toml_editor *editor, const struct step_context *ctx,
                            const char *path, const char *table)
{
    const json_t *settings = toml_get(editor->document, table);
    if (has_older_settings(settings))
        refuse(
            editor, path,
            "registry.mirrors or registry.configs.*.tls, which containerd refuses together "
            "with " CONTAINERD_CERTS,
            "move those settings into the inventory's `registries`, and delete them from the file");

    const char *own = json_text(settings, "config_path");
    struct strlist directories = str_empty(own) ? (struct strlist){0} : str_split(own, ':');
    if (!strlist_has(directories, CONTAINERD_CERTS)) {
        strlist_add(&directories, CONTAINERD_CERTS);
        editor_set(editor, str_format("%s.config_path", table),
                   json_string(strlist_join(directories, ":")), UNTIL_UNDONE);
    }

    /* From 2.1 pulls go through the transfer service, which takes the list for one directory. */
    if (directories.count == 1 || !version_at_least(facts_program(ctx->facts, "containerd"), "2.1"))
        return;
    if (!str_starts(table, IMAGES_PLUGIN))
        refuse(
            editor, path, "a config_path of its own, and this containerd reads only one directory",
            "set config_path to " CONTAINERD_CERTS ", and move your registries' directories there");
    bool only_corrects = editor->only_corrects;
    editor->only_corrects = false;
    editor_set(editor, IMAGES_PLUGIN ".use_local_image_pull", json_true(), UNTIL_UNDONE);
    editor->only_corrects = only_corrects;
}

/* A login that has left the inventory is replaced by what the file had before. */
static void revert_logins(struct toml_editor *editor, const struct facts *facts, const char *path,
                          const char *prefix, const json_t *wanted)
{
    struct error ignored = {0};
    const char *text;
    was_edited(facts, path, &text);
    const struct toml *original = toml_parse(text, path, &ignored);
    struct strlist keys = json_keys(editor->edits);
    STRLIST_EACH(key, keys) {
        if (!str_starts(key, prefix) || json_object_get(wanted, key) || editor->result)
            continue;
        const json_t *before = original ? toml_get(original, key) : NULL;
        if (json_equal(toml_get(editor->document, key),
                       json_at(json_object_get(editor->edits, key), "value")))
            editor->result = before ? toml_set(editor->document, key, before, editor->err)
                                    : toml_unset(editor->document, key, editor->err);
        json_object_del(editor->edits, key);
    }
}

/* Unlike the kubelet's logins, these also serve kubeadm, the pause image and mirrors. */
static void set_logins(struct toml_editor *editor, const struct step_context *ctx, const char *path,
                       const char *table)
{
    const char *prefix = str_format("%s.configs.", table);
    const json_t *logins = ctx->target->inputs.access->logins;
    json_t *wanted = json_object();
    struct strlist names = json_keys(logins);
    STRLIST_EACH(name, names) {
        const char *host = str_equal(name, DOCKER_HUB) ? DOCKER_HUB_SERVER : name;
        for (const char *const *key = LIST_OF("username", "password"); *key; key++)
            json_set_member(wanted, str_format("%s\"%s\".auth.%s", prefix, host, *key),
                            json_at(json_object_get(logins, name), *key));
    }

    revert_logins(editor, ctx->facts, path, prefix, wanted);
    struct strlist keys = json_keys(wanted);
    STRLIST_EACH(key, keys)
        editor_set(editor, key, json_object_get(wanted, key), UNTIL_UNDONE);
}

bool containerd_has_registries(const struct step_context *ctx)
{
    return ctx->cluster->registry_count ||
           str_contains(facts_text(ctx->facts, EDITS(CONTAINERD_CONFIG)), ".auth.password");
}

void containerd_use_registries(struct toml_editor *editor, const struct containerd_layout *layout,
                               const char *path, const struct step_context *ctx)
{
    const char *table = str_format(
        "%s.registry", str_starts(layout->pause, IMAGES_PLUGIN) ? IMAGES_PLUGIN : layout->cri);
    bool has_directories = false;
    EACH_REGISTRY(registry, ctx->cluster)
        has_directories |= needs_directory(registry);
    if (has_directories)
        set_config_path(editor, ctx, path, table);
    set_logins(editor, ctx, path, table);
}
