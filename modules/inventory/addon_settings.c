#include "inventory/addon_settings.h"

#include "base/defaults.h"
#include "base/file.h"
#include "inventory/draft.h"
#include "inventory/names.h"
#include "inventory/url.h"

enum {
    FIRST_NODE_PORT = 30000,
    LAST_NODE_PORT = 32767,
    MOST_GPUS = 1024,
};

static int read_gpus(const struct field *field, void *jupyter)
{
    return field_number(field, 0, MOST_GPUS, &((struct jupyter_settings *)jupyter)->gpus);
}

static int read_service(const struct field *field, void *jupyter)
{
    return field_choice(field, SERVICE_CLUSTER_IP " " SERVICE_NODE_PORT " " SERVICE_LOAD_BALANCER,
                        &((struct jupyter_settings *)jupyter)->service);
}

static int read_node_port(const struct field *field, void *jupyter)
{
    return field_number(field, FIRST_NODE_PORT, LAST_NODE_PORT,
                        &((struct jupyter_settings *)jupyter)->node_port);
}

static int read_node(const struct field *field, void *jupyter)
{
    ((struct jupyter_settings *)jupyter)->node = str_lower(field_text(field));
    return is_node_name(str_lower(field_text(field)))
               ? 0
               : reject_value(field, "a host's name", "`gkube validate --json` lists the names");
}

static int read_folder(const struct field *field, void *jupyter)
{
    const char *path = field_text(field);
    if (*path != '/' || !made_of(path, ALPHANUMERIC "/._-") || !strchr(path + 1, '/') ||
        str_contains(path, "/.") || str_contains(path, "//") || str_ends(path, "/"))
        return reject_value(field, "a folder of its own", "write a path such as /data/notebooks");
    ((struct jupyter_settings *)jupyter)->folder = path;
    return 0;
}

static int read_notebook_image(const struct field *field, void *jupyter)
{
    return field_image(field, &((struct jupyter_settings *)jupyter)->image);
}

static int read_password(const struct field *field, void *jupyter)
{
    return named_secret_parse(field, &((struct jupyter_settings *)jupyter)->password);
}

static int read_path(const struct field *field, void *source)
{
    const char *path = path_resolve(field_text(field), path_folder(field->file));
    if (!*field_text(field) || !file_exists(path))
        return reject_value(field, "a file that exists",
                            str_contains(path, "://") ? "write {url: URL, sha256: CHECKSUM}"
                                                      : "paths start from the inventory's folder");
    ((struct manifest_source *)source)->path = path;
    return 0;
}

static int read_url(const struct field *field, void *source)
{
    ((struct manifest_source *)source)->url = field_text(field);
    return is_download_url(field_text(field))
               ? 0
               : reject_value(field, "an http(s) URL", "name a file on this machine in `path`");
}

static int read_sha256(const struct field *field, void *source)
{
    return field_sha256(field, "`sha256sum FILE` prints them",
                        &((struct manifest_source *)source)->sha256);
}

int read_manifest_source(const struct field *field, struct manifest_source *source)
{
    static const struct key keys[] = {
        {"path", read_path}, {"url", read_url}, {"sha256", read_sha256}, {0}};
    *source = (struct manifest_source){0};
    if (field->value->kind != YAML_MAP)
        return read_path(field, source);
    if (field_map(field, keys, source))
        return -1;
    if (!source->path == !source->url)
        return reject(field, "give one of the two", "a manifest has a `path` or a `url`");
    if (source->url && !source->sha256)
        return reject(field, "`curl -fsSL URL | sha256sum` prints it",
                      "a manifest's url needs its `sha256`");
    return 0;
}

static int read_manifest(const struct field *field, void *target)
{
    struct addon_settings *addons = target;
    return read_manifest_source(field, &APPEND(addons->manifests, addons->manifest_count));
}

