/* What surrounds every edit: opening the text, checking the arguments, and proving the result. */
#pragma once

#include "format/yaml_edit.h"
#include "inventory/cluster.h"
#include "inventory/edit.h"
#include "inventory/field.h"

struct edit {
    const char *original;
    struct yaml_editor editor; /* without a byte order mark */
    struct field root;
    const struct cluster *before;
    const char *by_hand; /* the change in words, for the hint of a refusal */
};

int edit_open(struct edit *edit, const char *text, const char *path, struct error *err);

/* Reads `value` as the top-level `key` of an inventory of its own. Errors name no file or line. */
const struct cluster *edit_try(const char *key, json_t *value, struct error *err);

/* edit.c: the hosts that an argument stands for come after one master. */
const struct cluster *edit_try_host(struct new_host host, struct error *err);
/* The version as the inventory resolves it, if it suits the plugin's other settings. */
const char *edit_try_plugin_version(const struct cluster *cluster, const char *version,
                                    struct error *err);

/* The difference that an edit may make. */
struct change {
    const struct host *added; /* as edit_try() resolves them, without inherited settings */
    size_t added_count;
    const struct host *removed; /* one of `before` */
    const char *plugin_version;
    const char *group; /* of machines, whose `count` is set */
    long count;
};

/* Returns `edited` as the file should hold it, if it differs by exactly `change`. Accepts NULL. */
const char *edit_prove(const struct edit *edit, const char *edited, struct change change);
