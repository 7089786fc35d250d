#include "inventory/hosts/gpu_settings.h"

#include "base/version.h"
#include "inventory/draft.h"
#include "inventory/hosts/settings.h"
#include "inventory/names.h"
#include "inventory/url.h"

#define NO_SHARING "none"
#define MODES SHARING_GPUSHARE " " SHARING_TIME_SLICING " " SHARING_MIG " " NO_SHARING
#define STRATEGIES MIG_SINGLE " " MIG_MIXED

enum {
    MOST_GPUS = 1024,
    MOST_REPLICAS = 1000,
    MOST_INSTANCES = 7,
    MOST_EXCLUDED = 24 /* the kernel refuses a module's parameter of more than 1,024 bytes */
};

static const struct {
    const char *key, *mode;
} keys_of_modes[] = {
    {"gpu.replicas", SHARING_TIME_SLICING},
    {"gpu.rename", SHARING_TIME_SLICING},
    {"gpu.profiles", SHARING_MIG},
    {"gpu.strategy", SHARING_MIG},
};

/* 1g.5gb, or with attributes: 1g.5gb+me, 1g.24gb-me, 1g.24gb+me.all */
static bool is_profile(const char *text)
{
    if (strspn(text, "1234567") != 1 || !str_starts(text + 1, "g."))
        return false;
    const char *memory = text + strlen("1g."), *rest = memory + strspn(memory, DIGITS);
    if (rest == memory || rest > memory + 4 || !str_starts(rest, "gb"))
        return false;
    rest += strlen("gb");
    return !*rest || (strchr("+-", *rest) && made_of(rest + 1, LOWER_CASE "."));
}

static int add_instances(const struct field *field, const char *text, long count,
                         struct strlist *profiles)
{
    const char *profile = str_lower(str_trim(text));
    if (!is_profile(profile))
        return reject_key(field, "write a name such as 1g.10gb, as `nvidia-smi mig -lgip` does",
                          "\"%.120s\" is not a MIG profile", text);
    while (count--)
        strlist_add(profiles, profile);
    if (profiles->count > MOST_INSTANCES)
        return reject(field, "list the instances of one GPU: every GPU gets the same",
                      "a GPU cannot have more than %d MIG instances", MOST_INSTANCES);
    return 0;
}

static int read_listed_profile(const struct field *field, void *profiles)
{
    if (field->value->kind != YAML_SCALAR)
        return reject_value(field, "names of profiles",
                            "write [3g.20gb, 3g.20gb], or with counts {3g.20gb: 2}");
    return add_instances(field, field_text(field), 1, profiles);
}

static int read_counted_profile(const struct field *field, void *profiles)
{
    long count;
    if (field_number(field, 1, MOST_INSTANCES, &count))
        return -1;
    return add_instances(field, field->key->text, count, profiles);
}

/* The driver places instances in order, and small ones can leave no room for a large one. */
static int largest_first(const void *a, const void *b)
{
    const char *first = *(const char *const *)a, *second = *(const char *const *)b;
    long memory = strtol(second + 3, NULL, 10) - strtol(first + 3, NULL, 10);
    return *first != *second ? *second - *first : memory ? (int)memory : strcmp(first, second);
}

static int read_profiles(const struct field *field, void *target)
{
    struct strlist profiles = {0};
    if (field->value->kind == YAML_MAP ? field_entries(field, read_counted_profile, &profiles)
                                       : field_list(field, read_listed_profile, &profiles))
        return -1;
    if (!profiles.count)
        return 0;
    qsort((void *)profiles.items, profiles.count, sizeof(*profiles.items), largest_first);
    return setting_store(target, "gpu.profiles", json_from_strlist(profiles));
}

static bool is_gpu_uuid(const char *lower)
{
    const char *shape = "gpu-xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    for (; *lower && *shape; lower++, shape++)
        if (*shape == 'x' ? !strchr(DIGITS "abcdef", *lower) : *lower != *shape)
            return false;
    return !*lower && !*shape;
}

/* The driver compares the text, so it is stored as the driver spells it. */
static int read_excluded_gpu(const struct field *field, void *uuids)
{
    const char *lower = str_lower(field_text(field));
    if (!is_gpu_uuid(lower))
        return reject_value(field, "a list of GPU UUIDs",
                            "copy each whole UUID, with its GPU-, from `gkube gpus --json` or "
                            "`nvidia-smi -L`");
    strlist_add_once(uuids, str_format("GPU%s", lower + strlen("gpu")));
    if (((struct strlist *)uuids)->count > MOST_EXCLUDED)
        return reject(field, "take the host out of service with `maintenance: true`",
                      "the driver cannot exclude more than %d GPUs", MOST_EXCLUDED);
    return 0;
}

