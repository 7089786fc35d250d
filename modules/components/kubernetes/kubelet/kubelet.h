/* The kubelet's unit, configuration and feature gates, and Kubernetes' binaries. */
#pragma once

#include "cluster/admission.h"
#include "components/component.h"

#define CNI_DIR "/opt/cni/bin"
#define KUBELET_UNIT "/etc/systemd/system/kubelet.service"
#define KUBELET_DROP_IN KUBELET_UNIT ".d/zz-gkube.conf"
#define MERGED_RECORD STATE_DIR "/kubelet.json"
#define MERGED_ANNOTATION "gkube/kubelet" /* the same record, on kubeadm's ConfigMap */

extern const struct step step_binaries, step_kubelet, step_kubelet_settings, step_kubelet_defaults,
    step_undo_kubelet;

/* kubeadm, the kubelet or kubectl, of the target's version. */
void plan_binary_download(struct plan *plan, const char *name, const char *path);
struct service_state kubelet_service(const struct step_context *ctx);
/* Restarts it if need be, on one node at a time, and waits until it is back. */
void plan_kubelet_in_turn(struct plan *plan, struct service_state service);
int plan_adopted_kubelet(struct plan *plan, struct error *err);

struct kubelet_merge {
    const char *source, *text;
    const char *original; /* where a dropped setting gets its old value back; NULL to remove it */
    const char *record;   /* of what was merged before, or NULL */
    const json_t *wanted;
    const char *resolv_conf; /* for `resolvConf`, unless someone chose one; NULL leaves it alone */
};

/* The KubeletConfiguration fields that gkube and the inventory set. */
json_t *kubelet_settings(const struct step_context *ctx);
json_t *kubelet_record(const json_t *settings);
/* The text with the settings merged in: the same pointer if it already has them. */
const char *kubelet_merged(struct kubelet_merge merge, struct error *err);
/* Merges into a host's file. The step must read it, its ORIGINAL() and MERGED_RECORD, and
 * unless the host is adopted what host_resolv_conf() needs. */
int plan_kubelet_config(struct plan *plan, const char *path, const json_t *wanted,
                        struct error *err);

/* Refuses inventory gates that the host's kubelet would exit on, or that its flags override. */
int check_gates(const struct step_context *ctx, struct error *err);
/* The flags that give a kubelet without a configuration file its gates and GPU support. */
struct strlist kubelet_flags(const struct step_context *ctx, struct strlist own_arguments);
