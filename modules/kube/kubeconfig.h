/* The operator's kubeconfig. */
#pragma once

#include "base/crypto.h"
#include "base/json.h"

/* An admin.conf with its cluster, user and context named `name`, pointing at `server`. */
json_t *kubeconfig_for_operator(const char *admin_conf, const char *name, const char *server,
                                struct error *err);
/* The server that a kubeconfig's first cluster names, or NULL. */
const char *kubeconfig_server(const char *text);
/* Removes the file at `path` if all that it holds is of the cluster of that admin.conf. */
void kubeconfig_remove(const char *path, const char *admin_conf);

/*
 * Puts the entries of `config` into the file at `path`, with mode 0600, all or nothing. Other
 * entries and the current context stay. Where something would be lost (comments, or another
 * cluster's entry of the same name), the old file is kept beside it and `*backup` names it. A
 * file that is no kubeconfig is refused, and one that is up to date is not written.
 */
int kubeconfig_save(const json_t *config, const char *path, const char **backup, struct error *err);

/* Clusters that have one name are told apart by their CA certificates. */

/* `name` with a suffix that only the cluster of that admin.conf has. */
const char *kubeconfig_unique_name(const char *admin_conf, const char *name);
/* Notes how the cluster's address is reached, which may differ for two with one address. */
void kubeconfig_set_route(json_t *config, const char *route);
bool kubeconfig_has_cluster(const char *path, const char *name);
/*
 * Whether the file gives the name in `configs`, an array with one config for each control-plane
 * node, to another cluster. One with the address and route of such a node is the same cluster,
 * rebuilt.
 */
bool kubeconfig_name_is_taken(const char *path, const json_t *configs);
/* Makes `to` the current context, if that is now of another cluster named `name`. */
int kubeconfig_switch(const char *path, const char *name, const char *to, struct error *err);

/* Replaces the credentials in a config for the operator, and sets its context's namespace. */
void kubeconfig_set_user(json_t *config, struct key_pair pair, const char *namespace);
/* Whether the file has the credentials of anyone but `name`. */
bool kubeconfig_has_other_users(const char *path, const char *name);
