/* What `up` and `upgrade-plugin` both know of the device plugin's DaemonSets. */
#pragma once

#include "components/component.h"
#include "components/test_pods.h"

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
json_t *upgraded_daemonset(const struct step_context *ctx);
bool plugin_names_by_index(const json_t *container);
bool plugin_lists_by_mounts(const json_t *container);
/* What a plugin that is installed now would get. */
const char *wanted_list_strategy(const struct step_context *ctx);
/* Whether `up` is to move gkube's plugin to volume mounts. The step must read ALL_DAEMONSETS. */
bool plugin_must_move(const struct step_context *ctx);
bool node_is_between_plugins(const json_t *node);

#define DEVICE_CHECKPOINT "/var/lib/kubelet/device-plugins/kubelet_internal_checkpoint"
/* No plugin of gkube's runs on a node that has this label. */
#define PLUGIN_GATE "gkube/plugin"
/* Its values while upgrade-plugin moves a node: for no plugin, and for the one being taken over. */
#define GATE_NONE "none"
#define GATE_OTHER "other"
#define PLUGIN_PODS "name=nvidia-device-plugin-ds"

extern const struct step step_plugin, step_plugin_survey, step_plugin_begin, step_plugin_switch,
    step_plugin_finish, step_plugin_restore_own, step_plugin_clear, step_plugin_restore_others,
    step_recreate_pods, step_gpus, step_cuda;

const char *plugin_image(const struct cluster *cluster, const char *version);
const char *installed_list_strategy(const struct step_context *ctx); /* NULL with no plugin */
/* Whether this is the node's one plugin: see plugin_container(). */
bool node_runs_plugin(const struct node_facts *node, const json_t *container);
/* If the pod was given a GPU by its UUID, a text that begins with that. It needs the file above. */
const char *pod_uuid(const struct facts *facts, const struct pod *pod);
/* Fails for a node that an unfinished upgrade has left without a device plugin. */
int require_plugin(const struct step_context *ctx, struct error *err);
/* The step must read PLUGIN_DAEMONSET, since `upgrade-plugin` makes that gkube's as it runs. */
bool has_foreign_plugin(const struct step_context *ctx);
struct test cuda_test(const char *resource);
