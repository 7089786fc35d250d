#include "nvml.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static struct module module;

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
    return strcmp(module.version, VERSION) == 0 ? NVML_SUCCESS : NVML_VERSION_MISMATCH;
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
    return NVML_SUCCESS;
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

int nvmlDeviceGetCudaComputeCapability(const struct gpu *gpu, int *major, int *minor)
{
    static const struct {
        unsigned first_id;
        int major, minor;
    } generations[] = {{0x2900, 10, 0}, {0x2300, 9, 0}, {0x2000, 8, 0}, {0x1e00, 7, 5}, {0, 7, 0}};
    size_t i = 0;
    while (gpu->device_id < generations[i].first_id)
        i++;
    *major = generations[i].major;
    *minor = generations[i].minor;
    return NVML_SUCCESS;
}

/* To NVML the cards share one host bridge, have neither MIG nor NVLink, and never fail. */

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

int nvmlEventSetCreate(void **set)
{
    *set = &module;
    return NVML_SUCCESS;
}

int nvmlEventSetFree(void *set)
{
    return set == &module ? NVML_SUCCESS : NVML_INVALID_ARGUMENT;
}

int nvmlDeviceGetSupportedEventTypes(const struct gpu *gpu, unsigned long long *types)
{
    (void)gpu;
    *types = NVML_EVENT_XID;
    return NVML_SUCCESS;
}

int nvmlDeviceRegisterEvents(const struct gpu *gpu, unsigned long long types, void *set)
{
    (void)gpu, (void)set;
    return types == NVML_EVENT_XID ? NVML_SUCCESS : NVML_NOT_SUPPORTED;
}

int nvmlEventSetWait_v2(void *set, void *event, unsigned milliseconds)
{
    (void)set, (void)event;
    nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000L}, NULL);
    return NVML_TIMEOUT;
}