static int read_excluded_gpus(const struct field *field, void *target)
{
    struct strlist uuids = {0};
    if (field_list(field, read_excluded_gpu, &uuids))
        return -1;
    return uuids.count ? setting_store(target, "gpu.exclude", json_from_strlist(uuids)) : 0;
}

const struct key gpu_keys[] = {
    {"count", .type = KEY_NUMBER, .setting = "gpu.count", .min = 0, .max = MOST_GPUS},
    {"exclude", .read = read_excluded_gpus},
    {"sharing", .type = KEY_CHOICE, .setting = "gpu.sharing", .choices = MODES},
    {"replicas", .type = KEY_NUMBER, .setting = "gpu.replicas", .min = 2, .max = MOST_REPLICAS},
    {"rename", .type = KEY_BOOLEAN, .setting = "gpu.rename"},
    {"profiles", .read = read_profiles},
    {"strategy", .type = KEY_CHOICE, .setting = "gpu.strategy", .choices = STRATEGIES},
    {"isolation", .type = KEY_BOOLEAN, .setting = "gpu.isolation"},
    {"allocator", .type = KEY_CHOICE, .setting = "gpu.allocator",
     .choices = ALLOCATOR_PLUGIN " " ALLOCATOR_DRA},
    {0},
};

int read_gpushare(const struct field *field, void *draft)
{
    static const struct key keys[] = {
        {"memory_unit", .type = KEY_CHOICE, INTO(gpushare_settings, memory_unit),
         .choices = UNIT_GIB " " UNIT_MIB},
        {"extender_image", .read = field_image, INTO(gpushare_settings, extender_image)},
        {"plugin_image", .read = field_image, INTO(gpushare_settings, plugin_image)},
        {0},
    };
    return field_map(field, keys, &((struct draft *)draft)->cluster->gpushare);
}

void gpu_settings_apply(const json_t *settings, struct host *host)
{
    const json_t *count = json_object_get(settings, "gpu.count");
    host->gpu_count = count ? (int)json_integer_value(count) : GPU_COUNT_ANY;
    host->excluded_gpus = json_to_strlist(json_object_get(settings, "gpu.exclude"));

    const json_t *isolation = json_object_get(settings, "gpu.isolation");
    host->isolation = !isolation                ? ISOLATION_LEFT_OUT
                      : json_is_true(isolation) ? ISOLATION_ON
                                                : ISOLATION_OFF;

    host->uses_dra =
        host->gpu_count && str_equal(json_member(settings, "gpu.allocator"), ALLOCATOR_DRA);

    const char *mode = json_member(settings, "gpu.sharing");
    struct sharing_settings *sharing = &host->sharing;
    *sharing = (struct sharing_settings){.mode = str_equal(mode, NO_SHARING) ? NULL : mode};
    if (str_equal(mode, SHARING_TIME_SLICING)) {
        sharing->replicas = (long)json_integer_value(json_object_get(settings, "gpu.replicas"));
        sharing->is_renamed = json_is_true(json_object_get(settings, "gpu.rename"));
    }
    if (str_equal(mode, SHARING_MIG)) {
        sharing->profiles = json_to_strlist(json_object_get(settings, "gpu.profiles"));
        sharing->strategy = str_or(json_member(settings, "gpu.strategy"), MIG_MIXED);
    }
}

int gpu_settings_check(const struct field *entry, const json_t *own, const struct host *host)
{
    const struct sharing_settings *sharing = &host->sharing;
    for (size_t i = 0; i < LENGTH(keys_of_modes); i++) {
        const char *key = keys_of_modes[i].key, *mode = keys_of_modes[i].mode;
        if (json_object_get(own, key) && !str_equal(sharing->mode, mode))
            return reject(entry, str_format("remove it, or write `sharing: %s`", mode),
                          "%s has no effect on %s, whose sharing is %s", key, host->name,
                          str_or(sharing->mode, NO_SHARING));
    }
    if (host->uses_dra && sharing->mode)
        return reject(entry, "give this host `sharing: none`, or `allocator: " ALLOCATOR_PLUGIN "`",
                      "%s on %s needs the device plugin, which DRA replaces", sharing->mode,
                      host->name);
    if (json_is_true(json_object_get(own, "gpu.isolation")) &&
        str_equal(sharing->mode, SHARING_GPUSHARE))
        return reject(entry, "remove `isolation`, or use time-slicing",
                      "gpushare cannot isolate the GPUs of %s", host->name);
    /* Its plugin finds the scheduler's GPU number N as /dev/nvidiaN, and exclusion leaves a gap. */
    if (host->excluded_gpus.count && str_equal(sharing->mode, SHARING_GPUSHARE))
        return reject(entry, "give this host `sharing: time-slicing` or `sharing: none`",
                      "gpushare cannot work without the excluded GPUs of %s", host->name);
    if (str_equal(sharing->mode, SHARING_TIME_SLICING) && !sharing->replicas)
        return reject(entry, "say how many pods may share a GPU, as in `replicas: 4`",
                      "time-slicing on %s needs gpu.replicas", host->name);
    if (str_equal(sharing->mode, SHARING_MIG) && !sharing->profiles.count)
        return reject(entry, "list the instances of one GPU, as in `profiles: {1g.10gb: 7}`",
                      "MIG on %s needs gpu.profiles", host->name);
    STRLIST_EACH(profile, sharing->profiles)
        if (str_equal(sharing->strategy, MIG_SINGLE) &&
            !str_equal(profile, sharing->profiles.items[0]))
            return reject(entry, "keep to one profile, or write `strategy: mixed`",
                          "the single strategy cannot advertise both %s and %s on %s",
                          sharing->profiles.items[0], profile, host->name);
    return 0;
}

