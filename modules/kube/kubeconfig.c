#include "kube/kubeconfig.h"

#include <sys/stat.h>

#include "base/crypto.h"
#include "base/file.h"
#include "base/secret.h"
#include "format/yaml.h"

enum {
    PRIVATE_MODE = 0600
};

#define CA_DATA "cluster.certificate-authority-data"
#define EXTENSION "gkube"

static const char *const SECTIONS[] = {"clusters", "users", "contexts"};

static json_t *first_entry(const json_t *config, const char *section)
{
    return json_array_get(json_at(config, section), 0);
}

json_t *kubeconfig_for_operator(const char *admin_conf, const char *name, const char *server,
                                struct error *err)
{
    const json_t *admin = yaml_read_map(admin_conf, "admin.conf", err);
    if (!admin)
        return NULL;
    json_t *cluster = json_at(first_entry(admin, "clusters"), "cluster");
    json_t *user = json_at(first_entry(admin, "users"), "user");
    if (!json_is_object(cluster) || !json_is_object(user)) {
        error_set(err, ERROR_INVALID_FILE, "admin.conf lacks a cluster or a user");
        return NULL;
    }
    secret_register(json_text(user, "client-key-data"));
    json_put(cluster, "server", server);
    return json_pack("{s:s, s:s, s:[{s:s, s:o}], s:[{s:s, s:o}], s:[{s:s, s:{s:s, s:s}}], s:s}",
                     "apiVersion", "v1", "kind", "Config",                               //
                     "clusters", "name", name, "cluster", cluster,                       //
                     "users", "name", name, "user", user,                                //
                     "contexts", "name", name, "context", "cluster", name, "user", name, //
                     "current-context", name);
}

const char *kubeconfig_server(const char *text)
{
    struct error ignored;
    const json_t *config = text ? yaml_read_map(text, "kubeconfig", &ignored) : NULL;
    return json_text(first_entry(config, "clusters"), "cluster.server");
}

static bool is_kubeconfig(const json_t *config)
{
    bool has_section = false;
    for (size_t at = 0; at < LENGTH(SECTIONS); at++) {
        const json_t *section = json_at(config, SECTIONS[at]);
        if (section && !json_is_null(section) && !json_is_array(section))
            return false;
        has_section = has_section || section;
    }
    if (json_at(config, "kind"))
        return str_equal(json_text(config, "kind"), "Config");
    return has_section || !json_object_size(config);
}

/* A # inside a quoted value counts too, which only costs a needless backup. */
static bool has_comments(const char *text)
{
    for (const char *at = text; (at = strchr(at, '#')); at++)
        if (at == text || strchr(" \t\r\n", at[-1]))
            return true;
    return false;
}

static json_t *find_by_name(const json_t *config, const char *section, const json_t *entry)
{
    return json_find(json_at(config, section), "name", json_text(entry, "name"));
}

/* Compares CA certificates, which outlive a change of address or of admin certificate. */
static bool is_same_cluster(const json_t *saved, const json_t *config)
{
    const json_t *cluster = first_entry(config, "clusters");
    return json_equal(json_at(find_by_name(saved, "clusters", cluster), CA_DATA),
                      json_at(cluster, CA_DATA));
}

/* Settings that the operator added to an entry of ours, such as a context's namespace, stay. */
static void merge_entry(json_t *saved, json_t *entry, bool same_cluster)
{
    if (same_cluster && !json_at(entry, "user")) {
        json_object_update_recursive(saved, entry);
        return;
    }
    json_object_clear(saved);
    json_object_update(saved, entry);
}

/* Another way to log in, such as a token, is lost when ours replaces it. */
static bool loses_login(const json_t *saved, const json_t *entry)
{
    struct strlist keys = json_keys(json_at(saved, "user"));
    STRLIST_EACH(key, keys)
        if (!json_object_get(json_at(entry, "user"), key))
            return true;
    return false;
}

/* Returns whether something of the operator's was replaced. */
static bool merge(json_t *merged, const json_t *config)
{
    bool same_cluster = is_same_cluster(merged, config), displaced = false;
    json_object_update_missing(merged,
                               json_pack("{s:s, s:s}", "apiVersion", "v1", "kind", "Config"));
    for (size_t at = 0; at < LENGTH(SECTIONS); at++) {
        const char *section = SECTIONS[at];
        if (!json_is_array(json_at(merged, section)))
            json_set(merged, section, json_array());
        const json_t *entries = json_deep_copy(json_at(config, section));
        JSON_EACH(entry, entries) {
            json_t *saved = find_by_name(merged, section, entry);
            if (!saved) {
                json_push(json_at(merged, section), entry);
            } else if (!json_equal(saved, entry)) {
                displaced = displaced || !same_cluster || loses_login(saved, entry);
                merge_entry(saved, entry, same_cluster);
            }
        }
    }
    if (str_empty(json_text(merged, "current-context")))
        json_put(merged, "current-context", json_text(config, "current-context"));
    return displaced;
}

static const char *unused_backup_path(const char *path)
{
    const char *backup = str_format("%s.backup", path);
    for (int number = 2; file_exists(backup); number++)
        backup = str_format("%s.backup%d", path, number);
    return backup;
}

