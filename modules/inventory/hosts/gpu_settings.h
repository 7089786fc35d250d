/* The keys under `gpu` and `gpushare`. settings.h declares the table of `gpu`. */
#pragma once

#include "base/json.h"

#define SHARING_GPUSHARE "gpushare"
#define SHARING_TIME_SLICING "time-slicing"
#define SHARING_MIG "mig"

#define ALLOCATOR_PLUGIN "device-plugin"
#define ALLOCATOR_DRA "dra"
/* What NVIDIA's DRA driver needs. */
#define FIRST_WITH_DRA "1.34.2"
#define FIRST_BRANCH_WITH_DRA 565
/* From here on, the scheduler turns a request for nvidia.com/gpu into a claim. */
#define FIRST_WITH_DRA_FOR_LIMITS "1.36"

#define MIG_SINGLE "single"
#define MIG_MIXED "mixed"

#define UNIT_GIB "GiB"
#define UNIT_MIB "MiB"

enum isolation_setting {
    ISOLATION_LEFT_OUT,
    ISOLATION_ON,
    ISOLATION_OFF
};

struct sharing_settings {
    const char *mode;        /* NULL where pods get whole GPUs */
    long replicas;           /* with time-slicing */
    bool is_renamed;         /* with time-slicing: slices have a resource name of their own */
    struct strlist profiles; /* with MIG: each GPU's instances, the largest first */
    const char *strategy;    /* with MIG */
};

struct gpushare_settings {
    const char *memory_unit, *extender_image, *plugin_image;
};

struct cluster;
struct field;
struct host;

int read_gpushare(const struct field *field, void *draft);

void gpu_settings_apply(const json_t *settings, struct host *host);
/* For a host whose settings are applied. `own` are those that it did not inherit. */
int gpu_settings_check(const struct field *entry, const json_t *own, const struct host *host);

int check_isolation(const struct field *root, const struct cluster *cluster);
int check_allocator(const struct field *root, const struct cluster *cluster);
/* For a notebook that asks for GPUs. */
int check_limits_are_served(const struct field *notebook, const struct cluster *cluster);
const struct host *first_host_with_dra(const struct cluster *cluster); /* or NULL */

/* Adds to a host's description. */
void sharing_describe(const struct sharing_settings *sharing, json_t *host);
json_t *gpushare_describe(const struct gpushare_settings *gpushare);
