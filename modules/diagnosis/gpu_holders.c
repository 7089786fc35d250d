/* Finds pods' GPUs in the kubelet's checkpoint or in their claims, and in nvidia-smi's list. */
#include "components/gpu/plugin/plugin.h"
#include "diagnosis/gpu_use.h"

#define UUID "(UUID: "

/* From each GPU's and MIG device's UUID to the GPU's index. */
static json_t *indexes_by_uuid(const struct facts *facts, const json_t *devices)
{
    json_t *indexes = json_object();
    struct strlist lines = facts_found(facts, "gpu-list");
    long index = -1;
    STRLIST_EACH(line, lines) {
        const char *uuid = strstr(line, UUID);
        if (str_starts(line, "GPU "))
            index = strtol(line + strlen("GPU "), NULL, 10);
        if (!uuid || index < 0)
            continue;
        uuid += strlen(UUID);
        json_set_member(indexes, str_copy_bytes(uuid, strcspn(uuid, ")")), json_integer(index));
    }
    /* That list can end at a lost GPU, or still have it. */
    JSON_EACH(device, devices) {
        const char *uuid = json_text(device, "uuid"), *state = json_text(device, "state");
        if (str_equal(state, DEVICE_PRESENT) && json_is_integer(json_at(device, "index")))
            json_set_member(indexes, uuid, json_at(device, "index"));
        else if (uuid && str_equal(state, DEVICE_MISSING))
            json_object_del(indexes, uuid);
    }
    return indexes;
}

/* A replica of a time-sliced device is UUID::NUMBER. */
static long index_of(const json_t *indexes, const char *device)
{
    const json_t *index = json_object_get(indexes, str_copy_bytes(device, strcspn(device, ":")));
    return index ? (long)json_integer_value(index) : -1;
}

static void list_gpus(json_t *resource, struct strlist devices, const json_t *indexes)
{
    struct strlist uuids = json_keys(indexes);
    STRLIST_EACH(uuid, uuids) {
        long index = index_of(indexes, uuid), total = 0;
        if (!str_starts(uuid, "GPU-"))
            continue;
        STRLIST_EACH(device, devices)
            total += index_of(indexes, device) == index;
        if (total)
            json_push(json_at(resource, "gpus"),
                      json_pack("{s:I, s:i, s:I}", "index", (json_int_t)index, "allocated", 0,
                                "total", (json_int_t)total));
    }
}

/* Since Kubernetes 1.20 they are grouped by NUMA node. Containers reuse an init container's. */
static struct strlist devices_of(const json_t *checkpoint, const char *resource, const char *uid)
{
    json_t *unique = json_object();
    JSON_EACH(entry, json_at(checkpoint, "Data.PodDeviceEntries")) {
        if (!str_equal(json_text(entry, "PodUID"), uid) ||
            !str_equal(json_text(entry, "ResourceName"), resource))
            continue;
        json_t *ids = json_at(entry, "DeviceIDs"), *all = json_array();
        struct strlist groups = json_keys(ids);
        json_array_extend(all, ids);
        STRLIST_EACH(group, groups)
            json_array_extend(all, json_object_get(ids, group));
        struct strlist devices = json_to_strlist(all);
        STRLIST_EACH(device, devices)
            json_set_member(unique, device, json_true());
    }
    return json_keys(unique);
}

void gpu_use_locate(struct gpu_use *use, const char *node, const struct facts *facts)
{
    const json_t *checkpoint =
        json_loads(str_or(facts_text(facts, DEVICE_CHECKPOINT), "{}"), 0, NULL);
    json_t *row = json_object_get(use->nodes, node);
    if (!row)
        return;
    size_t most =
        json_object_get(use->limits, node) ? (size_t)amount_of(use->limits, node) : SIZE_MAX;
    json_set(row, "devices", gpu_devices(facts, amount_of(use->counts, node), most));
    const json_t *indexes = indexes_by_uuid(facts, json_at(row, "devices"));
    if (facts->driver.gpu_count)
        json_put(row, "model", facts->driver.gpus[0].name);
    JSON_EACH(resource, json_at(row, "resources")) {
        const char *name = json_text(resource, "name");
        if (str_equal(name, GPUSHARE_RESOURCE))
            continue;
        const json_t *registered =
            json_object_get(json_at(checkpoint, "Data.RegisteredDevices"), name);
        const json_t *offered = json_object_get(use->slices, node);
        struct strlist all = offered ? json_keys(offered) : json_to_strlist(registered);
        for (size_t i = 0; offered && i < all.count; i++)
            all.items[i] = str_or(json_member(offered, all.items[i]), "");
        list_gpus(resource, all, indexes);
        JSON_EACH(claim, json_at(resource, "pods")) {
            const char *uid = str_or(json_text(claim, "uid"), "");
            const json_t *claimed = json_object_get(use->claimed, uid);
            struct strlist devices =
                claimed ? json_to_strlist(claimed) : devices_of(checkpoint, name, uid);
            STRLIST_EACH(device, devices)
                gpu_use_place(resource, claim, index_of(indexes, device), 1);
        }
    }
    gpu_activity_describe(row, facts);
}

const struct step step_gpu_use = {
    .name = "gpu-use",
    .files = LIST_OF(DEVICE_CHECKPOINT),
    .probes = LIST_OF("probes/gpu-list.sh"),
    .is_check = true,
};
