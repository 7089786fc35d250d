/* What the steps that run kubeadm share. */
#pragma once

#include "components/component.h"

#define MANIFESTS "/etc/kubernetes/manifests"

/* The names of kubeadm's checks that must not stop it. */
json_t *kubeadm_waivers(const struct step_context *ctx);
/* What kubeadm's templates need, a new token included. */
json_t *kubeadm_values(const struct step_context *ctx);
/* The documents for `kubeadm init` and its phases: for this host, the cluster, and the kubelet. */
json_t *kubeadm_init_documents(const struct step_context *ctx, json_t *values);
const char *kubeadm_config(const json_t *documents);
/* This host's configuration for a phase of `kubeadm init`. */
const char *kubeadm_phase_config(const struct step_context *ctx);

/* `config` may be NULL. */
struct action *plan_kubeadm(struct plan *plan, const char *arguments, const char *config);
/* Creates the token of `values`, and returns a kubeconfig that holds it. The step must read
 * CLUSTER_INFO. */
const char *plan_token(struct plan *plan, json_t *values, struct error *err);
void plan_token_removal(struct plan *plan, const json_t *values);
void plan_joined_mark(struct plan *plan);
void plan_api_wait(struct plan *plan);

/* kubeadm's stored configuration, empty if it has none. The step must read KUBEADM_CONFIG_MAP. */
json_t *cluster_configuration(const struct step_context *ctx, struct error *err);
void plan_cluster_configuration(struct plan *plan, const char *summary, const json_t *config);

/* A flag's value in a container's `command`; NULL if it is not there. `flag` has no dashes. */
const char *command_flag(const json_t *command, const char *flag);
/* `component` is a key such as "apiServer". A NULL value removes the flag. */
const char *kubeadm_flag(const json_t *config, const char *component, const char *flag);
void kubeadm_set_flag(json_t *config, const char *component, const char *flag, const char *value);
/* In the list under `key`. A NULL item removes the one with that name, and an emptied list. */
void set_named_item(json_t *parent, const char *key, const char *name, json_t *item);
