/* Google Compute Engine. A cluster is its instances and three firewall rules. */
#pragma once

#include "cloud/provider.h"

#define TAG_HOST "gkube-host"
#define TAG_ZONE "gkube-zone"

struct gce {
    struct http_client *api, *accounts;
    const json_t *credentials;
    const char *project, *token_path;
    char token[4096];
    millis token_ends;
    /* From the last listing. */
    json_t *rules;     /* by name */
    json_t *host_keys; /* fingerprints, by instance id; kept between listings */
};

/* credentials.c */
struct strlist gce_credential_files(void);
int gce_find_credentials(struct gce *gce, const char *project, struct error *err);
/* Makes sure that `token` stays valid for a while. */
int gce_log_in(struct cloud *cloud, struct error *err);

/* api.c: a `path` is below the project. */
const char *gce_zonal(const struct cloud *cloud, const char *rest);
/* What is not found sets `*object` to NULL. */
int gce_get(struct cloud *cloud, const char *path, json_t **object, struct error *err);
struct gce_change {
    const char *method, *path;
    const json_t *body;
    const char *machine, *summary; /* to report */
};
/* Begins all of them, then waits for all. Fails with the first failure. */
int gce_apply(struct cloud *cloud, const struct gce_change *changes, size_t count,
              struct error *err);

/* resources.c */
struct machine_kind gce_kind_of(const struct machine_group *group);
const char *gce_name(const struct cluster *cluster, const char *suffix);
json_t *gce_instance(const struct cloud *cloud, const char *machine);
/* The first is created first and deleted last, so that it always holds the cluster's id. */
json_t *gce_rules(const struct cloud *cloud);
/* Rules have no labels, so their description holds them. */
json_t *gce_rule_tags(const json_t *rule);
