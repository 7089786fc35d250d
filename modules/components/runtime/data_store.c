#include "components/runtime/data_store.h"

#include "components/runtime/containerd_config.h"
#include "components/runtime/docker_flags.h"
#include "components/shared_file.h"

#define DROP_IN(service) "/etc/systemd/system/" service ".service.d/gkube-data-dir.conf"
#define MARK(service) STATE_DIR "/moving-" service

/* Docker's images are in containerd's root from version 29 on. */
const struct store stores[] = {
    {RUNTIME_CONTAINERD, "root", CONTAINERD_CONFIG, DROP_IN(RUNTIME_CONTAINERD),
     MARK(RUNTIME_CONTAINERD), LIST_OF("--root")},
    {RUNTIME_DOCKER, "data-root", DAEMON_JSON, DROP_IN(RUNTIME_DOCKER), MARK(RUNTIME_DOCKER),
     LIST_OF("--data-root", "--graph", "-g")},
};

const char *const store_files[] = {CONTAINERD_CONFIG,
                                   ORIGINAL(CONTAINERD_CONFIG),
                                   DAEMON_JSON,
                                   ORIGINAL(DAEMON_JSON),
                                   DROP_IN("*"),
                                   MARK("*"),
                                   NULL};

const char *store_finding(const struct facts *facts, const char *subject, const char *suffix)
{
    struct strlist lines = facts_found(facts, str_format("%s%s", subject, suffix));
    return lines.count ? lines.items[0] : NULL;
}

int plan_store_root(struct plan *plan, const struct store *store, const json_t *root,
                    struct error *err)
{
    const struct facts *facts = plan->ctx->facts;
    struct file_change file = {store->config, .pending = store->name};
    if (store == DOCKER_STORE) {
        json_t *config = read_json_file(facts, DAEMON_JSON, err);
        if (!config)
            return -1;
        /* The key's name up to Docker 20.10; a file may not have both. */
        json_object_del(config, "graph");
        if (root)
            json_set_member(config, store->key, json_deep_copy(root));
        else
            json_object_del(config, store->key);
        file.text = json_pretty(config);
    } else {
        struct toml *config = toml_parse(facts_text(facts, file.path), file.path, err);
        if (!config)
            return refuse_invalid_file(err);
        if (root ? toml_set(config, store->key, root, err) : toml_unset(config, store->key, err))
            return -1;
        file.text = toml_text(config);
    }
    if (store == CONTAINERD_STORE && root)
        file.validate =
            str_format("containerd --config \"$1\" config dump | grep '^root = ' | grep -F %s || "
                       "{ echo 'a file that it imports sets root too' >&2; exit 1; }",
                       shell_quote(json_string_value(root)));
    plan_file(plan, file);
    return 0;
}
