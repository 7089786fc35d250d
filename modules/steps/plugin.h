/* What `up` and `upgrade-plugin` both know of the device plugin's DaemonSets. */
#pragma once

#include "checks/checks.h"

/* On a DaemonSet, for as long as an upgrade is unfinished: how to put it back. */
#define ROLLBACK_NOTE "gkube/rollback"

struct plugin_daemonsets {
    json_t *own;    /* the one with gkube's name, whoever made it; or NULL */
    json_t *others; /* an array */
};

/* The step must read ALL_DAEMONSETS. */
struct plugin_daemonsets plugin_daemonsets(const json_t *objects);
/* Why `up` does not touch the plugin; NULL if it is gkube's to keep. */
const char *reason_to_leave_alone(struct plugin_daemonsets found);
/* See plugin_container(). NULL gives NULL. */
json_t *daemonset_plugin(const json_t *daemonset);
const char *daemonset_path(const json_t *daemonset);

json_t *plugin_daemonset(const struct cluster *cluster, const char *version,
                         const char *list_strategy);
/* The one that `upgrade-plugin` leads to. */
json_t *upgraded_daemonset(const struct scene *scene);
bool plugin_names_by_index(const json_t *container);
bool plugin_lists_by_mounts(const json_t *container);
/* What a plugin that is installed now would get. */
const char *wanted_list_strategy(const struct scene *scene);
/* Whether `up` is to move gkube's plugin to volume mounts. The step must read ALL_DAEMONSETS. */
bool plugin_must_move(const struct scene *scene);
bool node_is_between_plugins(const json_t *node);