int check_isolation(const struct field *root, const struct cluster *cluster)
{
    if (!str_equal(cluster->plugin.list_strategy, LIST_BY_VARIABLE))
        return 0;
    struct field strategy = field_at(root, "plugin.list_strategy");
    for (size_t i = 0; i < cluster->host_count; i++)
        if (cluster->hosts[i].isolation == ISOLATION_ON)
            return reject(&strategy, "leave `list_strategy` out, or write `isolation: false`",
                          "gpu.isolation on %s needs the list strategy volume-mounts",
                          cluster->hosts[i].name);
    return 0;
}

const struct host *first_host_with_dra(const struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->host_count; i++)
        if (cluster->hosts[i].uses_dra)
            return &cluster->hosts[i];
    return NULL;
}

static const char *obstacle_to_dra(const struct cluster *cluster, const struct host *host)
{
    const char *version = cluster->kubernetes.version;
    long branch =
        host->driver.version ? strtol(host->driver.version, NULL, 10) : host->driver.branch;
    if (version && !version_at_least(version, FIRST_WITH_DRA) && !str_equal(version, "1.34"))
        return str_format("needs Kubernetes " FIRST_WITH_DRA " or later, not %s", version);
    if (str_equal(cluster->runtime, RUNTIME_DOCKER) || version_in(cluster->runtime_version, "1"))
        return "needs containerd 2, for CDI";
    if (cluster_addon(cluster, "gpu_operator"))
        return "cannot be used with the add-on `gpu_operator`";
    if (branch && branch < FIRST_BRANCH_WITH_DRA)
        return str_format("needs driver %d or later, not %ld", FIRST_BRANCH_WITH_DRA, branch);
    return NULL;
}

int check_limits_are_served(const struct field *notebook, const struct cluster *cluster)
{
    const char *version = cluster->kubernetes.version;
    for (size_t i = 0; i < cluster->host_count; i++)
        if (cluster->hosts[i].is_node && cluster->hosts[i].gpu_count && !cluster->hosts[i].uses_dra)
            return 0;
    if (!version || version_at_least(version, FIRST_WITH_DRA_FOR_LIMITS) ||
        !first_host_with_dra(cluster))
        return 0;
    return reject(notebook, "give it `gpus: 0`, or keep a node with the device plugin",
                  "before Kubernetes " FIRST_WITH_DRA_FOR_LIMITS
                  ", a notebook gets no GPU through DRA");
}

int check_allocator(const struct field *root, const struct cluster *cluster)
{
    struct field field = field_at(root, "gpu.allocator");
    for (const struct host *host = cluster->hosts; host < cluster->hosts + cluster->host_count;
         host++)
        if (host->uses_dra && obstacle_to_dra(cluster, host))
            return reject(&field, "change that, or remove `allocator: " ALLOCATOR_DRA "`",
                          "DRA on %s %s", host->name, obstacle_to_dra(cluster, host));
    return 0;
}

void sharing_describe(const struct sharing_settings *sharing, json_t *host)
{
    json_put(host, "gpu.sharing", str_or(sharing->mode, NO_SHARING));
    json_set(host, "gpu.replicas",
             sharing->replicas ? json_integer(sharing->replicas) : json_null());
    json_set(host, "gpu.rename", json_boolean(sharing->is_renamed));
    json_set(host, "gpu.profiles", json_from_strlist(sharing->profiles));
    json_put(host, "gpu.strategy", sharing->strategy);
}

json_t *gpushare_describe(const struct gpushare_settings *gpushare)
{
    return json_pack("{s:s?, s:s?, s:s?}", "memory_unit", gpushare->memory_unit, "extender_image",
                     gpushare->extender_image, "plugin_image", gpushare->plugin_image);
}