static json_t *parse_saved(const char *text, const char *path, struct error *err)
{
    json_t *saved = yaml_read_map(text, path, err);
    if (saved && is_kubeconfig(saved))
        return saved;
    if (saved)
        error_set(err, ERROR_INVALID_FILE, "%s is not a kubeconfig", path);
    error_set_hint(err, "the file was not changed; fix it, or choose another path");
    return NULL;
}

int kubeconfig_save(const json_t *config, const char *path, const char **backup, struct error *err)
{
    *backup = NULL;
    /* A device, such as /dev/stdout, is written to but never read. */
    struct stat status;
    bool is_file = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    const char *text = is_file ? file_read(path, NULL, err) : "";
    const json_t *saved = text ? parse_saved(text, path, err) : NULL;
    if (!saved)
        return -1;

    json_t *merged = json_deep_copy(saved);
    bool displaced = merge(merged, config);
    if (json_equal(merged, saved)) {
        bool is_private = is_file && !(status.st_mode & 077);
        if (is_private || chmod(path, PRIVATE_MODE) == 0)
            return 0;
    }
    if (displaced || has_comments(text)) {
        const char *copy = unused_backup_path(path);
        if (file_write(copy, text, PRIVATE_MODE, err))
            return -1;
        *backup = copy;
    }
    return file_write(path, yaml_write(merged), PRIVATE_MODE, err);
}

/* NULL for a file that is missing or does not parse. A device is never read. */
static json_t *saved_at(const char *path)
{
    struct error ignored = {0};
    struct stat status;
    bool is_file = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    const char *text = is_file ? file_read(path, NULL, &ignored) : NULL;
    return text ? yaml_read_map(text, path, &ignored) : NULL;
}

static const char *ca_data_of(const char *admin_conf)
{
    struct error ignored = {0};
    const json_t *admin = admin_conf ? yaml_read_map(admin_conf, "admin.conf", &ignored) : NULL;
    return json_text(first_entry(admin, "clusters"), CA_DATA);
}

void kubeconfig_remove(const char *path, const char *admin_conf)
{
    const json_t *saved = saved_at(path);
    const char *ca = ca_data_of(admin_conf);
    if (ca && json_array_size(json_at(saved, "clusters")) == 1 &&
        str_equal(json_text(first_entry(saved, "clusters"), CA_DATA), ca))
        remove(path);
}

static const char *unique_name(const char *ca, const char *name)
{
    return str_format("%s-%.8s", name, sha256_hex(str_or(ca, "")));
}

const char *kubeconfig_unique_name(const char *admin_conf, const char *name)
{
    return unique_name(ca_data_of(admin_conf), name);
}

/* Only its hash is kept, since a ProxyCommand may hold a password. */
void kubeconfig_set_route(json_t *config, const char *route)
{
    json_set(first_entry(config, "clusters"), "cluster.extensions",
             json_pack("[{s:s, s:{s:s}}]", "name", EXTENSION, "extension", "route",
                       str_format("ssh-%.8s", sha256_hex(route))));
}

static const char *route_of(const json_t *cluster)
{
    return json_text(json_find(json_at(cluster, "cluster.extensions"), "name", EXTENSION),
                     "extension.route");
}

bool kubeconfig_has_cluster(const char *path, const char *name)
{
    return json_find(json_at(saved_at(path), "clusters"), "name", name);
}

bool kubeconfig_name_is_taken(const char *path, const json_t *configs)
{
    const json_t *saved = saved_at(path);
    JSON_EACH(config, configs) {
        const json_t *ours = first_entry(config, "clusters");
        const json_t *theirs = find_by_name(saved, "clusters", ours);
        if (!theirs || is_same_cluster(saved, config) ||
            (json_equal(json_at(theirs, "cluster.server"), json_at(ours, "cluster.server")) &&
             str_equal(route_of(theirs), route_of(ours))))
            return false;
    }
    return true;
}

int kubeconfig_switch(const char *path, const char *name, const char *to, struct error *err)
{
    json_t *saved = saved_at(path);
    const char *current = json_text(saved, "current-context");
    const char *ca = json_text(json_find(json_at(saved, "clusters"), "name", current), CA_DATA);
    bool has_same_name = str_equal(current, name) || str_equal(current, unique_name(ca, name));
    if (!has_same_name || str_equal(current, to))
        return 0;
    json_put(saved, "current-context", to);
    return file_write(path, yaml_write(saved), PRIVATE_MODE, err);
}

void kubeconfig_set_user(json_t *config, struct key_pair pair, const char *namespace)
{
    const char *key = base64_encode(pair.key, strlen(pair.key));
    secret_register(key);
    json_set(first_entry(config, "users"), "user",
             json_pack("{s:s, s:s}", "client-certificate-data",
                       base64_encode(pair.certificate, strlen(pair.certificate)), "client-key-data",
                       key));
    json_put(first_entry(config, "contexts"), "context.namespace", namespace);
}

bool kubeconfig_has_other_users(const char *path, const char *name)
{
    const json_t *users = json_at(saved_at(path), "users");
    JSON_EACH(user, users)
        if (!str_equal(json_text(user, "name"), name))
            return true;
    return false;
}
