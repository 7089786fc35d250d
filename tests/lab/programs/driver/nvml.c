#include "nvml.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static struct module module;

/* Every GPU stays open from the first nvmlInit to the last nvmlShutdown. */
static struct {
    pthread_mutex_t lock;
    unsigned users, count;
    int descriptors[MAX_GPUS];
} held = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void hold_gpus(void)
{
    pthread_mutex_lock(&held.lock);
    for (held.users++; held.count < module.count; held.count++) {
        char node[32];
        snprintf(node, sizeof(node), "/dev/nvidia%u", module.gpus[held.count].minor);
        held.descriptors[held.count] = open(node, O_RDWR | O_CLOEXEC | NVML_OPEN_FLAG);
    }
    pthread_mutex_unlock(&held.lock);
}

static bool is_lost(const struct gpu *gpu)
{
    struct module now;
    module_read(&now);
    for (unsigned i = 0; i < now.count; i++)
        if (now.gpus[i].minor == gpu->minor)
            return now.gpus[i].faults.lost;
    return false;
}

static int copy_text(char *out, unsigned size, const char *text)
{
    snprintf(out, size, "%s", text);
    return NVML_SUCCESS;
}

int nvmlInit_v2(void)
{
    /* Other threads may hold handles, so the record is never seen empty. */
    struct module now;
    if (module_read(&now))
        return NVML_DRIVER_NOT_LOADED;
    module = now;
    if (strcmp(module.version, VERSION) != 0)
        return NVML_VERSION_MISMATCH;
    hold_gpus();
    return NVML_SUCCESS;
}

int nvmlInitWithFlags(unsigned flags)
{
    (void)flags;
    return nvmlInit_v2();
}

const char *nvmlErrorString(int status)
{
    switch (status) {
    case NVML_SUCCESS:
        return "Success";
    case NVML_DRIVER_NOT_LOADED:
        return "Driver Not Loaded";
    case NVML_VERSION_MISMATCH:
        return "Driver/library version mismatch";
    case NVML_NOT_SUPPORTED:
        return "Not Supported";
    case NVML_NOT_FOUND:
        return "Not Found";
    case NVML_TIMEOUT:
        return "Timeout";
    case NVML_UNKNOWN:
        return "Unknown Error";
    default:
        return "Invalid Argument";
    }
}

int nvmlSystemGetDriverVersion(char *version, unsigned size)
{
    return copy_text(version, size, module.version);
}

int nvmlSystemGetNVMLVersion(char *version, unsigned size)
{
    return copy_text(version, size, VERSION);
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = module.count;
    return NVML_SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, const struct gpu **gpu)
{
    if (index >= module.count)
        return NVML_INVALID_ARGUMENT;
    *gpu = &module.gpus[index];
    return is_lost(*gpu) ? NVML_UNKNOWN : NVML_SUCCESS;
}

int nvmlDeviceGetMinorNumber(const struct gpu *gpu, unsigned *minor)
{
    *minor = gpu->minor;
    return NVML_SUCCESS;
}

int nvmlDeviceGetMemoryInfo(const struct gpu *gpu, unsigned long long total_free_used[3])
{
    total_free_used[0] = total_free_used[1] = (unsigned long long)gpu->memory_mib << 20;
    total_free_used[2] = 0;
    return NVML_SUCCESS;
}

int nvmlDeviceGetUUID(const struct gpu *gpu, char *uuid, unsigned size)
{
    return copy_text(uuid, size, gpu->uuid);
}

int nvmlShutdown(void)
{
    pthread_mutex_lock(&held.lock);
    if (held.users && --held.users == 0)
        while (held.count)
            close(held.descriptors[--held.count]);
    pthread_mutex_unlock(&held.lock);
    return NVML_SUCCESS;
}

int nvmlSystemGetCudaDriverVersion(int *version)
{
    *version = 13000;
    return NVML_SUCCESS;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, const struct gpu **gpu)
{
    for (unsigned i = 0; i < module.count; i++)
        if (strcmp(module.gpus[i].uuid, uuid) == 0)
            return nvmlDeviceGetHandleByIndex_v2(i, gpu);
    return NVML_NOT_FOUND;
}

int nvmlDeviceGetIndex(const struct gpu *gpu, unsigned *index)
{
    *index = (unsigned)(gpu - module.gpus);
    return NVML_SUCCESS;
}

int nvmlDeviceGetName(const struct gpu *gpu, char *name, unsigned size)
{
    return copy_text(name, size, gpu->name);
}

int nvmlDeviceGetPciInfo_v3(const struct gpu *gpu, struct nvml_pci *pci)
{
    char *rest;
    *pci = (struct nvml_pci){.device_id = gpu->device_id << 16 | 0x10de};
    pci->domain = (unsigned)strtoul(gpu->address, &rest, 16);
    pci->bus = (unsigned)strtoul(rest + 1, &rest, 16);
    pci->device = (unsigned)strtoul(rest + 1, NULL, 16);
    snprintf(pci->bus_id, sizeof(pci->bus_id), "0000%s", gpu->address);
    return copy_text(pci->short_bus_id, sizeof(pci->short_bus_id), gpu->address);
}

