/* The steps that change hosts and the cluster, and what they ask of each other. */
#pragma once

#include "checks/checks.h"

extern const struct step step_identity, step_adoption;
extern const struct step step_system, step_firewall, step_selinux, step_undo_firewall,
    step_undo_selinux;
extern const struct step step_sources, step_tools, step_repositories, step_runtime_packages;
extern const struct step step_nouveau, step_driver_packages, step_driver, step_fabric_manager;
extern const struct step step_containerd, step_docker, step_cri_dockerd, step_undo_cri_dockerd;
extern const struct step step_nvidia_docker, step_device_links, step_undo_device_links;
extern const struct step step_proxy, step_data_disk, step_data_dir, step_updates, step_undo_updates,
    step_disks, step_undo_disks, step_registries;
extern const struct step step_undo_proxy, step_undo_data_dir, step_undo_registries;
extern const struct step step_docker_limits, step_undo_limits, step_inotify, step_undo_inotify;
extern const struct step step_binaries, step_images, step_bundled_images;
extern const struct step step_kubelet, step_kubelet_settings, step_kubelet_defaults;
extern const struct step step_control_plane, step_join, step_join_master, step_leave_etcd;
extern const struct step step_api_proxy, step_undo_api_proxy, step_api_certificate, step_endpoint,
    step_cluster_endpoint, step_kube_proxy_endpoint, step_dns_spread;
extern const struct step step_cluster, step_network, step_plugin, step_node;
extern const struct step step_toolkit, step_isolation, step_undo_isolation;
extern const struct step step_readmit, step_removed_nodes, step_host_record;
extern const struct step step_maintenance, step_cordon, step_uncordon, step_uncordon_verified;
extern const struct step step_firewall_annotation, step_release_holds;

extern const struct step step_drain, step_reset, step_forget, step_purge, step_delete_node;
extern const struct step step_undo_system, step_undo_containerd, step_undo_docker,
    step_undo_toolkit;

extern const struct step step_withdraw, step_undo_kubelet, step_undo_node;

extern const struct step step_plugin_survey, step_plugin_begin, step_plugin_switch,
    step_plugin_finish;
extern const struct step step_plugin_restore_own, step_plugin_clear, step_plugin_restore_others;
extern const struct step step_recreate_pods;
extern const struct step step_inspect_plugin, step_undo_inspect_plugin;

extern const struct step step_snapshots, step_undo_snapshots;
extern const struct step step_restore_unpack, step_restore_withdraw, step_restore;
extern const struct step step_renewal, step_api_is_back, step_kubelet_renewal;

/* The members of a backup. */
#define BACKUP_SNAPSHOT "etcd.db"
#define BACKUP_FILES "kubernetes.tar"

#define NVIDIA_RUNTIME "/usr/bin/nvidia-container-runtime"
/* It runs NVIDIA_RUNTIME: see checks/isolation.h. */
#define ISOLATING_RUNTIME "/usr/local/bin/gkube-nvidia-container-runtime"
#define TOOLKIT_CONFIG "/etc/nvidia-container-runtime/config.toml"
#define ACCEPTS_VARIABLE "accept-nvidia-visible-devices-envvar-when-unprivileged"
#define ACCEPTS_MOUNTS "accept-nvidia-visible-devices-as-volume-mounts"
#define CNI_FOLDER "/opt/cni/bin"
#define KUBELET_UNIT "/etc/systemd/system/kubelet.service"
/* It sorts first, so that any other drop-in overrides it. */
#define LIMITS_NAME "00-gkube-limits.conf"
#define LIMITS_DROP_IN(service) "/etc/systemd/system/" service ".service.d/" LIMITS_NAME
/* It sorts after 99-sysctl.conf, where hardening guides turn forwarding off. */
#define SYSCTL_FILE "/etc/sysctl.d/99-zz-gkube.conf"
#define NOUVEAU_BLACKLIST "/etc/modprobe.d/gkube-nouveau.conf"
#define DRIVER_MODULES_FILE "/etc/modules-load.d/gkube-nvidia.conf"
#define PERSISTENCED_DROP_IN "/etc/systemd/system/nvidia-persistenced.service.d/gkube.conf"
/* Older kubelets offer GPUs by themselves; this one needs a device plugin of its own time. */
#define FIRST_WITH_PLUGIN "1.9"
#define FIRST_WITH_CURRENT_PLUGIN "1.10"
/* What step_cluster applies. */
#define CLUSTER_OBJECTS                                          \
    "/api/v1/namespaces/kube-system/serviceaccounts/gkube-test", \
        "/apis/scheduling.k8s.io/v1/priorityclasses/gkube-test", CLUSTER_RECORD