static int read_pool_entry(const struct field *field, void *addresses)
{
    const char *text = strlist_join(str_words(field_text(field)), "");
    struct strlist ends = str_split(text, '-');
    struct subnet subnet;
    uint32_t first, last;
    if (ends.count == 1 && ipv4_parse(text, &first))
        text = str_format("%s/32", text);
    if (!subnet_parse(text, &subnet) && !(ends.count == 2 && ipv4_parse(ends.items[0], &first) &&
                                          ipv4_parse(ends.items[1], &last) && first <= last))
        return reject_value(field, "IPv4 addresses",
                            "write free ones of the nodes' network, as in 192.0.2.240-192.0.2.250");
    strlist_add(addresses, text);
    return 0;
}

static int read_addresses(const struct field *field, void *balancer)
{
    return field_list(field, read_pool_entry, &((struct balancer_settings *)balancer)->addresses);
}

static int read_balancer_source(const struct field *field, void *balancer)
{
    return read_manifest_source(field, &((struct balancer_settings *)balancer)->source);
}

static int read_simple_image(const struct field *field, void *addon)
{
    return field_image(field, &((struct simple_addon *)addon)->image);
}

/* `true` and `{}` ask for the defaults. */
static int read_switch(const struct field *field, const struct key *keys, void *settings,
                       bool *wanted)
{
    *wanted = field->value->kind == YAML_MAP;
    if (*wanted)
        return field_map(field, keys, settings);
    return yaml_tree_is_null(field->value) ? 0 : field_boolean(field, wanted);
}

static int read_jupyter(const struct field *field, struct addon_settings *addons)
{
    static const struct key keys[] = {
        {"gpus", read_gpus},
        {"service", read_service},
        {"node_port", read_node_port},
        {"node", read_node},
        {"folder", read_folder},
        {"image", read_notebook_image},
        {"password_env", read_password},
        {"password_file", read_password},
        {0},
    };
    struct jupyter_settings *jupyter = NEW(struct jupyter_settings);
    *jupyter = (struct jupyter_settings){.gpus = 1,
                                         .node_port = NOTEBOOK_NODE_PORT,
                                         .service = SERVICE_CLUSTER_IP,
                                         .folder = NOTEBOOK_FOLDER};
    struct field inline_secret = field_at(field, "password");
    if (inline_secret.value != field->value)
        return named_secret_refuse_inline(&inline_secret, NULL);
    bool wanted;
    int result = read_switch(field, keys, jupyter, &wanted);
    addons->jupyter = wanted ? jupyter : NULL;
    return result;
}

static int read_balancer(const struct field *field, struct addon_settings *addons)
{
    static const struct key keys[] = {
        {"addresses", read_addresses}, {"manifest", read_balancer_source}, {0}};
    struct balancer_settings *balancer = NEW(struct balancer_settings);
    balancer->source = (struct manifest_source){.url = METALLB_MANIFEST, .sha256 = METALLB_SHA256};
    bool wanted;
    if (read_switch(field, keys, balancer, &wanted))
        return -1;
    if (wanted && !balancer->addresses.count)
        return reject(field, "write, for one, {addresses: [192.0.2.240-192.0.2.250]}",
                      "%s needs the addresses that it may hand out", field->name);
    addons->load_balancer = wanted ? balancer : NULL;
    return 0;
}

static int read_simple(const struct field *field, struct simple_addon **addon)
{
    static const struct key keys[] = {{"image", read_simple_image}, {0}};
    struct simple_addon *settings = NEW(struct simple_addon);
    bool wanted;
    int result = read_switch(field, keys, settings, &wanted);
    *addon = wanted ? settings : NULL;
    return result;
}

/* Not by a table of keys, for which `{}` is the same as leaving one out. */
static int read_addon(const struct field *field, void *target)
{
    struct addon_settings *addons = target;
    const char *key = field->key->text;
    if (str_equal(key, "jupyter"))
        return read_jupyter(field, addons);
    if (str_equal(key, "load_balancer"))
        return read_balancer(field, addons);
    if (str_equal(key, "dashboard"))
        return read_simple(field, &addons->dashboard);
    if (str_equal(key, "dcgm_exporter"))
        return read_simple(field, &addons->dcgm_exporter);
    if (str_equal(key, "manifests"))
        return yaml_tree_is_empty(field->value) ? 0 : field_list(field, read_manifest, addons);
    struct strlist known = str_words("jupyter load_balancer dashboard dcgm_exporter manifests");
    return reject_key(
        field, suggestion(key, known, str_format("the add-ons are %s", strlist_join(known, ", "))),
        "unknown key \"%.120s\" in addons", key);
}

