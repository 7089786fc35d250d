/* The files that make up an inventory. A key that names a file belongs in files.c too. */
#pragma once

#include "inventory/cluster.h"

struct inventory_file {
    const char *path;
    const char *role; /* as in "a manifest" */
    bool has_credentials;
};

struct inventory_files {
    struct inventory_file *items;
    size_t count;
};

#define EACH_INVENTORY_FILE(file, files)                      \
    for (const struct inventory_file *(file) = (files).items; \
         (file) && (file) < (files).items + (files).count; (file)++)

/* The inventory itself, and then each file that it names, once. They need not exist. */
struct inventory_files inventory_files(const struct cluster *cluster);
