/* What a provider implements, and the helpers that providers share. */
#pragma once

#include "base/retry.h"
#include "cloud/cloud.h"
#include "http/client.h"

/* Tags, or labels, on what gkube creates. */
#define TAG_FORMAT "gkube-format"
#define TAG_CLUSTER "gkube-cluster"
#define TAG_ID "gkube-id"
#define TAG_KEY "gkube-key"
#define CLOUD_FORMAT 1

/* The hint for errors whose code or message contains `match`. A table ends with {0}. */
struct error_hint {
    const char *match, *hint;
};

struct provider {
    const char *name, *login_user;
    const char *key_types; /* that its machines take, separated by spaces */
    const struct error_hint *hints;

    int (*check)(struct cluster *cluster, const struct field *root);
    /* With the defaults filled in. */
    struct machine_kind (*kind_of)(const struct machine_group *group);
    struct strlist (*credential_files)(void);
    int (*open)(struct cloud *cloud, struct error *err);
    void (*close)(struct cloud *cloud);
    /* Lists once, without waiting. `resources` starts as {0}. */
    int (*list)(struct cloud *cloud, struct cloud_resources *resources, struct error *err);
    /* The caller lists the resources again after this, and after `apply` and `destroy`. */
    int (*wait_until_idle)(struct cloud *cloud, struct error *err);
    /* Reads them again, and keeps the fingerprints if none is published. May be NULL. */
    int (*read_host_keys)(struct cloud *cloud, struct machine *machine, struct error *err);
    int (*validate)(struct cloud *cloud, struct order order, struct error *err);
    json_t *(*preview)(struct cloud *cloud, struct order order);
    int (*apply)(struct cloud *cloud, struct order order, struct error *err);
    int (*destroy)(struct cloud *cloud, struct error *err);
};

extern const struct provider provider_aliyun, provider_gce;

/* cloud.c */
int cloud_list(struct cloud *cloud, struct error *err);
void cloud_report(const struct cloud *cloud, const char *machine, const char *format, ...)
    PRINTF(3);
/* The tags that mark a resource as this cluster's, as an object. */
json_t *cloud_tags(const struct cloud *cloud);
/* Sets the id and key hash from a resource's tags. Fails if it is not this cluster's. */
int cloud_check_tags(const struct cloud *cloud, const json_t *tags, const char *what,
                     struct cloud_resources *resources, struct error *err);
int cloud_fail_not_ours(const char *what, struct error *err);
bool cloud_may_be_booting(const char *created);
/* The TCP ports that `allow_from` may reach. */
struct strlist cloud_open_ports(const struct cluster *cluster);
const char *cloud_key_hash(const struct cloud *cloud);

/* call.c */
struct reply {
    int status;
    json_t *body; /* an object, perhaps empty */
};

struct call {
    struct http_client *client;
    const char *name; /* for messages */
    /* Called for each attempt, since a signature is valid only once. */
    int (*prepare)(struct cloud *cloud, const struct call *call, struct http_request *request,
                   struct error *err);
    bool (*is_transient)(struct cloud *cloud,
                         struct reply reply); /* beside 429 and 5xx; may be NULL */
    const void *context;
};

/* Returns 0 for any response that a retry would not change. */
int cloud_call(struct cloud *cloud, const struct call *call, struct reply *reply,
               struct error *err);
/* An ERROR_CLOUD, with the provider's hint for `cause`. Returns -1. */
int cloud_fail(const struct cloud *cloud, const char *what, const char *cause, struct error *err);
/* A form or a query, in the order of the object's keys. */
const char *form_encode(const json_t *fields);
/* For loops that poll an operation. */
struct retry cloud_polling(const struct cloud *cloud);