int read_addons(const struct field *field, void *draft)
{
    return field_entries(field, read_addon, &((struct draft *)draft)->cluster->addons);
}

static bool pool_holds(const char *entry, const char *address)
{
    struct strlist ends = str_split(entry, '-');
    struct subnet subnet;
    uint32_t number, first, last;
    if (!address || !ipv4_parse(address, &number))
        return false;
    if (subnet_parse(entry, &subnet))
        return subnet_holds(subnet, address);
    return ipv4_parse(ends.items[0], &first) && ipv4_parse(ends.items[1], &last) &&
           first <= number && number <= last;
}

static int check_balancer(const struct field *field, const struct cluster *cluster)
{
    if (cluster->cloud)
        return reject_key(field, "leave it out; `gkube open` needs no load balancer",
                          "MetalLB cannot announce addresses in a cloud");
    STRLIST_EACH(entry, cluster->addons.load_balancer->addresses)
        for (const struct host *host = cluster->hosts; host < cluster->hosts + cluster->host_count;
             host++)
            if (pool_holds(entry, host->address) || pool_holds(entry, host->internal_address))
                return reject(field, "list only addresses that no machine has",
                              "%s holds the address of %s", entry, host->name);
    return 0;
}

int check_addons(const struct field *root, const struct cluster *cluster)
{
    struct field balancer = field_at(root, "addons.load_balancer");
    if (cluster->addons.load_balancer && check_balancer(&balancer, cluster))
        return -1;
    /* In a cloud, the machines' numbers may have gaps. */
    const char *node = cluster->addons.jupyter ? cluster->addons.jupyter->node : NULL;
    if (!node || cluster_host(cluster, node) || (cluster->cloud && group_of(cluster->cloud, node)))
        return 0;
    struct field field = field_at(root, "addons.jupyter.node");
    return reject_value(&field, "one of the hosts", "`gkube validate --json` lists their names");
}

bool jupyter_has_service(const struct addon_settings *addons, const char *type)
{
    return addons->jupyter && str_equal(addons->jupyter->service, type);
}

static json_t *describe_source(const struct manifest_source *source)
{
    return json_pack("{s:s?, s:s?, s:s?}", "path",
                     source->path ? str_printable(source->path) : NULL, "url", source->url,
                     "sha256", source->sha256);
}

static json_t *describe_simple(const struct simple_addon *addon)
{
    return addon ? json_pack("{s:s?}", "image", addon->image) : json_null();
}

json_t *addons_describe(const struct addon_settings *addons)
{
    const struct jupyter_settings *jupyter = addons->jupyter;
    const struct balancer_settings *balancer = addons->load_balancer;
    json_t *manifests = json_array(), *out = json_object();
    for (size_t i = 0; i < addons->manifest_count; i++)
        json_array_append(manifests, describe_source(&addons->manifests[i]));
    json_set(out, "jupyter",
             !jupyter
                 ? json_null()
                 : json_pack("{s:I, s:s, s:I, s:s?, s:s, s:s?}", "gpus", (json_int_t)jupyter->gpus,
                             "service", jupyter->service, "node_port",
                             (json_int_t)jupyter->node_port, "node", jupyter->node, "folder",
                             jupyter->folder, "image", jupyter->image));
    json_set(out, "load_balancer",
             !balancer
                 ? json_null()
                 : json_pack("{s:o, s:o}", "addresses", json_from_strlist(balancer->addresses),
                             "manifest", describe_source(&balancer->source)));
    json_set(out, "dashboard", describe_simple(addons->dashboard));
    json_set(out, "dcgm_exporter", describe_simple(addons->dcgm_exporter));
    json_set(out, "manifests", manifests);
    return out;
}
