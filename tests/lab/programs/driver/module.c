#include "module.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int read_gpu(FILE *file, struct gpu *gpu)
{
    char minor[16];
    char device_id[16];
    char memory[16];
    if (fscanf(file, "%15s %15s %15s %47s %15s %63[^\n]", minor, gpu->address, device_id, gpu->uuid,
               memory, gpu->name) != 6)
        return 0;
    gpu->minor = (unsigned)strtoul(minor, NULL, 10);
    gpu->device_id = (unsigned)strtoul(device_id, NULL, 16);
    gpu->memory_mib = (unsigned)strtoul(memory, NULL, 10);
    return 1;
}

int module_read(struct module *module)
{
    *module = (struct module){0};
    /* Under NVIDIA's own toolkit, a container has only the link among the driver's firmware. */
    const char *path = access("/run/lab/nvidia", F_OK) == 0 ? "/run/lab/nvidia"
                                                            : "/lib/firmware/nvidia/" VERSION
                                                              "/gsp_lab.bin";
    FILE *file = access("/dev/nvidiactl", R_OK | W_OK) == 0 ? fopen(path, "r") : NULL;
    if (!file)
        return -1;

    int result = fscanf(file, "%31s fabric=%c", module->version, &module->fabric) == 2 ? 0 : -1;
    while (module->count < MAX_GPUS && read_gpu(file, &module->gpus[module->count])) {
        char node[32];
        snprintf(node, sizeof(node), "/dev/nvidia%u", module->gpus[module->count].minor);
        if (access(node, R_OK | W_OK) == 0)
            module->count++;
    }
    fclose(file);
    return result;
}