#define KUBE_PROXY_CONFIG "/api/v1/namespaces/kube-system/configmaps/kube-proxy"
#define KUBE_PROXY_KUBECONFIG "kubeconfig.conf"
#define API_PROXY "gkube-api-proxy"
#define API_PROXY_LABEL "gkube/api-proxy"

const char *cri_socket(const char *runtime, const char *kubernetes_version);
/* The program that containerd or Docker runs as the runtime `nvidia`. */
const char *nvidia_runtime(const struct scene *scene);
/* Installs that program, and keeps or removes the cluster's copy of the toolkit's configuration. */
int plan_isolation_files(struct plan *plan, struct error *err);
/* Unless the node is cordoned already. */
void plan_cordon(struct plan *plan, const char *reason, const char *summary);
bool uses_docker(const struct scene *scene);
/* Adds what cri-dockerd needs to a KubeletConfiguration, unless that speaks of it already. */
void set_cri_dockerd_gate(json_t *settings, const struct scene *scene);
bool uses_dockershim(const struct scene *scene);
bool uses_containerd(const struct scene *scene);
/* Raises the limits that a runtime's containers inherit, and gives the effects that this adds to
 * its restart. The step must read LIMITS_DROP_IN(service), and have the probe RUNTIME_UNITS. */
unsigned plan_limits(struct plan *plan, const char *service);
/* Whether gkube's rules admit addresses where no host is. It needs what step_firewall reads. */
bool firewall_is_too_open(const struct scene *scene);
/* The kernel modules among `names` that are not loaded get loaded. */
struct action *plan_modules(struct plan *plan, struct strlist names);

/* The images that a new node needs, beside those that kubeadm pulls. */
struct strlist first_images(const struct scene *scene);
struct strlist node_images(const struct scene *scene); /* Kubernetes' own */
void plan_pull(struct plan *plan, struct strlist all);
/* kubeadm, the kubelet or kubectl, of the target's version. */
void plan_program_download(struct plan *plan, const char *name, const char *path);
const char *kube_proxy_image(const struct scene *scene);
const char *pause_image(const struct scene *scene);
const char *plugin_image(const struct cluster *cluster, const char *version);
const char *installed_list_strategy(const struct scene *scene); /* NULL with no plugin */
/* Whether this is the node's one plugin: see plugin_container(). */
bool node_runs_plugin(const struct node_facts *node, const json_t *container);
#define DEVICE_CHECKPOINT "/var/lib/kubelet/device-plugins/kubelet_internal_checkpoint"
/* If the pod was given a GPU by its UUID, a text that begins with that. It needs the file above. */
const char *pod_uuid(const struct facts *facts, const struct pod *pod);
/* These steps must read CLUSTER_RECORD. */
void plan_readmission(struct plan *plan);
/* Makes the API refuse the host's kubelet. */
void plan_node_ban(struct plan *plan);
/* NULL lifts the bans of all removed nodes. */
void plan_ban_removal(struct plan *plan, const char *host);
/* Whether it has joined as a master, and still has etcd's data and the authority. */
bool is_whole_master(const struct facts *facts);
struct action *plan_reset(struct plan *plan, const char *runtime);
/* Restarts a runtime whose settings were undone, unless that would stop someone's containers. */
void plan_gentle_restart(struct plan *plan, const char *service, bool stops_containers);
/* Readies an adopted node, which runs on, for the removal of NVIDIA's runtime. */
void plan_life_without_toolkit(struct plan *plan);
/* The KubeletConfiguration fields that gkube and the inventory set. */
json_t *kubelet_settings(const struct scene *scene);
struct service_state kubelet_service(const struct scene *scene);
/* The inventory's taints for the host, and the master's own unless it takes workloads. */
json_t *node_taints(const struct scene *scene);
