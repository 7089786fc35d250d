/* A validated inventory. NULL and 0 mean "not set": the default, or what is installed. */
#pragma once

#include "base/json.h"
#include "inventory/addon_settings.h"
#include "inventory/hosts/driver_settings.h"
#include "inventory/hosts/gpu_settings.h"
#include "inventory/ssh_settings.h"
#include "inventory/teams.h"

enum {
    GPU_COUNT_ANY = -1,
    API_PORT = 6443
};

enum rdma_setting {
    RDMA_WHERE_ACTIVE,
    RDMA_ON,
    RDMA_OFF
};

struct host {
    const char *name;
    const char *node_name; /* set by a run that finds the Node under another: see node_name() */
    const char *address;   /* for SSH: an IP address or a name; NULL if only the API knows it */
    const char *internal_address; /* for the cluster's traffic: an IP address */
    bool is_master;
    bool is_node; /* runs workloads */
    bool maintenance;
    bool uses_dra; /* in place of the device plugin */
    struct ssh_settings ssh;
    int gpu_count;                /* GPU_COUNT_ANY when not set */
    struct strlist excluded_gpus; /* UUIDs, spelled as the driver does */
    struct sharing_settings sharing;
    enum isolation_setting isolation;
    enum rdma_setting rdma;
    struct driver_settings driver;
    struct toolkit_settings toolkit;
    const char *data_dir;
    /* Hosts share these two, so they must not be changed. */
    json_t *labels; /* an object of strings, never NULL */
    json_t *taints; /* an array of Kubernetes taints, never NULL */
    /* Set only by inventory_check(): the host's own, not yet applied. See hosts/settings.h. */
    const char *own_labels, *own_taints;
};

#define RUNTIME_CONTAINERD "containerd"
#define RUNTIME_DOCKER "docker"

#define NETWORK_FLANNEL "flannel"
#define NETWORK_CALICO "calico"
#define NETWORK_CILIUM "cilium"
#define NETWORK_NONE "none"

/* For a chart that gkube chooses. */
struct chart_overrides {
    const char *version;
    json_t *values;
};

struct oidc_settings {
    const char *issuer, *client_id, *ca_file;
    const char *username_claim, *username_prefix, *groups_claim, *groups_prefix;
};

struct api_server_settings {
    struct strlist sans;
    json_t *args; /* strings, by the flag's name without dashes; or NULL */
    struct oidc_settings oidc;
};

struct kubernetes_settings {
    const char *version; /* "1.34" or "1.34.3" */
    const char *pod_cidr;
    const char *service_cidr;
    const char *endpoint; /* HOST:PORT of the user's own load balancer */
    const char *network;  /* one of the names above, a URL or a resolved path */
    const char *network_sha256;
    struct chart_overrides network_chart;
    long network_mtu;
    struct api_server_settings api_server;
    json_t *feature_gates; /* an object of booleans, never NULL */
    json_t *kubelet;       /* KubeletConfiguration fields, never NULL */
};

#define LIST_BY_VARIABLE "envvar"
#define VOLUME_MOUNTS "volume-mounts"

struct plugin_settings {
    const char *version;       /* "0.20.0" */
    const char *id_strategy;   /* "index" or "uuid" */
    const char *list_strategy; /* LIST_BY_VARIABLE or VOLUME_MOUNTS */
};

struct health_settings {
    bool quarantine;
    const char *max_quarantined; /* "3" or "20%" */
    struct named_secret webhook;
};

struct cluster {
    const char *path;   /* the inventory file */
    const char *sha256; /* of its text */
    const char *name;   /* never NULL */
    struct host *hosts; /* masters first; there is at least one */
    size_t host_count;
    struct kubernetes_settings kubernetes;
    const char *runtime; /* RUNTIME_CONTAINERD or RUNTIME_DOCKER */
    const char *runtime_version;
    struct plugin_settings plugin;
    struct gpushare_settings gpushare;
    struct health_settings health;
    struct team *teams;
    size_t team_count;
    struct strlist warnings; /* about settings that gkube ignores or advises against */
    json_t *mirrors;         /* see mirrors.h */
    struct proxy *proxy;
    bool ignores_site_proxy;
    struct registry *registries;
    size_t registry_count;
    struct table addons; /* see cluster_addon() */
    struct exposed_port exposed_port;
    struct cloud_settings *cloud; /* NULL unless gkube creates the machines */
    /* Of an Ansible inventory: its other files, and any file that has a password written in it. */
    struct strlist variable_files, files_with_passwords;
    /* These two are set once the cloud's resources are listed. */
    const char *id, *balancer_address;
};

/* These two accept NULL. */
bool network_is_chart(const char *network);
bool network_is_manifest(const char *network);
bool network_lacks_checksum(const struct kubernetes_settings *settings);
size_t cluster_master_count(const struct cluster *cluster);
/* By its name; NULL if there is none, or for NULL. */
const struct host *cluster_host(const struct cluster *cluster, const char *name);
