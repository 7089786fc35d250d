/*
 * Teams: a namespace each, its members' rights, and its share of the GPUs. A share is a
 * ResourceQuota, or with Kueue a ClusterQueue. The cluster's record lists the teams, so that one
 * that has left the inventory is found; it then has no members and no GPUs.
 */
#pragma once

#include "components/component.h"

/* On a team's namespace, and on gkube's objects for it. */
#define TEAM_LABEL "gkube/team"
/* On the namespaces that Kueue manages. */
#define QUEUED_LABEL "gkube/queued"

#define TEAMS_NOTE "teams.names"

#define KUEUE_API "/apis/kueue.x-k8s.io/v1beta2"
#define OF_TEAMS "?labelSelector=" TEAM_LABEL
#define ALL_NAMESPACES "/api/v1/namespaces" METADATA_ONLY
#define TEAM_BINDINGS "/apis/rbac.authorization.k8s.io/v1/rolebindings" OF_TEAMS
#define TEAM_QUOTAS "/api/v1/resourcequotas" OF_TEAMS
#define TEAM_QUEUES KUEUE_API "/clusterqueues" OF_TEAMS
#define GPU_NODES "/api/v1/nodes?labelSelector=nvidia.com/gpu.present" METADATA_ONLY

/* What Kueue counts where some GPUs are shared. */
#define THOUSANDTHS "gkube/milligpu"
enum {
    WHOLE_GPU = 1000
};

extern const struct step step_members_before_restore, step_teams, step_shares, step_kueue,
    step_queues, step_team_notebooks, step_forget_teams;

/* namespaces.c. Those that take a context need CLUSTER_RECORD. */
host_filter has_or_had_teams; /* on the master */
/* The inventory's, and then the former ones. It ends with one that has no name. */
const struct team *all_teams(const struct step_context *ctx);
#define EACH_TEAM(team, ctx) \
    for (const struct team *(team) = all_teams(ctx); (team)->name; (team)++)
bool team_is_former(const struct step_context *ctx, const struct team *team);
/* The item of such a list that has the team's label; or NULL. */
json_t *team_object(const struct step_context *ctx, const char *list, const struct team *team);
/* The objects of templates/manifests/teams/NAME, with ${team}. `values` may be NULL. */
json_t *team_manifest(const char *name, const struct team *team, json_t *values);

/* members.c */
#define MEMBERS_BINDING "gkube-members"
#define MEMBERS_BEFORE_RESTORE STATE_DIR "/members-before-restore.json"
/* By each member's name, the user that the items of TEAM_BINDINGS give them. */
json_t *member_users(const json_t *bindings);
void add_member_objects(const struct step_context *ctx, struct strlist *paths);
void plan_members(struct plan *plan);

/* shares.c */
/* By each GPU resource of the cluster: its `weight` in thousandths of a GPU, and how many of it
 * one GPU has, as `per_gpu`. `nodes` are the items of GPU_NODES. */
json_t *gpu_weights(const struct cluster *cluster, const json_t *nodes);
bool cluster_shares_gpus(const struct cluster *cluster);
void add_weight_objects(const struct step_context *ctx, struct strlist *paths);
json_t *context_weights(const struct step_context *ctx);
json_t *team_quota(const struct step_context *ctx, const struct team *team, bool is_queued);
bool team_is_queued(const struct step_context *ctx, const struct team *team); /* ALL_NAMESPACES */
/* As the API server writes it. */
json_t *quantity_new(long amount);

/* kueue.c */
/* Whether Kueue also chooses the nodes, and so admits only what fits. */
bool kueue_places_pods(const struct cluster *cluster);
const char *queued_resource(const struct cluster *cluster);

/* queues.c */
#define KUEUE_HINT \
    "`kubectl -n " KUEUE_NAMESPACE " logs deployment/kueue-controller-manager` says why"
bool queue_has_jobs(const json_t *queue);
/* Deletes an item of a list, and waits: Kueue lets its objects go only when nothing uses them. */
void plan_queue_deletion(struct plan *plan, const char *list, const json_t *item);
