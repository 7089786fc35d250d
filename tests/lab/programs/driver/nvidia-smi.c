/* nvidia-smi: -L, --query-gpu and --query-compute-apps; and what mig.c has. */
#include "mig.h"
#include "nvml.h"

#include <glob.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    EXIT_USAGE = 2,
    EXIT_NOT_FOUND = 6
};

static struct {
    const char *fields, *id;
    bool apps, csv, no_header, no_units;
} options;

/* One line of a query: a GPU, or a process on one. */
struct row {
    const struct gpu *gpu;
    unsigned index, count;
    long pid;
};

struct cell {
    char text[96];
    const char *unit;
};

__attribute__((format(printf, 3, 4))) static bool put(struct cell *cell, const char *unit,
                                                      const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cell->text, sizeof(cell->text), format, arguments);
    va_end(arguments);
    cell->unit = unit;
    return true;
}

static bool is(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static bool constant_cell(const char *field, struct cell *cell)
{
    static const char *const constants[][3] = {
        {"compute_mode", "Default"},   {"ecc.errors.uncorrected.volatile.total", "0"},
        {"memory.used", "0", "MiB"},   {"power.draw", "9.50", "W"},
        {"serial", "[N/A]"},           {"temperature.gpu", "34"},
        {"utilization.gpu", "0", "%"},
    };
    for (size_t i = 0; i < sizeof(constants) / sizeof(*constants); i++)
        if (is(field, constants[i][0]))
            return put(cell, constants[i][2], "%s", constants[i][1]);
    return false;
}

static bool put_compute_capability(struct cell *cell, const struct gpu *gpu)
{
    int major, minor;
    nvmlDeviceGetCudaComputeCapability(gpu, &major, &minor);
    return put(cell, NULL, "%d.%d", major, minor);
}

/* Cards before Hopper do not register with the fabric. */
static const char *fabric_state(const struct gpu *gpu)
{
    struct module module;
    if (gpu->device_id < 0x2300 || module_read(&module) || module.fabric == '-')
        return "N/A";
    return module.fabric == '1' ? "Completed" : "In Progress";
}

static bool gpu_cell(const char *field, const struct row *row, struct cell *cell)
{
    const struct gpu *gpu = row->gpu;
    if (is(field, "index"))
        return put(cell, NULL, "%u", row->index);
    if (is(field, "count"))
        return put(cell, NULL, "%u", row->count);
    if (is(field, "name") || is(field, "gpu_name"))
        return put(cell, NULL, "%s", gpu->name);
    if (is(field, "uuid") || is(field, "gpu_uuid"))
        return put(cell, NULL, "%s", gpu->uuid);
    if (is(field, "pci.bus_id") || is(field, "gpu_bus_id"))
        return put(cell, NULL, "0000%s", gpu->address);
    if (is(field, "pci.device_id"))
        return put(cell, NULL, "0x%04X10DE", gpu->device_id);
    if (is(field, "memory.total") || is(field, "memory.free"))
        return put(cell, "MiB", "%u", gpu->memory_mib);
    if (is(field, "compute_cap"))
        return put_compute_capability(cell, gpu);
    if (is(field, "fabric.state"))
        return put(cell, NULL, "%s", fabric_state(gpu));
    if (is(field, "mig.mode.current") || is(field, "mig.mode.pending"))
        return put(cell, NULL, "%s", mig_mode(gpu, is(field, "mig.mode.pending")));
    if (is(field, "persistence_mode"))
        return put(cell, NULL, access("/run/nvidia-persistenced", F_OK) ? "Disabled" : "Enabled");
    if (is(field, "driver_version"))
        return nvmlSystemGetDriverVersion(cell->text, sizeof(cell->text)) == NVML_SUCCESS;
    return constant_cell(field, cell);
}

static bool app_cell(const char *field, const struct row *row, struct cell *cell)
{
    if (is(field, "pid"))
        return put(cell, NULL, "%ld", row->pid);
    if (is(field, "used_memory") || is(field, "used_gpu_memory"))
        return put(cell, "MiB", "100");
    if (is(field, "name") || is(field, "process_name")) {
        char link[48];
        snprintf(link, sizeof(link), "/proc/%ld/exe", row->pid);
        return readlink(link, cell->text, sizeof(cell->text) - 1) > 0 ||
               put(cell, NULL, "[Not Found]");
    }
    return strncmp(field, "gpu_", 4) == 0 && gpu_cell(field, row, cell);
}

enum line {
    CHECK,
    HEADER,
    VALUES
};

static void print_line(enum line line, const struct row *row)
{
    char fields[1024];
    const char *separator = "";
    snprintf(fields, sizeof(fields), "%s", options.fields);
    for (char *field = strtok(fields, ","); field; field = strtok(NULL, ",")) {
        struct cell cell = {0};
        if (!(options.apps ? app_cell : gpu_cell)(field, row, &cell)) {
            printf("Field \"%s\" is not a valid field to query.\n\n", field);
            exit(EXIT_USAGE);
        }
        if (line == CHECK)
            continue;
        printf("%s%s", separator, line == HEADER ? field : cell.text);
        if (cell.unit && (line == HEADER || !options.no_units))
            printf(line == HEADER ? " [%s]" : " %s", cell.unit);
        separator = ", ";
    }
    if (line != CHECK)
        putchar('\n');
}

/* A process counts as using a GPU while it holds the device node open. */
static void print_apps(struct row *row)
{
    char node[32];
    glob_t links;
    snprintf(node, sizeof(node), "/dev/nvidia%u", row->gpu->minor);
    if (glob("/proc/[0-9]*/fd/*", 0, NULL, &links))
        return;
    for (size_t i = 0; i < links.gl_pathc; i++) {
        char target[32] = "";
        long pid = strtol(links.gl_pathv[i] + strlen("/proc/"), NULL, 10);
        if (pid != row->pid && readlink(links.gl_pathv[i], target, sizeof(target) - 1) > 0 &&
            is(target, node)) {
            row->pid = pid;
            print_line(VALUES, row);
        }
    }
    globfree(&links);
}

static char *after(char *word, const char *prefix)
{
    return strncmp(word, prefix, strlen(prefix)) == 0 ? word + strlen(prefix) : NULL;
}

static bool parse_format(char *list)
{
    for (char *word = strtok(list, ","); word; word = strtok(NULL, ",")) {
        if (is(word, "csv"))
            options.csv = true;
        else if (is(word, "noheader"))
            options.no_header = true;
        else if (is(word, "nounits"))
            options.no_units = true;
        else
            return false;
    }
    return true;
}

static bool parse_arguments(char **words)
{
    for (; *words; words++) {
        if (after(*words, "--query-gpu=") || after(*words, "--query-compute-apps=")) {
            options.fields = strchr(*words, '=') + 1;
            options.apps = !after(*words, "--query-gpu=");
        } else if (after(*words, "--format=")) {
            if (!parse_format(after(*words, "--format=")))
                return false;
        } else if (after(*words, "--id=")) {
            options.id = after(*words, "--id=");
        } else if (is(*words, "-i") && words[1]) {
            options.id = *++words;
        } else if (!is(*words, "-L") && !is(*words, "--list-gpus")) {
            return false;
        }
    }
    return options.csv == (options.fields != NULL);
}

static int start_nvml(void)
{
    int status = nvmlInit_v2();
    if (status == NVML_DRIVER_NOT_LOADED) {
        puts("NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.\n");
    } else if (status != NVML_SUCCESS) {
        char version[32];
        nvmlSystemGetNVMLVersion(version, sizeof(version));
        printf("Failed to initialize NVML: %s\nNVML library version: %s\n", nvmlErrorString(status),
               version);
    }
    return status;
}

static bool is_selected(const struct row *row)
{
    char index[16];
    snprintf(index, sizeof(index), "%u", row->index);
    return !options.id || is(options.id, index) || is(options.id, row->gpu->uuid);
}

int main(int argc, char **argv)
{
    if (argc < 1 || (!is_mig_command(argv + 1) && !parse_arguments(argv + 1))) {
        puts("Invalid combination of input arguments. Please run 'nvidia-smi -h' for help.\n");
        return EXIT_USAGE;
    }
    int status = start_nvml();
    if (status != NVML_SUCCESS)
        return status;
    if (is_mig_command(argv + 1))
        return mig_command(argv + 1);

    unsigned count = 0, shown = 0;
    nvmlDeviceGetCount_v2(&count);
    for (unsigned index = 0; index < count; index++) {
        struct row row = {.index = index, .count = count};
        if (nvmlDeviceGetHandleByIndex_v2(index, &row.gpu) != NVML_SUCCESS || !is_selected(&row))
            continue;
        if (shown++ == 0 && options.fields) {
            print_line(CHECK, &row);
            if (!options.no_header)
                print_line(HEADER, &row);
        }
        if (options.apps)
            print_apps(&row);
        else if (options.fields)
            print_line(VALUES, &row);
        else
            printf("GPU %u: %s (UUID: %s)\n", index, row.gpu->name, row.gpu->uuid);
        if (!options.fields)
            mig_list(row.gpu);
    }
    if (shown == 0)
        puts("No devices were found");
    return shown ? 0 : EXIT_NOT_FOUND;
}
