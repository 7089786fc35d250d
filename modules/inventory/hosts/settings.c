#include "inventory/hosts/settings.h"

#include "base/crypto.h"
#include "inventory/names.h"

/* Not for data_dir: these do not survive a reboot, are emptied by `down`, or are what moves. */
#define RESERVED_DIRECTORIES                                                                  \
    "/dev /proc /run /sys /tmp /var/run /var/lib/gkube /var/lib/kubelet /var/lib/containerd " \
    "/var/lib/docker"

enum {
    MOST_SSH_VALUES = 1000
};

int settings_check_size(const struct field *map)
{
    const struct yaml_item *item = yaml_tree_find(map->value, "ssh");
    if (!item || item->value->weight <= MOST_SSH_VALUES)
        return 0;
    struct field ssh = field_at(map, "ssh");
    return reject_key(&ssh, "give each host its own fingerprint", "ssh has more than %d values",
                      MOST_SSH_VALUES);
}

int setting_store(void *target, const char *key, json_t *value)
{
    json_set_member(*(json_t **)target, key, value);
    return 0;
}

int read_data_dir(const struct field *field, void *target)
{
    struct strbuf path = {0};
    struct strlist parts = str_split(field_text(field), '/');
    /* Overlay mounts separate their directories with commas and colons. */
    bool is_plain = *field_text(field) == '/' && made_of(field_text(field), ALPHANUMERIC "/._-+");
    STRLIST_EACH(part, parts) {
        is_plain &= !str_equal(part, ".") && !str_equal(part, "..");
        if (*part)
            strbuf_addf(&path, "/%s", part);
    }
    if (!is_plain || !path.data)
        return reject_value(field, "an absolute directory path",
                            "write it as /data, with letters, digits and . _ - + only");
    struct strlist reserved = str_words(RESERVED_DIRECTORIES);
    STRLIST_EACH(directory, reserved)
        if (str_starts(str_format("%s/", path.data), str_format("%s/", directory)))
            return reject(field, "mount the disk on a separate directory, such as /data",
                          "data_dir cannot be in %s", directory);
    return setting_store(target, "data_dir", json_string(path.data));
}

/* Not json_compact(), which fails for a path that is not in UTF-8. */
static void serialize(const json_t *value, struct strbuf *text)
{
    struct strlist keys = json_keys(value);
    STRLIST_EACH(key, keys) {
        strbuf_add(text, key);
        serialize(json_object_get(value, key), text);
    }
    JSON_EACH(item, value)
        serialize(item, text);
    if (json_is_string(value))
        strbuf_addf(text, "%zu:%s", json_string_length(value), json_string_value(value));
    else if (!json_is_object(value) && !json_is_array(value))
        strbuf_add(text, json_compact(value));
}

int settings_read_shared(const struct field *field, const struct key *keys, json_t *settings,
                         struct shared_settings *shared)
{
    SCRATCH(scratch);
    json_t *found = json_object();
    if (field_by_key(field, keys, &found))
        return -1;
    struct strlist names = json_keys(found);
    STRLIST_EACH(key, names) {
        const json_t *value = json_object_get(found, key);
        struct strbuf serialized = {0};
        strbuf_add(&serialized, key);
        serialize(value, &serialized);
        const char *id = sha256_hex(serialized.data);

        WITHIN(scratch.outer);
        json_t *kept = table_get(&shared->values, id);
        json_set_member(settings, key,
                        kept ? kept : table_put(&shared->values, id, json_deep_copy(value)));
    }
    return 0;
}

static bool is_labels_or_taints(const char *key)
{
    return str_equal(key, "labels") || str_equal(key, "taints");
}

const char *settings_conflict(const json_t *a, const json_t *b)
{
    SCRATCH(scratch);
    struct strlist keys = json_keys(a);
    STRLIST_EACH(key, keys) {
        if (!json_object_get(b, key) ||
            json_equal(json_object_get(a, key), json_object_get(b, key)))
            continue;
        if (!is_labels_or_taints(key))
            return key;
        const char *conflict = words_conflict(json_member(a, key), json_member(b, key));
        WITHIN(scratch.outer);
        if (conflict)
            return str_format("%s.%s", key, conflict);
    }
    return NULL;
}

json_t *settings_join(const json_t *a, const json_t *b)
{
    json_t *both = json_copy((json_t *)a);
    json_object_update(both, (json_t *)b);
    struct strlist keys = json_keys(b);
    STRLIST_EACH(key, keys) {
        const char *first = json_member(a, key), *second = json_member(b, key);
        if (is_labels_or_taints(key) && first && first != second)
            json_put(both, key, str_format("%s %s", first, second));
    }
    return both;
}

static struct strlist shared_fingerprints(const json_t *array, struct shared_settings *shared)
{
    const char *id = str_format("%p", (const void *)array);
    struct strlist *list = table_get(&shared->fingerprints, id);
    if (!list) {
        list = table_put(&shared->fingerprints, id, NEW(struct strlist));
        *list = json_to_strlist(array);
    }
    return *list;
}

void settings_apply(const json_t *inherited, const json_t *own, struct shared_settings *shared,
                    struct host *host)
{
    SCRATCH(scratch);
    json_t *settings = json_copy((json_t *)inherited);
    json_object_update(settings, (json_t *)own);
    arena_use(scratch.outer);

    host->ssh = ssh_settings_from(settings);
    host->ssh.fingerprints =
        shared_fingerprints(json_object_get(settings, "ssh.fingerprint"), shared);
    host->internal_address = json_member(settings, "internal_address");
    host->data_dir = json_member(settings, "data_dir");
    host->maintenance = json_is_true(json_object_get(settings, "maintenance"));
    const json_t *rdma = json_object_get(settings, "rdma");
    host->rdma = !rdma ? RDMA_WHERE_ACTIVE : json_is_true(rdma) ? RDMA_ON : RDMA_OFF;
    gpu_settings_apply(settings, host);
    driver_settings_apply(settings, host);

    if (!shared->labels) {
        shared->labels = labels_with(json_object(), json_member(inherited, "labels"));
        shared->taints = taints_with(json_array(), json_member(inherited, "taints"));
    }
    host->labels = shared->labels;
    host->taints = shared->taints;
    host->own_labels = json_member(own, "labels");
    host->own_taints = json_member(own, "taints");
}
