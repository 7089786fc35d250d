/* Reaches an API server as kubectl does: directly, by a context of the user's kubeconfig. */
#include "base/crypto.h"
#include "base/file.h"
#include "base/secret.h"
#include "format/yaml.h"
#include "kube/request.h"

/* A cluster, user or context. The files that it names are relative to its kubeconfig. */
struct entry {
    const json_t *fields;
    const char *directory;
};

struct config_file {
    const json_t *tree;
    const char *directory;
};

struct config {
    struct config_file *files;
    size_t count;
};

static int load(struct strlist paths, struct config *config, struct error *err)
{
    STRLIST_EACH(path, paths) {
        if (!file_exists(path))
            continue;
        const char *text = file_read(path, NULL, err);
        const json_t *tree = text ? yaml_read_map(text, path, err) : NULL;
        if (!tree)
            return -1;
        APPEND(config->files, config->count) = (struct config_file){tree, path_directory(path)};
    }
    if (config->count)
        return 0;
    error_set(err, ERROR_USAGE, "there is no kubeconfig at %s", strlist_join(paths, " or "));
    return fail_hint(err, "set KUBECONFIG; on a control-plane node, to /etc/kubernetes/admin.conf");
}

/* The first file that has the name wins. */
static int find(struct config config, const char *kind, const char *name, struct entry *entry,
                struct error *err)
{
    for (size_t i = 0; i < config.count && name; i++) {
        const json_t *list = json_at(config.files[i].tree, str_format("%ss", kind));
        *entry =
            (struct entry){json_at(json_find(list, "name", name), kind), config.files[i].directory};
        if (entry->fields)
            return 0;
    }
    error_set(err, ERROR_USAGE, "the kubeconfig has no %s \"%s\"", kind, str_or(name, ""));
    return fail_hint(err, "`kubectl config get-contexts` lists what it has; choose with --context");
}

/* From KEY-data, or from the file that KEY names; NULL if there is neither. */
static int read_pem(struct entry entry, const char *key, const char **pem, struct error *err)
{
    const char *data = json_text(entry.fields, str_format("%s-data", key));
    const char *path = json_text(entry.fields, key);
    if (!str_empty(data)) {
        *pem = base64_decode(data, NULL);
        return *pem ? 0
                    : fail(err, ERROR_INVALID_FILE, "the kubeconfig's %s-data is not base64", key);
    }
    *pem = str_empty(path) ? NULL : file_read(path_resolve(path, entry.directory), NULL, err);
    return *pem || str_empty(path) ? 0 : -1;
}

static int read_login(struct entry user, struct http_server *server, struct error *err)
{
    const char *token_file = json_text(user.fields, "tokenFile");
    const char *token = token_file ? file_read(path_resolve(token_file, user.directory), NULL, err)
                                   : str_or(json_text(user.fields, "token"), "");
    if (!token || read_pem(user, "client-certificate", &server->certificate, err) ||
        read_pem(user, "client-key", &server->key, err))
        return -1;
    server->token = str_words(token).count == 1 ? str_trim(token) : NULL;
    secret_register(server->token);
    secret_register(server->key);
    if (server->token || (server->certificate && server->key))
        return 0;
    error_set(err, ERROR_UNSUPPORTED, "the kubeconfig's user has no client certificate or token");
    return fail_hint(
        err,
        "gkube does not run credential plugins; `gkube kubeconfig` writes a kubeconfig that works");
}

static int read_server(struct entry cluster, struct http_server *server, struct error *err)
{
    const char *url = json_text(cluster.fields, "server");
    if (!str_starts(url, "https://") ||
        json_is_true(json_at(cluster.fields, "insecure-skip-tls-verify"))) {
        error_set(err, ERROR_UNSUPPORTED, "the kubeconfig does not verify its server with TLS");
        return fail_hint(err, "give it an https server and its certificate-authority");
    }
    url += strlen("https://");
    server->name = str_copy_bytes(url, strlen(url) - str_ends(url, "/"));
    const char *tls_name = json_text(cluster.fields, "tls-server-name");
    if (!str_empty(tls_name)) {
        const char *path = strchrnul(server->name, '/');
        server->connect_to =
            http_connect_to(str_copy_bytes(server->name, (size_t)(path - server->name)));
        server->name = str_format("%s%s", tls_name, path);
    }
    return read_pem(cluster, "certificate-authority", &server->ca, err);
}

struct kube *kube_open(struct strlist kubeconfigs, const char *context_name, struct error *err)
{
    struct config config = {0};
    if (load(kubeconfigs, &config, err))
        return NULL;
    for (size_t i = 0; i < config.count; i++)
        context_name = str_or(context_name, json_text(config.files[i].tree, "current-context"));

    struct entry context, cluster, user;
    struct http_server server = {0};
    if (find(config, "context", context_name, &context, err) ||
        find(config, "cluster", json_text(context.fields, "cluster"), &cluster, err) ||
        find(config, "user", json_text(context.fields, "user"), &user, err) ||
        read_server(cluster, &server, err) || read_login(user, &server, err))
        return NULL;
    return kube_of(server, arena_new());
}
