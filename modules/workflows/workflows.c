#include "workflows/workflows.h"

#include "checks/isolation.h"
#include "checks/snapshots.h"
#include "diagnosis/diagnosis.h"
#include "diagnosis/gpu_use.h"
#include "steps/addon.h"
#include "steps/api_server.h"
#include "steps/sharing.h"
#include "steps/steps.h"
#include "workflows/adoption.h"

/* clang-format off */
#define PREPARE &step_preflight, &step_adoption, &step_cordon, &step_identity, &step_readmit, &step_nouveau, \
    &step_updates, &step_sources, &step_tools, &step_system, &step_inotify, &step_firewall, &step_api_proxy, \
    &step_repositories, &step_nvidia_docker, &step_runtime_packages, &step_selinux, \
    &step_proxy, &step_data_disk, &step_data_dir, &step_disks, &step_registries, \
    &step_toolkit, &step_containerd, &step_docker_limits, &step_docker, &step_cri_dockerd, \
    &step_driver_packages, &step_driver, &step_host_record, &step_fabric_manager, &step_nvidia_smi, \
    &step_device_links, &step_binaries, &step_images, &step_bundled_images, &step_kubelet

static const struct step *const build[] = {
    &step_maintenance, PREPARE, &step_api_server_files, &step_control_plane,
    &step_api_certificate, &step_cluster, &step_cluster_endpoint, &step_api_server_defaults,
    &step_kubelet_defaults, &step_network, &step_plugin, &step_removed_nodes, &step_join_master,
    &step_api_server_survey,
    &step_extender_guard, &step_extender, &step_scheduler, &step_gpushare_plugin,
    &step_sharing_fit, &step_sharing_host, &step_join, &step_kubelet_settings,
    &step_sharing, &step_gpushare, &step_gpushare_off, &step_inspect_plugin,
    &step_endpoint, &step_isolation, &step_node, &step_firewall_annotation, &step_kube_proxy_endpoint, &step_snapshots,
    &step_ready, &step_gpus, &step_dns, &step_cuda, &step_isolation_test, &step_uncordon,
    &step_dns_spread,
    &step_load_balancer, &step_dashboard, &step_dcgm_exporter, &step_jupyter_home, &step_jupyter,
    &step_manifests,
};

static const struct step *const restore[] = {
    PREPARE, &step_restore_unpack, &step_restore_withdraw, &step_restore,
};
static const struct step *const renew_certs[] = {
    &step_renewal, &step_api_is_back, &step_kubelet_renewal, &step_certificates,
};

#define LEAVE &step_drain, &step_leave_etcd, &step_undo_kubelet, &step_reset, &step_delete_node, \
    &step_undo_api_proxy, &step_undo_snapshots, \
    &step_undo_cri_dockerd, &step_undo_firewall, &step_undo_selinux, &step_undo_device_links, \
    &step_undo_proxy, &step_undo_data_dir, &step_undo_disks, &step_undo_updates, &step_undo_registries, \
    &step_undo_sharing, &step_undo_gpushare, &step_undo_limits, &step_undo_inotify, \
    &step_undo_system, &step_undo_containerd, &step_undo_docker, &step_undo_toolkit, \
    &step_undo_isolation, &step_undo_api_server, \
    &step_release_holds

static const struct step *const remove_node[] = {LEAVE, &step_leave_notebooks, &step_forget};
static const struct step *const down[] = {
    &step_sharing_is_off, &step_undo_addons, &step_withdraw, LEAVE, &step_undo_node,
    &step_undo_inspect_plugin, &step_forget, &step_purge,
};

static const struct step *const verify[] = {
    &step_gpu_count, &step_nvidia_smi, &step_ready, &step_gpus, &step_dns, &step_cuda,
    &step_isolation_is_on, &step_isolation_test, &step_uncordon_verified,
};
/* clang-format on */

static const struct step *const masters_changed[] = {&step_identity, &step_firewall,
                                                     &step_firewall_annotation, &step_api_proxy};
static const struct step *const status[] = {&step_certificates, &step_unfinished,
                                            &step_snapshot_age};
/* It is only ever predicted. */
static const struct step *const doctor[] = {&step_doctor, &step_certificates, &step_firewall,
                                            &step_snapshot_age};
static const struct step *const gpus[] = {&step_gpu_use};

static bool has_joined(const struct step *step, const struct scene *scene)
{
    (void)step;
    return facts_has_path(scene->facts, JOINED_MARK) &&
           facts_service(scene->facts, API_PROXY).exists == target_uses_api_proxy(scene->target);
}

bool admits_none(const struct step *step, const struct scene *scene)
{
    (void)step, (void)scene;
    return false;
}

const struct workflow workflow_bundle = {build, LENGTH(build), .purpose = TO_BUILD,
                                         .admits = admits_none};
const struct workflow workflow_plan = {build, LENGTH(build), .purpose = TO_BUILD,
                                       .admits = adoption_admits};
const struct workflow workflow_up = {build, LENGTH(build), .purpose = TO_BUILD,
                                     .admits = adoption_admits, .takes_lease = true};
const struct workflow workflow_add_node = {build, LENGTH(build), .purpose = TO_GROW,
                                           .admits = adoption_admits, .takes_lease = true};
const struct workflow workflow_remove_node = {remove_node, LENGTH(remove_node),
                                              .purpose = TO_SHRINK, .takes_lease = true};
const struct workflow workflow_masters_changed = {masters_changed, LENGTH(masters_changed),
                                                  .purpose = TO_BUILD, .admits = has_joined,
                                                  .takes_lease = true};
const struct workflow workflow_restore = {restore, LENGTH(restore), .purpose = TO_BUILD,
                                          .takes_lease = true};
const struct workflow workflow_renew_certs = {renew_certs, LENGTH(renew_certs),
                                              .purpose = TO_REPAIR, .takes_lease = true};
const struct workflow workflow_down = {down, LENGTH(down), .purpose = TO_DESTROY,
                                       .takes_lease = true};
const struct workflow workflow_verify = {verify, LENGTH(verify), .proves_again = true};
const struct workflow workflow_status = {status, LENGTH(status), .purpose = TO_REPORT};
const struct workflow workflow_doctor = {doctor, LENGTH(doctor), .purpose = TO_REPORT,
                                         .admits = adoption_admits};
const struct workflow workflow_gpus = {gpus, LENGTH(gpus), .purpose = TO_REPORT,
                                       .skips_pods = true};
const struct workflow workflow_credentials = {NULL, 0, .purpose = TO_OPERATE};
