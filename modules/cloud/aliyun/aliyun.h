/* Alibaba Cloud. A cluster is one stack of its Resource Orchestration Service, ROS. */
#pragma once

#include "cloud/provider.h"

#define INSTANCE_TYPE "ALIYUN::ECS::Instance"

struct access_key {
    const char *id, *secret, *token;
};

struct aliyun {
    struct http_client *client;
    struct access_key key;
    /* From the last listing. All NULL without a stack. */
    const char *stack_id, *status;
    json_t *template;
    json_t *existing; /* the template's resources that exist */
};

/* credentials.c */
struct strlist aliyun_credential_files(void);
int aliyun_find_key(const char *profile, struct access_key *key, struct error *err);

/* api.c */
struct acs_request {
    const char *host, *action, *version, *date, *nonce;
    const json_t *query;
    const char *content_type, *body; /* or NULL */
};
/* Signature V3. Returns the headers, as "name: value", without host and content-type. */
struct strlist aliyun_sign(const struct acs_request *request, struct access_key key);
/* `*code` becomes the API's error code, or NULL. `template` and `code` may be NULL. */
json_t *ros_call(struct cloud *cloud, const char *action, json_t *parameters,
                 const json_t *template, const char **code, struct error *err);
const char *aliyun_region(const struct cloud_settings *settings);

/* template.c */
struct machine_kind aliyun_kind_of(const struct machine_group *group);
/* The stack after an order is applied. With `keeps_all`, nothing that exists is touched. */
json_t *ros_template(const struct cloud *cloud, struct order order, bool keeps_all);
bool ros_network_differs(const struct cloud *cloud);
/* The stack without a listener that must change, which ROS cannot do in place; or NULL. */
json_t *ros_template_without_listener(const struct cloud *cloud);
/* The machine that a resource creates, or NULL. */
const char *ros_machine_of(const char *resource);
