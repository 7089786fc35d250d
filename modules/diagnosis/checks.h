/* The checks themselves. Each fails with what it found, its evidence, and the way to mend it. */
#pragma once

#include "diagnosis/diagnosis.h"

#define SPACE_PROBE "probes/space.sh"

typedef int host_check(const struct scene *scene, struct error *err);

/* An ERROR_CHECK. These give -1. */
int found(struct error *err, const char *evidence, const char *hint, const char *format, ...)
    PRINTF(4);
/* The lines that probes printed under a key, as one text; NULL if there are none. */
const char *probed(const struct scene *scene, const char *key);

/* machine.c */
host_check check_cpu, check_memory, check_disk, check_clock, check_machine_id, check_ports,
    check_leftovers;
/* obstacles.c */
#define OBSTACLES_PROBE "probes/obstacles.sh"
/* Fails for the first that belongs to the check of this name. */
int check_obstacles(const struct scene *scene, const char *check, struct error *err);
host_check check_kubelet_flags, check_packages, check_runtime_disk, check_search_domains;
/* packet_filter.c */
host_check check_packet_filter;
/* mounts.c */
host_check check_mounts;
/* kernel_settings.c */
#define KERNEL_SETTINGS_PROBE "probes/kernel-settings.sh"
host_check check_kernel_settings;
/* network.c */
host_check check_address_is_own, check_subnets_are_free, check_interface, check_service_route;
/* name_servers.c */
host_check check_name_server;
/* unfinished.c */
host_check check_unfinished;
/* supplies.c: these read the answer to supplies_inquiry(). */
const char *supplies_inquiry(const struct scene *scene);
host_check check_repositories, check_registries, check_headers, check_driver_choice,
    check_secure_boot;

/* Its objects, or NULL. */
struct notebook {
    json_t *service, *tls_secret;
};

/* What doctor knows of a host beyond its scene. */
struct patient {
    const struct scene *scene;
    /* Its pods that do not run as they should: see ailing_pods(). */
    json_t *ailing;
    bool lacks_firewall_rules;
    struct notebook notebook; /* for the master */
    bool api_is_up;           /* even if it could not be read */
};
typedef int patient_check(const struct patient *patient, struct error *err);
void examine_patient(const struct patient *patient, struct findings *findings);

/* ailing.c: arrays of {name, role, evidence} by Node name, "" for pods without a node. */
json_t *ailing_pods(struct run *run, struct error *err);
#define ROLE_CONTROL_PLANE "control-plane"
#define ROLE_EXTENDER "extender"
#define ROLE_PLUGIN "plugin"
#define ROLE_SYSTEM "system"
#define ROLE_GPU_USER "gpu"
/* Fails for the patient's first ailing pod in that role. */
int blame_pod(const struct patient *patient, const char *role, const char *hint, struct error *err);

/* snapshots.c */
patient_check see_snapshots;
/* doctor_node.c */
patient_check see_joined, see_certificates_expired, see_certificates_expiring, see_runtime, see_cri,
    see_cgroup_driver, see_swap, see_kubelet, see_manifests, see_control_plane, see_extender,
    see_bridge, see_node, see_node_address, see_firewall, see_open_firewall, see_system_pods;
/* doctor_notebook.c */
int read_notebook(struct run *run, struct notebook *notebook, struct error *err);
patient_check see_notebook;
/* doctor_gpu.c */
patient_check see_cards, see_nouveau, see_secure_boot, see_module, see_mismatch, see_nvidia_smi,
    see_lost_card, see_xid, see_fabric_manager, see_mig, see_next_kernel, see_driver_version,
    see_toolkit, see_default_runtime, see_plugin, see_allocatable, see_stale_uuids, see_gpu_pods,
    see_isolation;
