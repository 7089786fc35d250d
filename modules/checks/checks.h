/* Steps that refuse a host that cannot work, or prove that it does, with test pods if need be. */
#pragma once

#include "engine/plan.h"

#define FABRIC_MANAGER "nvidia-fabricmanager"

extern const struct step step_gpu_count, step_certificates;
extern const struct step step_nvidia_smi, step_ready, step_gpus, step_dns, step_cuda;

/* No plugin of gkube's runs on a node that has this label. */
#define PLUGIN_GATE "gkube/plugin"
/* Its values while upgrade-plugin moves a node: for no plugin, and for the one being taken over. */
#define GATE_NONE "none"
#define GATE_OTHER "other"
#define PLUGIN_PODS "name=nvidia-device-plugin-ds"
#define DNS_PODS "/api/v1/namespaces/kube-system/pods?labelSelector=k8s-app%3Dkube-dns"
#define KUBELET_CERTIFICATE_PROBE "probes/kubelet-certificate.sh"
#define NETWORK_RECORD "/api/v1/namespaces/kube-system/configmaps/gkube-network"
#define NETWORK_MANIFEST "manifest"
#define NETWORK_ADOPTED "adopted"

int check_gpu_count(const struct scene *scene, struct error *err);
/* Refuses a kernel that the target version cannot run on. */
int check_kernel(const struct scene *scene, struct error *err);
int check_cgroups(const struct scene *scene, struct error *err);
/* Whether kubeadm would refuse a kernel that check_kernel() has passed. */
bool waives_system_verification(const struct scene *scene);

/* One of the NETWORK_ names. The step must read NETWORK_RECORD. */
const char *network_kind(const struct scene *scene);
/* With `network: none`, nothing can be proven until the operator has installed one. */
int require_network(const struct scene *scene, struct error *err);
/* Fails for a node that an unfinished upgrade has left without a device plugin. */
int require_plugin(const struct scene *scene, struct error *err);
/* The step must read PLUGIN_DAEMONSET, since `upgrade-plugin` makes that gkube's as it runs. */
bool has_foreign_plugin(const struct scene *scene);

/* From facts that step_certificates has read: days left by file, and the least of them or NULL. */
json_t *certificate_lifetimes(const struct facts *facts);
json_t *certificate_days_to_first_expiry(const struct facts *facts);

struct test {
    const char *name, *summary, *image, *expected, *hint;
    const char *key, *proof; /* the Node's annotation that records a pass */
    json_t *command, *env, *resources;
    bool is_gpushare;
};

/* Runs the pod on the host's node, and records nothing. */
void plan_test_pod(struct plan *plan, struct test test);
/* The same, unless the Node records a pass with this software and these `parts`. */
int plan_test_once(struct plan *plan, struct test test, json_t *parts, struct error *err);
struct test cuda_test(const char *resource);
