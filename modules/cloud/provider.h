/* What a provider implements, and the helpers that providers share. */
#pragma once

#include "cloud/cloud.h"
#include "http/client.h"

/* Tags, or labels, on what gkube creates. */
#define TAG_FORMAT "gkube-format"
#define TAG_CLUSTER "gkube-cluster"
#define TAG_ID "gkube-id"
#define TAG_KEY "gkube-key"
#define CLOUD_FORMAT 1

/* Where an error's code or message holds `needle`. A table ends with {0}. */
struct explanation {
    const char *needle, *hint;
};

struct provider {
    const char *name, *login_user;
    const char *key_types; /* that its machines take, separated by blanks */
    const struct explanation *explanations;

    int (*check)(struct cluster *cluster, const struct field *root);
    /* With the defaults filled in. */
    struct machine_kind (*kind_of)(const struct machine_group *group);
    struct strlist (*credential_files)(void);
    int (*open)(struct cloud *cloud, struct error *err);
    void (*close)(struct cloud *cloud);
    /* One look, without waiting. `estate` starts as {0}. */
    int (*survey)(struct cloud *cloud, struct estate *estate, struct error *err);
    /* Until nothing is changing. It need not survey afterwards, and neither need the last two. */
    int (*settle)(struct cloud *cloud, struct error *err);
    /* Asks anew, and leaves the fingerprints as they are if none is published. May be NULL. */
    int (*read_host_keys)(struct cloud *cloud, struct machine *machine, struct error *err);
    int (*vet)(struct cloud *cloud, struct order order, struct error *err);
    json_t *(*preview)(struct cloud *cloud, struct order order);
    int (*carry_out)(struct cloud *cloud, struct order order, struct error *err);
    int (*destroy)(struct cloud *cloud, struct error *err);
};

extern const struct provider provider_aliyun, provider_gce;

/* cloud.c */
int cloud_survey(struct cloud *cloud, struct error *err);
void cloud_report(const struct cloud *cloud, const char *machine, const char *format, ...)
    PRINTF(3);
/* The tags that mark a thing as this cluster's, as an object. */
json_t *cloud_tags(const struct cloud *cloud);
/* Fills the estate's id and mark from a thing's tags. Refuses one that is not this cluster's. */
int cloud_claim(const struct cloud *cloud, const json_t *tags, const char *what,
                struct estate *estate, struct error *err);
int cloud_refuse_foreign(const char *what, struct error *err);
bool cloud_is_young(const char *created);
/* The TCP ports that `allow_from` may reach. */
struct strlist cloud_open_ports(const struct cluster *cluster);
const char *cloud_key_mark(const struct cloud *cloud);

/* call.c */
struct reply {
    int status;
    json_t *body; /* an object, perhaps empty */
};

struct call {
    struct http_client *client;
    const char *name; /* for messages */
    /* Called for each attempt, since a signature is good only once. */
    int (*prepare)(struct cloud *cloud, const struct call *call, struct http_request *request,
                   struct error *err);
    bool (*may_pass)(struct cloud *cloud, struct reply reply); /* beside 429 and 5xx; may be NULL */
    const void *context;
};

/* Returns 0 for any answer that another try would not change. */
int cloud_call(struct cloud *cloud, const struct call *call, struct reply *reply,
               struct error *err);
/* An ERROR_CLOUD, with the provider's explanation of `cause` as its hint. Returns -1. */
int cloud_fail(const struct cloud *cloud, const char *what, const char *cause, struct error *err);
/* A form or a query, in the order of the object's keys. */
const char *form_encode(const json_t *fields);

/* For loops that poll an operation. The pauses grow. */
struct polling {
    millis deadline, pause;
    const char *awaited;
};
struct polling polling_begin(const struct cloud *cloud, const char *awaited);
int polling_pause(struct polling *polling, struct error *err);
