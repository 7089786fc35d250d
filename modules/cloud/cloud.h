/*
 * A cluster's machines in a cloud. There is no local state: every resource is found again by the
 * cluster's name and id.
 */
#pragma once

#include "inventory/sections/cloud_settings.h"

struct machine {
    const char *name; /* its host's */
    const char *id;   /* the cloud's, which no other machine ever has */
    const char *public_address, *private_address;
    struct strlist fingerprints; /* of its host keys, if the cloud publishes them */
    const char *absence;         /* why it cannot be reached, or NULL */
    bool is_booting;             /* it may not have finished its first boot */
};

/* What a cluster has in the cloud. */
struct cloud_resources {
    const char *id;       /* the cluster's; NULL if there is nothing */
    const char *key_hash; /* of the SSH key that it was created with */
    struct machine *machines;
    size_t machine_count;
    const char *balancer_address;
    bool is_changing;     /* an operation is under way */
    bool is_partial;      /* its creation failed half way, and must be finished first */
    bool network_differs; /* from the inventory */
};

/* The machines to create and delete, by name. Applying an order also updates the network. */
struct order {
    struct strlist create, remove;
};

struct cloud {
    const struct cluster *cluster; /* as the inventory has it */
    const struct provider *provider;
    void *state; /* the provider's */
    struct cloud_resources resources;
    const char *id;         /* the cluster's, or the one that it will get */
    const char *public_key; /* for new machines; NULL if none is of a supported type */
    millis deadline;
    /* `machine` is NULL for the cluster as a whole. May be NULL. */
    void (*report)(const char *machine, const char *message, void *context);
    void *context;
};

/* The provider's own rules for an inventory. Reads and contacts nothing. */
int cloud_check(struct cluster *cluster, struct error *err);
struct strlist cloud_credential_files(const struct cluster *cluster); /* on this machine */
const char *cloud_login_user(const struct cluster *cluster, const struct host *host);

/* Finds the credentials and lists the resources. Call cloud_close() even if it fails. */
int cloud_open(struct cloud *cloud, const struct cluster *cluster, millis deadline,
               struct error *err);
void cloud_close(struct cloud *cloud);
/* Waits for an operation that another run began, and for new machines' host keys. */
int cloud_wait(struct cloud *cloud, struct error *err);
/* A machine may replace its host keys during its first boot. This updates its fingerprints. */
int cloud_reread_host_keys(struct cloud *cloud, const char *name, struct error *err);
/* Rejects an order that is known to fail, or that conflicts with another owner's resources. */
int cloud_validate(struct cloud *cloud, struct order order, struct error *err);
/* What would be sent for an order. */
json_t *cloud_preview(struct cloud *cloud, struct order order, struct error *err);
/* These two wait for the operation and then refresh `resources`, even if it fails. */
int cloud_apply(struct cloud *cloud, struct order order, struct error *err);
int cloud_destroy(struct cloud *cloud, struct error *err);

/* order.c: these read only the inventory and `resources`. */
const struct machine *cloud_machine(const struct cloud *cloud, const char *name);
struct strlist cloud_machine_names(const struct cloud *cloud);
/* What makes the machines match the counts. New ones take the lowest free numbers. */
struct order cloud_order(const struct cloud *cloud);
/* The inventory with a host for each machine, and for each of `planned`. The master is always one.
 */
struct cluster *cloud_cluster(const struct cloud *cloud, struct strlist planned);
/* Whether the operator's key is the one that the cluster was created with. */
bool cloud_has_key(const struct cloud *cloud);
bool cloud_needs_balancer(const struct cloud *cloud); /* and lacks it */
/* Rows of `action`, `names` and `summary`. */
json_t *cloud_changes(const struct cloud *cloud, struct order order);
/* "aliyun cn-beijing-h" */
const char *cloud_place(const struct cloud *cloud);
