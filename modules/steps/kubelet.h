/* What the files about the kubelet share. */
#pragma once

#include "engine/admission.h"
#include "steps/steps.h"

#define MERGED_RECORD STATE_FOLDER "/kubelet.json"
#define MERGED_ANNOTATION "gkube/kubelet" /* the same record, on kubeadm's ConfigMap */
#define KUBELET_DROP_IN KUBELET_UNIT ".d/zz-gkube.conf"

/* kubelet_config.c */

struct kubelet_merge {
    const char *source, *text;
    const char *original; /* where a dropped setting gets its old value back; NULL to remove it */
    const char *record;   /* of what was merged before, or NULL */
    const json_t *wanted;
    const char *resolv_conf; /* for `resolvConf`, unless someone chose one; NULL leaves it alone */
};

/* The text with the settings merged in: the very same text if it already has them. */
const char *kubelet_merged(struct kubelet_merge merge, struct error *err);
json_t *kubelet_record(const json_t *settings);
/* Merges into a host's file. The step must read it, its ORIGINAL() and MERGED_RECORD, and
 * unless the host is adopted what host_resolv_conf() needs. */
int plan_kubelet_config(struct plan *plan, const char *path, const json_t *wanted,
                        struct error *err);
/* Restarts it if need be, on one node at a time, and waits until it is back. */
void plan_kubelet_in_turn(struct plan *plan, struct service_state service);

/* kubelet_gates.c */

/* Refuses inventory gates that the host's kubelet would exit on, or that its flags would undo. */
int check_gates(const struct scene *scene, struct error *err);
/* The flags that make a kubelet without a configuration file have its gates and offer its GPUs. */
struct strlist kubelet_flags(const struct scene *scene, struct strlist own_arguments);

/* kubelet_adopted.c */

int plan_adopted_kubelet(struct plan *plan, struct error *err);
