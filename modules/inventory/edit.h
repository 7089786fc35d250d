/*
 * Changes to an inventory's text that keep its comments, order and layout.
 *
 * `text` is the file's own bytes, from file_read(), and `path` names it in errors. Each function
 * returns the edited text, or NULL. A bad argument or a duplicate is an ERROR_USAGE. A file that is
 * invalid, is in UTF-16, or would change in more than was asked for is an ERROR_INVENTORY.
 */
#pragma once

#include "inventory/cluster.h"

struct new_host {
    const char *entry; /* as typed: address or range, user@host, host:port */
    const char *name;  /* or NULL */
    json_t *labels;    /* an object of strings, or NULL */
};

struct inventory_change {
    struct new_host *added;
    size_t added_count;
    struct strlist removed; /* names of Nodes */
    const char *plugin_version;
    json_t *counts; /* of machines, by group; or NULL */
};

/* All of a change, by the functions below. Returns `text` itself if there is nothing to change. */
const char *inventory_apply(const char *text, const char *path,
                            const struct inventory_change *change, struct error *err);

const char *inventory_add_node(const char *text, const char *path, struct new_host host,
                               struct error *err);
/* `name` is the Node's name. Fails for the only master. */
const char *inventory_remove_node(const char *text, const char *path, const char *name,
                                  struct error *err);
const char *inventory_set_count(const char *text, const char *path, const char *group, long count,
                                struct error *err);
const char *inventory_set_plugin_version(const char *text, const char *path, const char *version,
                                         struct error *err);

/* Reads `value` as the top-level `key` of a trial inventory. Errors name no file or line. */
const struct cluster *edit_try(const char *key, json_t *value, struct error *err);
/* A trial inventory with one master, followed by the hosts that `host` expands to. */
const struct cluster *edit_try_host(struct new_host host, struct error *err);
/* The version as the inventory resolves it, if it suits the plugin's other settings. */
const char *edit_try_plugin_version(const struct cluster *cluster, const char *version,
                                    struct error *err);
