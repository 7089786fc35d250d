#include "engine/inputs.h"

#include "base/crypto.h"
#include "base/file.h"
#include "engine/access.h"
#include "engine/bundle.h"
#include "format/yaml.h"
#include "http/http.h"
#include "inventory/url.h"

enum {
    LONGEST_SHOWN_URL = 300 /* a hint must still have room for the checksum */
};

static int gather(json_t *objects, const json_t *documents, const char *source, struct error *err)
{
    JSON_EACH(object, documents) {
        if (str_ends(json_text(object, "kind"), "List") && json_at(object, "items")) {
            if (gather(objects, json_at(object, "items"), source, err))
                return -1;
        } else if (json_text(object, "apiVersion") && json_text(object, "kind") &&
                   json_text(object, "metadata.name")) {
            json_array_append(objects, object);
        } else {
            error_set(err, ERROR_INVALID_FILE,
                      "%s: document %zu has no apiVersion, kind or metadata.name", source,
                      object_at + 1);
            return fail_hint(err, "name a file of Kubernetes objects");
        }
    }
    return 0;
}

json_t *manifest_objects(const char *text, const char *source, struct error *err)
{
    json_t *documents = yaml_read_all(text, source, err), *objects = json_array();
    return !documents || gather(objects, documents, source, err) ? NULL : objects;
}

struct fetcher {
    const struct pack *bundle;
    millis deadline;
    json_t *downloads;
};

static const char *fetch(const char *place, const struct fetcher *fetcher, struct error *err)
{
    if (!str_starts(place, "https://") && !str_starts(place, "http://"))
        return file_read(place, NULL, err);
    const struct pack *bundle = fetcher->bundle;
    const char *text = bundle ? pack_text(bundle, bundle_download(bundle, place)) : NULL;
    if (!text)
        text = http_download(place, MIN(fetcher->deadline, clock_now() + MINUTES(2)), err);
    if (text)
        json_object_set(fetcher->downloads, place, json_string_nocheck(text));
    return text;
}

static int check_checksum(const char *text, const char *sha256, const char *name, struct error *err)
{
    if (!sha256 || str_equal(sha256_hex(text), sha256))
        return 0;
    error_set(err, ERROR_DOWNLOAD, "%s has the wrong checksum, %s", name, sha256_hex(text));
    return fail_hint(err, "read what has changed in it before you change `sha256`");
}

static int add_source(json_t *objects, const struct manifest_source *source,
                      const struct fetcher *fetcher, struct error *err)
{
    const char *text = fetch(str_or(source->path, source->url), fetcher, err);
    const char *name = source->path ? source->path : http_display(source->url);
    if (!text || check_checksum(text, source->sha256, name, err))
        return -1;
    json_t *own = manifest_objects(text, name, err);
    /* A download that was cut short must not pass for a wish to delete everything. */
    if (own && !json_array_size(own)) {
        error_set(err, ERROR_INVALID_FILE, "%s holds no Kubernetes object", name);
        return fail_hint(err, "take it out of the inventory, which removes its objects");
    }
    return own ? json_array_extend(objects, own) : -1;
}

static json_t *load_sources(const struct manifest_source *sources, size_t count,
                            const struct fetcher *fetcher, struct error *err)
{
    json_t *objects = json_array(), *first = json_array(), *rest = json_array();
    for (size_t i = 0; i < count; i++)
        if (add_source(objects, &sources[i], fetcher, err))
            return NULL;
    JSON_EACH(object, objects) {
        const char *kind = json_text(object, "kind");
        bool is_needed =
            str_equal(kind, "Namespace") || str_equal(kind, "CustomResourceDefinition");
        json_array_append(is_needed ? first : rest, object);
    }
    json_array_extend(first, rest);
    return first;
}

static int load_addons(const struct addon_settings *addons, struct inputs *inputs,
                       const struct fetcher *fetcher, struct error *err)
{
    if (addons->jupyter && addons->jupyter->password.key &&
        !(inputs->jupyter_password = named_secret_read(addons->jupyter->password, err)))
        return -1;
    if (addons->load_balancer &&
        !(inputs->load_balancer = load_sources(&addons->load_balancer->source, 1, fetcher, err)))
        return -1;
    inputs->manifests = load_sources(addons->manifests, addons->manifest_count, fetcher, err);
    return inputs->manifests ? 0 : -1;
}

const struct inputs *inputs_load(const struct cluster *cluster, enum purpose purpose,
                                 const struct pack *bundle, millis deadline, struct error *err)
{
    struct inputs *inputs = NEW(struct inputs);
    if ((purpose == TO_BUILD || purpose == TO_GROW) &&
        !(inputs->access = access_load(cluster, err)))
        return NULL;
    if (purpose != TO_BUILD)
        return inputs;

    struct fetcher fetcher = {bundle, deadline, inputs->downloads = json_object()};
    const char *network = cluster->kubernetes.network;
    if (network && !str_equal(network, NETWORK_FLANNEL) && !str_equal(network, NETWORK_NONE) &&
        !(inputs->network = fetch(network, &fetcher, err)))
        return NULL;
    return load_addons(&cluster->addons, inputs, &fetcher, err) ? NULL : inputs;
}

const char *network_source(const struct cluster *cluster)
{
    const char *network = cluster->kubernetes.network;
    return is_download_url(network) ? http_display(network) : network;
}

static int ask_for_checksum(const char *url, const char *served, const char *applied,
                            struct error *err)
{
    /* A login or a query in it may be a secret. */
    bool can_show = str_equal(url, http_display(url)) && strlen(url) <= LONGEST_SHOWN_URL;
    const char *line = str_format("write `network: {url: \"%s\", sha256: %s}`",
                                  can_show ? url : "THE SAME URL", str_or(applied, served));
    error_set(err, ERROR_INVENTORY, "the URL in `kubernetes.network` needs its `sha256`");
    if (!applied)
        return fail_hint(err, "%s, which is the checksum of what it serves now", line);
    if (!str_equal(applied, served))
        error_set_detail(
            err, str_format("the URL now serves another text, with the checksum %s", served));
    return fail_hint(err, "%s, which is the checksum of what the cluster runs", line);
}

int network_check(const struct cluster *cluster, const struct inputs *inputs, const char *applied,
                  struct error *err)
{
    const char *sha256 = cluster->kubernetes.network_sha256;
    if (!inputs->network || (sha256 && str_equal(sha256, applied)))
        return 0;
    if (network_lacks_checksum(&cluster->kubernetes))
        return ask_for_checksum(cluster->kubernetes.network, sha256_hex(inputs->network), applied,
                                err);
    return check_checksum(inputs->network, sha256, network_source(cluster), err);
}
