/* NVIDIA's device plugin: its DaemonSets, their upgrade, and the checks that pods get GPUs. */
#pragma once

#include "components/component.h"
#include "components/test_pods.h"

#define DEVICE_CHECKPOINT "/var/lib/kubelet/device-plugins/kubelet_internal_checkpoint"
#define PLUGIN_PODS "name=nvidia-device-plugin-ds"
/* On a DaemonSet while an upgrade is unfinished: how to roll it back. */
#define ROLLBACK_NOTE "gkube/rollback"
/* PLUGIN_GATE while upgrade-plugin moves a node: for no plugin, and for one being taken over. */
#define GATE_NONE "none"
#define GATE_OTHER "other"

extern const struct step step_plugin, step_gpus, step_cuda;
/* For `upgrade-plugin`. */
extern const struct step step_plugin_survey, step_plugin_begin, step_plugin_switch,
    step_plugin_finish, step_plugin_restore_own, step_plugin_clear, step_plugin_restore_others,
    step_recreate_pods;

struct plugin_daemonsets {
    json_t *own;    /* the one with gkube's name, whoever made it; or NULL */
    json_t *others; /* an array */
};

/* The step must read ALL_DAEMONSETS. */
struct plugin_daemonsets plugin_daemonsets(const json_t *objects);
/* Why `up` does not touch the plugin; NULL if gkube manages it. */
const char *reason_to_leave_alone(struct plugin_daemonsets found);
/* The step must read PLUGIN_DAEMONSET, since `upgrade-plugin` makes that gkube's as it runs. */
bool has_foreign_plugin(const struct step_context *ctx);
struct action *plan_wait_for_some_gpu(struct plan *plan);
/* See plugin_container(). NULL gives NULL. */
json_t *daemonset_plugin(const json_t *daemonset);
const char *daemonset_path(const json_t *daemonset);
bool plugin_names_by_index(const json_t *container);
bool plugin_lists_by_mounts(const json_t *container);
const char *installed_list_strategy(const struct step_context *ctx); /* NULL with no plugin */

const char *plugin_image(const struct cluster *cluster, const char *version);
json_t *plugin_daemonset(const struct cluster *cluster, const char *version,
                         const char *list_strategy);
/* The DaemonSet that `upgrade-plugin` installs. */
json_t *upgraded_daemonset(const struct step_context *ctx);
/* What a plugin that is installed now would get. */
const char *wanted_list_strategy(const struct step_context *ctx);
/* Whether `up` must switch gkube's plugin to volume mounts. The step must read ALL_DAEMONSETS. */
bool plugin_must_move(const struct step_context *ctx);

bool node_is_between_plugins(const json_t *node);
/* Whether this is the node's only plugin: see plugin_container(). */
bool node_runs_plugin(const struct node_facts *node, const json_t *container);
/* Fails for a node that an unfinished upgrade has left without a device plugin. */
int require_plugin(const struct step_context *ctx, struct error *err);
/* If the pod got a GPU by its UUID, a text that begins with that. It needs DEVICE_CHECKPOINT. */
const char *pod_uuid(const struct facts *facts, const struct pod *pod);
struct test cuda_test(const char *resource);
