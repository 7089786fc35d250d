/* The part of NVML that the stand-ins, the toolkit, the device plugin and the DRA driver use. A
 * device's handle is its record. */
#ifndef LAB_NVML_H
#define LAB_NVML_H

#include "module.h"

#include <fcntl.h>

/* NVML opens a GPU with this flag, which tells it from a process that computes. */
#define NVML_OPEN_FLAG O_DSYNC

enum {
    NVML_SUCCESS = 0,
    NVML_INVALID_ARGUMENT = 2,
    NVML_NOT_SUPPORTED = 3,
    NVML_NOT_FOUND = 6,
    NVML_DRIVER_NOT_LOADED = 9,
    NVML_TIMEOUT = 10,
    NVML_VERSION_MISMATCH = 18,
    NVML_UNKNOWN = 999,
};

enum {
    NVML_EVENT_XID = 8,
    NVML_TOPOLOGY_HOSTBRIDGE = 30,
    NVML_BRAND_NVIDIA = 14,
    NVML_DEVICE_ARCH_VOLTA = 5,
    NVML_DEVICE_ARCH_TURING = 6,
    NVML_DEVICE_ARCH_AMPERE = 7,
    NVML_DEVICE_ARCH_HOPPER = 9,
    NVML_DEVICE_ARCH_BLACKWELL = 10,
};

struct nvml_pci {
    char short_bus_id[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char bus_id[32];
};

struct nvml_event {
    const struct gpu *gpu;
    unsigned long long type, data;
    unsigned gpu_instance, compute_instance;
};

int nvmlInit_v2(void);
const char *nvmlErrorString(int status);
int nvmlSystemGetDriverVersion(char *version, unsigned size);
int nvmlSystemGetNVMLVersion(char *version, unsigned size);
int nvmlDeviceGetCount_v2(unsigned *count);
int nvmlDeviceGetHandleByIndex_v2(unsigned index, const struct gpu **gpu);
int nvmlDeviceGetMinorNumber(const struct gpu *gpu, unsigned *minor);
int nvmlDeviceGetMemoryInfo(const struct gpu *gpu, unsigned long long total_free_used[3]);
int nvmlDeviceGetUUID(const struct gpu *gpu, char *uuid, unsigned size);
int nvmlDeviceGetCudaComputeCapability(const struct gpu *gpu, int *major, int *minor);

#endif
