/* The `cloud` section, and the entries that have a `count` of machines. */
#pragma once

#include "base/clock.h"
#include "inventory/cluster.h"
#include "inventory/field.h"

#define WHOLE_INTERNET "0.0.0.0/0"

enum {
    LARGEST_GROUP = 1000
};

/* NULL and 0 are the provider's defaults. */
struct machine_kind {
    const char *type, *accelerator, *image, *disk_type;
    long disk; /* GB */
};

/* Its machines are NAME-1, NAME-2 and so on, with gaps where one was removed. */
struct machine_group {
    const char *name;
    long count;
    struct machine_kind kind;
    struct host pattern;
    struct field field;
    json_t *settings; /* its own; see settings.h */
};

struct cloud_settings {
    const char *provider, *region, *zone, *project, *profile;
    const char *network, *subnet;
    struct strlist allow_from;
    struct machine_kind kind; /* defaults for the groups */
    millis timeout;
    bool rollback;
    struct machine_group *groups; /* the master's first */
    size_t group_count;
    struct field root; /* of the inventory, for a provider's error positions */
};

struct draft;
int read_cloud(const struct field *field, void *draft);
/* Reads one of `type`, `accelerator`, `image`, `disk` and `disk_type`. */
int read_machine_kind(const struct field *field, void *kind);
/* After the hosts are resolved. */
int resolve_groups(const struct field *root, struct draft *draft);

/* The name of a group whose entry gives none. */
const char *group_default_name(bool is_master);
const char *machine_name(const struct machine_group *group, long number);
/* The group that a machine's name puts it in, or NULL. */
const struct machine_group *group_of(const struct cloud_settings *cloud, const char *machine);
json_t *cloud_describe(const struct cloud_settings *cloud); /* null for NULL */
