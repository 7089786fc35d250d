/*
 * Volumes as directories, which Rancher's local-path provisioner makes: on a node's own disk, or in
 * an NFS export that every node has mounted. The volumes outlive their provisioner.
 */
#pragma once

#include "components/addons/addon.h"

#define LOCAL_STORAGE "local_storage"
#define LOCAL_CLASS "local-path"
#define NFS "nfs"
#define NFS_CLASS "nfs-client" /* as in DeepOps */

#define STORAGE_CLASSES "/apis/storage.k8s.io/v1/storageclasses"
#define TEST_CLAIMS "/api/v1/namespaces/kube-system/persistentvolumeclaims"
/* For the `objects` of the step that installs a class. */
#define PROVISIONER_READS(class)                                                                 \
    ADDON_READS, STORAGE_CLASSES, STORAGE_CLASSES "/" class,                                     \
        ADDON_OBJECT("api", "serviceaccounts", class), ADDON_OBJECT("api", "configmaps", class), \
        ADDON_OBJECT("apis/rbac.authorization.k8s.io", "roles", class),                          \
        ADDON_OBJECT("apis/rbac.authorization.k8s.io", "rolebindings", class),                   \
        RBAC_OBJECT("clusterroles", "gkube-" class),                                             \
        RBAC_OBJECT("clusterrolebindings", "gkube-" class),                                      \
        ADDON_OBJECT("apis/apps", "deployments", class)

extern const struct step step_local_storage, step_nfs, step_nfs_mount;

struct provisioner {
    const struct component *component;
    const char *class;
    json_t *paths;        /* its config.json */
    json_t *helper_nodes; /* a nodeSelector, or NULL */
    bool is_shared;       /* a volume is on every node, and is archived when its claim is deleted */
    bool wants_to_be_default;
};

int plan_provisioner(struct plan *plan, struct provisioner provisioner, struct error *err);
/* For a test: `up` may not have installed the add-on yet. The step must read STORAGE_CLASSES. */
int require_class(const struct step_context *ctx, const char *class, struct error *err);
/* Creates a claim in kube-system. */
void plan_test_claim(struct plan *plan, const char *name, const char *class, const char *mode);
