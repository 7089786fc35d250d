#include "base/crypto.h"
#include "cloud/provider.h"
#include "format/stored.h"
#include "inventory/names.h"
#include "ssh/remote.h"

enum {
    ID_LENGTH = 20,
    FIRST_BOOT_TIME = MINUTES(10)
};

static const struct provider *const providers[] = {&provider_aliyun, &provider_gce};

static const struct provider *provider_of(const struct cluster *cluster)
{
    for (size_t i = 0; i < LENGTH(providers); i++)
        if (str_equal(providers[i]->name, cluster->cloud->provider))
            return providers[i];
    abort();
}

int cloud_check(struct cluster *cluster, struct error *err)
{
    if (!cluster->cloud)
        return 0;
    struct field root = cluster->cloud->root;
    root.err = err;
    struct field name = field_at(&root, "name");
    if (!strchr(LOWER_CASE, *cluster->name))
        return reject(&name, "put a letter first", "in a cloud, a name cannot begin with a digit");
    return provider_of(cluster)->check(cluster, &root);
}

struct strlist cloud_credential_files(const struct cluster *cluster)
{
    return cluster->cloud ? provider_of(cluster)->credential_files() : (struct strlist){0};
}

static const char *choose_key(const struct cloud *cloud)
{
    struct strlist keys = remote_public_keys(&cloud->cluster->hosts[0]);
    STRLIST_EACH(key, keys)
        if (strlist_has(str_words(cloud->provider->key_types), str_words(key).items[0]))
            return key;
    return NULL;
}

int cloud_open(struct cloud *cloud, const struct cluster *cluster, millis deadline,
               struct error *err)
{
    *cloud = (struct cloud){cluster, provider_of(cluster), .id = random_text(ID_LENGTH),
                            .deadline = deadline};
    cloud->public_key = choose_key(cloud);
    return cloud->provider->open(cloud, err) ? -1 : cloud_list(cloud, err);
}

void cloud_close(struct cloud *cloud)
{
    if (cloud->state)
        cloud->provider->close(cloud);
    cloud->state = NULL;
}

/* What a cloud or a guest says goes into logins and the cluster's certificate. */
static void check_addresses(struct machine *machine)
{
    if (is_ipv4(machine->public_address) && is_ipv4(machine->private_address))
        return;
    machine->public_address = machine->private_address = NULL;
    machine->absence = str_or(machine->absence, "the cloud reports no address for its machine");
}

int cloud_list(struct cloud *cloud, struct error *err)
{
    struct cloud_resources resources = {0};
    if (cloud->provider->list(cloud, &resources, err))
        return -1;
    for (size_t i = 0; i < resources.machine_count; i++)
        check_addresses(&resources.machines[i]);
    cloud->resources = resources;
    cloud->id = str_or(resources.id, cloud->id);
    return 0;
}

int cloud_wait(struct cloud *cloud, struct error *err)
{
    if (!cloud->resources.is_changing)
        return 0;
    return cloud->provider->wait_until_idle(cloud, err) ? -1 : cloud_list(cloud, err);
}

int cloud_reread_host_keys(struct cloud *cloud, const char *name, struct error *err)
{
    for (size_t i = 0; i < cloud->resources.machine_count && cloud->provider->read_host_keys; i++)
        if (str_equal(cloud->resources.machines[i].name, name))
            return cloud->provider->read_host_keys(cloud, &cloud->resources.machines[i], err);
    return 0;
}

static int require_key(const struct cloud *cloud, struct order order, struct error *err)
{
    if (cloud->public_key || !order.create.count)
        return 0;
    error_set(err, ERROR_USAGE, "found no SSH key file that %s accepts for new machines: %s",
              cloud->provider->name, strlist_join(str_words(cloud->provider->key_types), ", "));
    return fail_hint(err, "make one with `ssh-keygen -t ecdsa`, or name one in `ssh.key`, with its "
                          ".pub file beside it");
}

int cloud_validate(struct cloud *cloud, struct order order, struct error *err)
{
    const char *master = cloud->cluster->hosts[0].name;
    if (strlist_has(order.create, master) && order.remove.count) {
        error_set(err, ERROR_IDENTITY, "the cloud has no machine %s, but has %s", master,
                  strlist_summary(order.remove, 5));
        return fail_hint(err, "a master cannot be renamed: give its entry the old `name`; to start "
                              "again, run `gkube down`");
    }
    return require_key(cloud, order, err) ? -1 : cloud->provider->validate(cloud, order, err);
}

