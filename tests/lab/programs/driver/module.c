#include "module.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct record {
    char what[24];
    unsigned minor;
    long number;
};

static int read_gpu(const char *line, struct gpu *gpu)
{
    char minor[16];
    char device_id[16];
    char memory[16];
    if (sscanf(line, "%15s %15s %15s %47s %15s %63[^\n]", minor, gpu->address, device_id, gpu->uuid,
               memory, gpu->name) != 6)
        return 0;
    gpu->minor = (unsigned)strtoul(minor, NULL, 10);
    gpu->device_id = (unsigned)strtoul(device_id, NULL, 16);
    gpu->memory_mib = (unsigned)strtoul(memory, NULL, 10);
    return 1;
}

static bool read_record(const char *line, struct record *record)
{
    char minor[16];
    char number[24];
    if (sscanf(line, "! %23s %15s %23s", record->what, minor, number) != 3)
        return false;
    record->minor = (unsigned)strtoul(minor, NULL, 10);
    record->number = strtol(number, NULL, 10);
    return true;
}

static void apply(const struct record *record, struct gpu *gpu)
{
    struct faults *faults = &gpu->faults;
    const struct {
        const char *what;
        long *value;
    } settings[] = {
        {"lost", &faults->lost},
        {"hang", &faults->hang},
        {"nvlink", &faults->nvlink},
        {"thermal", &faults->thermal},
        {"remap-pending", &faults->remap_pending},
        {"remap-failed", &faults->remap_failed},
        {"slow-link", &faults->slow_link_since},
    };
    for (size_t i = 0; i < sizeof(settings) / sizeof(*settings); i++)
        if (strcmp(record->what, settings[i].what) == 0)
            *settings[i].value = record->number;

    if (strcmp(record->what, "ecc") == 0)
        faults->ecc_volatile++;
    else if (strcmp(record->what, "ecc-aggregate") == 0)
        faults->ecc_aggregate++;
    else if (strcmp(record->what, "xid") == 0 && record->number == 154)
        faults->wants_reset = 1;
    else if (strcmp(record->what, "reset") == 0)
        faults->ecc_volatile = faults->remap_pending = faults->wants_reset = 0;
    else if (strcmp(record->what, "clear") == 0)
        *faults = (struct faults){0};
    else if (strcmp(record->what, "persistence") == 0)
        gpu->persistence = (enum persistence)record->number;
}

static FILE *open_state(void)
{
    /* Under NVIDIA's own toolkit, a container has only the link among the driver's firmware. The
     * DRA driver has neither, and loads this library from the host's root. */
    const char *const paths[] = {MODULE_STATE, "/lib/firmware/nvidia/" VERSION "/gsp_lab.bin",
                                 "/driver-root" MODULE_STATE};
    size_t i = 0;
    while (i + 1 < sizeof(paths) / sizeof(*paths) && access(paths[i], F_OK) != 0)
        i++;
    return access("/dev/nvidiactl", R_OK | W_OK) == 0 ? fopen(paths[i], "r") : NULL;
}

int module_read(struct module *module)
{
    *module = (struct module){0};
    FILE *file = open_state();
    if (!file)
        return -1;

    int result = fscanf(file, "%31s fabric=%c", module->version, &module->fabric) == 2 ? 0 : -1;
    for (char line[256]; result == 0 && fgets(line, sizeof(line), file);) {
        struct record record;
        if (read_record(line, &record)) {
            for (unsigned i = 0; i < module->count; i++)
                if (module->gpus[i].minor == record.minor)
                    apply(&record, &module->gpus[i]);
        } else if (module->count < MAX_GPUS && read_gpu(line, &module->gpus[module->count])) {
            char node[32];
            snprintf(node, sizeof(node), "/dev/nvidia%u", module->gpus[module->count].minor);
            if (access(node, R_OK | W_OK) == 0)
                module->count++;
        }
    }
    fclose(file);
    return result;
}

bool module_next_xid(long *offset, unsigned *minor, long *xid)
{
    FILE *file = open_state();
    if (!file)
        return false;
    struct record record = {0};
    bool found = false;
    if (fseek(file, *offset, SEEK_SET) == 0) {
        for (char line[256]; !found && fgets(line, sizeof(line), file);) {
            *offset += (long)strlen(line);
            found = read_record(line, &record) && strcmp(record.what, "xid") == 0;
        }
    }
    fclose(file);
    *minor = record.minor;
    *xid = record.number;
    return found;
}

int module_record(const char *what, const struct gpu *gpu, long number)
{
    FILE *file = fopen(MODULE_STATE, "a");
    if (!file)
        return -1;
    fprintf(file, "! %s %u %ld\n", what, gpu->minor, number);
    return fclose(file);
}
