/* The top of the inventory. */
#include "inventory/inventory.h"
#include "base/crypto.h"

#include "inventory/ansible/ansible.h"
#include "inventory/draft.h"
#include "inventory/hosts/settings.h"
#include "inventory/limits.h"
#include "inventory/mirrors.h"
#include "inventory/names.h"
#include "inventory/proxy.h"
#include "inventory/registries.h"
#include "inventory/source.h"

enum {
    FORMAT_VERSION = 1
};

static int read_format_version(const struct field *field, void *draft)
{
    (void)draft;
    long version;
    if (!str_to_long(field_text(field), &version) || version < 1)
        return reject_value(field, "1",
                            "this is the version of the file's format; the Kubernetes version goes "
                            "under `kubernetes`");
    if (version > FORMAT_VERSION)
        return reject(field, "use a newer gkube",
                      "the inventory has format version %ld, and this gkube reads version %d",
                      version, FORMAT_VERSION);
    return 0;
}

static int read_cluster_name(const struct field *field, void *draft)
{
    if (!is_dns_label(field_text(field)))
        return reject_value(field, "a DNS label",
                            "use at most 63 lower-case letters, digits and '-', with a letter or "
                            "digit at each end");
    ((struct draft *)draft)->cluster->name = field_text(field);
    return 0;
}

const struct key top_keys[] = {
    {"version", .read = read_format_version},
    {"name", .read = read_cluster_name},
    {"ssh", .read = read_ssh},
    {"masters", .read = read_masters},
    {"nodes", .read = read_nodes},
    {"kubernetes", .read = read_kubernetes},
    {"runtime", .read = read_runtime},
    {"driver", .read = read_driver},
    {"toolkit", .type = KEY_MAP, .keys = toolkit_keys},
    {"gpu", .type = KEY_MAP, .keys = gpu_keys},
    {"rdma", .type = KEY_BOOLEAN, .setting = "rdma"},
    {"gpushare", .read = read_gpushare},
    {"plugin", .read = read_plugin},
    {"health", .read = read_health},
    {"labels", .read = read_labels},
    {"taints", .read = read_taints},
    {"mirrors", .read = read_mirrors},
    {"proxy", .read = read_proxy},
    {"registries", .read = read_registries},
    {"addons", .read = read_addons},
    {"teams", .read = read_teams},
    {"data_dir", .read = read_data_dir},
    {"cloud", .read = read_cloud},
    {0},
};

/* This comes first, since a newer format explains any key that is unknown here. */
static int check_format_version(const struct field *root)
{
    struct field version = field_at(root, "version");
    long number;
    return str_to_long(field_text(&version), &number) ? read_format_version(&version, NULL) : 0;
}

struct cluster *inventory_read(const struct field *root)
{
    struct cluster *cluster = NEW(struct cluster);
    *cluster = (struct cluster){
        .path = root->file,
        .name = "gkube",
        .kubernetes = {.feature_gates = json_object(), .kubelet = json_object()},
        .health = {.quarantine = true, .max_quarantined = "20%"},
    };
    struct draft draft = {.settings = json_object(), .cluster = cluster};
    if (check_format_version(root) || limits_check_top(root) || settings_check_size(root) ||
        field_map(root, top_keys, &draft) || resolve_hosts(root, &draft) ||
        resolve_groups(root, &draft) || check_subnets(root, cluster) ||
        check_isolation(root, cluster) || check_allocator(root, cluster) ||
        check_teams(root, cluster) || check_addons(root, cluster))
        return NULL;
    return cluster;
}

static struct cluster *check_text(const char *text, const char *path, struct error *err)
{
    BUDGET(MOST_MEMORY);
    struct field root;
    struct cluster *cluster = ansible_recognizes(text) ? ansible_parse(text, path, err)
                              : source_parse(text, path, &root, err) ? NULL
                                                                     : inventory_read(&root);
    if (cluster)
        cluster->sha256 = sha256_hex(text);
    return cluster;
}

struct cluster *inventory_parse(const char *text, const char *path, struct error *err)
{
    struct cluster *cluster = check_text(text, path, err);
    if (cluster)
        apply_own_labels_and_taints(cluster);
    return cluster;
}

struct cluster *inventory_check(const char *path, struct error *err)
{
    const char *text = source_read(path, err);
    return text ? check_text(text, path, err) : NULL;
}

struct cluster *inventory_load(const char *path, struct error *err)
{
    const char *text = source_read(path, err);
    return text ? inventory_parse(text, path, err) : NULL;
}