json_t *cloud_preview(struct cloud *cloud, struct order order, struct error *err)
{
    return require_key(cloud, order, err) ? NULL : cloud->provider->preview(cloud, order);
}

static int list_after(struct cloud *cloud, int result, struct error *err)
{
    struct error later = {0};
    return cloud_list(cloud, result ? &later : err) ? -1 : result;
}

/* The resources may have changed while the operator was being asked. */
int cloud_apply(struct cloud *cloud, struct order order, struct error *err)
{
    const char *id = cloud->id;
    if (cloud_list(cloud, err))
        return -1;
    bool has_changed = !str_equal(id, cloud->id) || cloud->resources.is_changing;
    STRLIST_EACH(name, order.create)
        has_changed |= cloud_machine(cloud, name) != NULL;
    if (has_changed) {
        error_set(err, ERROR_LOCKED, "another run is changing this cluster's machines");
        return fail_hint(err, "run the command again, which waits for it");
    }
    if (list_after(cloud, cloud->provider->apply(cloud, order, err), err))
        return -1;
    return cloud_wait(cloud, err);
}

int cloud_destroy(struct cloud *cloud, struct error *err)
{
    const char *id = cloud->id;
    if (cloud_list(cloud, err))
        return -1;
    if (!str_equal(id, cloud->id))
        return cloud_fail_not_ours(str_format("the cluster now called %s", cloud->cluster->name),
                                   err);
    return cloud->resources.id ? list_after(cloud, cloud->provider->destroy(cloud, err), err) : 0;
}

void cloud_report(const struct cloud *cloud, const char *machine, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *message = str_vformat(format, arguments);
    va_end(arguments);
    if (cloud->report)
        cloud->report(machine, message, cloud->context);
}

const char *cloud_key_hash(const struct cloud *cloud)
{
    return cloud->public_key ? str_copy_bytes(sha256_hex(cloud->public_key), ID_LENGTH) : NULL;
}

json_t *cloud_tags(const struct cloud *cloud)
{
    return json_pack("{s:s, s:s, s:s, s:s}", TAG_FORMAT, str_format("%d", CLOUD_FORMAT),
                     TAG_CLUSTER, cloud->cluster->name, TAG_ID, cloud->id, TAG_KEY,
                     str_or(cloud->resources.key_hash, str_or(cloud_key_hash(cloud), "none")));
}

int cloud_fail_not_ours(const char *what, struct error *err)
{
    error_set(err, ERROR_IDENTITY, "%s exists, and does not belong to this cluster", what);
    return fail_hint(err, "give the cluster another `name`; gkube touches only what it created");
}

int cloud_check_tags(const struct cloud *cloud, const json_t *tags, const char *what,
                     struct cloud_resources *resources, struct error *err)
{
    const char *id = str_or(json_member(tags, TAG_ID), "");
    if (!str_equal(json_member(tags, TAG_CLUSTER), cloud->cluster->name) ||
        !made_of(id, LOWER_CASE DIGITS) || (resources->id && !str_equal(id, resources->id)))
        return cloud_fail_not_ours(what, err);
    static const struct stored_format format = {CLOUD_FORMAT, .refusal = ERROR_UNSUPPORTED};
    json_t *current = json_deep_copy(tags);
    if (stored_migrate_text(&format, json_member(tags, TAG_FORMAT), current, what, err))
        return -1;
    resources->id = id;
    resources->key_hash = json_member(current, TAG_KEY);
    return 0;
}

bool cloud_may_be_booting(const char *created)
{
    return clock_since(created) < FIRST_BOOT_TIME;
}

struct strlist cloud_open_ports(const struct cluster *cluster)
{
    struct strlist ports = str_words(str_format("%d %d", USUAL_SSH_PORT, API_PORT));
    if (cluster->exposed_port.number)
        strlist_add(&ports, str_format("%ld", cluster->exposed_port.number));
    return ports;
}

const char *cloud_login_user(const struct cluster *cluster, const struct host *host)
{
    return str_or(host->ssh.user, provider_of(cluster)->login_user);
}
