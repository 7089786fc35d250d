/* The `teams` section. */
#pragma once

#include "base/json.h"

#define KUEUE "kueue"
#define KUEUE_NAMESPACE "kueue-system"
/* It brought ValidatingAdmissionPolicy. */
#define FIRST_WITH_TEAMS "1.30"

struct team_notebook {
    bool is_wanted;
    long gpus;
    const char *image; /* or NULL */
};

struct team {
    const char *name;       /* also of its namespace */
    struct strlist members; /* who get their credentials from gkube */
    struct strlist oidc_users, oidc_groups;
    long gpus, borrow;
    struct team_notebook notebook;
};

struct cluster;
struct field;

int read_teams(const struct field *field, void *draft);
/* Before check_addons(), since it turns on the add-ons that teams need. */
int check_teams(const struct field *root, struct cluster *cluster);
json_t *teams_describe(const struct cluster *cluster);

const struct team *cluster_team(const struct cluster *cluster, const char *name); /* or NULL */