int nvmlDeviceGetArchitecture(const struct gpu *gpu, unsigned *architecture)
{
    *architecture = gpu->device_id >= BLACKWELL ? NVML_DEVICE_ARCH_BLACKWELL
                    : gpu->device_id >= HOPPER  ? NVML_DEVICE_ARCH_HOPPER
                    : gpu->device_id >= AMPERE  ? NVML_DEVICE_ARCH_AMPERE
                    : gpu->device_id >= TURING  ? NVML_DEVICE_ARCH_TURING
                                                : NVML_DEVICE_ARCH_VOLTA;
    return NVML_SUCCESS;
}

int nvmlDeviceGetBrand(const struct gpu *gpu, unsigned *brand)
{
    (void)gpu;
    *brand = NVML_BRAND_NVIDIA;
    return NVML_SUCCESS;
}

int nvmlDeviceGetCudaComputeCapability(const struct gpu *gpu, int *major, int *minor)
{
    static const struct {
        unsigned first_id;
        int major, minor;
    } generations[] = {
        {BLACKWELL, 10, 0}, {HOPPER, 9, 0}, {AMPERE, 8, 0}, {TURING, 7, 5}, {0, 7, 0}};
    size_t i = 0;
    while (gpu->device_id < generations[i].first_id)
        i++;
    *major = generations[i].major;
    *minor = generations[i].minor;
    return NVML_SUCCESS;
}

/* To NVML the cards share one host bridge, and have neither MIG nor NVLink. */

int nvmlDeviceGetTopologyCommonAncestor(const struct gpu *first, const struct gpu *second,
                                        int *level)
{
    *level = NVML_TOPOLOGY_HOSTBRIDGE;
    return first == second ? NVML_INVALID_ARGUMENT : NVML_SUCCESS;
}

int nvmlDeviceGetMigMode(const struct gpu *gpu, unsigned *current, unsigned *pending)
{
    (void)gpu;
    *current = *pending = 0;
    return NVML_NOT_SUPPORTED;
}

int nvmlDeviceGetGpuInstanceProfileInfo(const struct gpu *gpu, unsigned profile, void *info)
{
    (void)gpu, (void)profile, (void)info;
    return NVML_NOT_SUPPORTED;
}

int nvmlDeviceIsMigDeviceHandle(const struct gpu *gpu, unsigned *is_mig)
{
    (void)gpu;
    *is_mig = 0;
    return NVML_SUCCESS;
}

int nvmlDeviceGetNvLinkState(const struct gpu *gpu, unsigned link, int *is_active)
{
    (void)gpu, (void)link;
    *is_active = 0;
    return NVML_NOT_SUPPORTED;
}

struct event_set {
    long offset;
    const struct gpu *by_minor[MAX_GPUS];
};

/* Only later Xids are events. */
int nvmlEventSetCreate(struct event_set **set)
{
    unsigned minor;
    long xid;
    *set = calloc(1, sizeof(**set));
    if (!*set)
        return NVML_UNKNOWN;
    while (module_next_xid(&(*set)->offset, &minor, &xid))
        continue;
    return NVML_SUCCESS;
}

int nvmlEventSetFree(struct event_set *set)
{
    free(set);
    return NVML_SUCCESS;
}

int nvmlDeviceGetSupportedEventTypes(const struct gpu *gpu, unsigned long long *types)
{
    (void)gpu;
    *types = NVML_EVENT_XID;
    return NVML_SUCCESS;
}

int nvmlDeviceRegisterEvents(const struct gpu *gpu, unsigned long long types, struct event_set *set)
{
    if (types != NVML_EVENT_XID)
        return NVML_NOT_SUPPORTED;
    set->by_minor[gpu->minor] = gpu;
    return NVML_SUCCESS;
}

int nvmlEventSetWait_v2(struct event_set *set, struct nvml_event *event, unsigned milliseconds)
{
    const unsigned step = 500;
    for (unsigned waited = 0;; waited += step) {
        unsigned minor;
        long xid;
        while (module_next_xid(&set->offset, &minor, &xid)) {
            if (minor < MAX_GPUS && set->by_minor[minor]) {
                *event = (struct nvml_event){set->by_minor[minor], NVML_EVENT_XID,
                                             (unsigned long long)xid, UINT_MAX, UINT_MAX};
                return NVML_SUCCESS;
            }
        }
        if (waited >= milliseconds)
            return NVML_TIMEOUT;
        nanosleep(&(struct timespec){0, step * 1000000L}, NULL);
    }
}

int nvmlEventSetWait(struct event_set *set, struct nvml_event *event, unsigned milliseconds)
{
    return nvmlEventSetWait_v2(set, event, milliseconds);
}
