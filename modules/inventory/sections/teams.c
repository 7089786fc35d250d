#include "inventory/teams.h"

#include "base/version.h"
#include "inventory/draft.h"
#include "inventory/names.h"
#include "inventory/url.h"

#define RESERVED_NAMES \
    "default gpu-operator calico-system tigera-operator metallb-system " KUEUE_NAMESPACE

enum {
    LEFT_OUT = -1,
    MOST_GPUS = 100000,
    MOST_TEAMS = 1000,
    MOST_MEMBERS = 1000,
    /* A certificate's common name has 64 bytes, and also holds a prefix and an id. */
    LONGEST_MEMBER = 48,
};

static int add_member(const struct field *field, struct strlist *members, const char *name)
{
    strlist_add_once(members, name);
    return members->count <= MOST_MEMBERS
               ? 0
               : reject(field, "name a group of an OIDC provider instead",
                        "a team cannot list more than %d members", MOST_MEMBERS);
}

static int read_oidc_name(const struct field *field, void *names)
{
    return field_is_one_line(field)
               ? add_member(field, names, field_text(field))
               : reject_value(field, "one name", "write it as it is in the provider's tokens");
}

static int read_member(const struct field *field, void *team)
{
    static const struct key keys[] = {
        {"oidc_user", read_oidc_name, KEY_LIST, INTO(team, oidc_users)},
        {"oidc_group", read_oidc_name, KEY_LIST, INTO(team, oidc_groups)},
        {0},
    };
    if (field->value->kind == YAML_MAP)
        return field_map(field, keys, team);
    const char *name = str_lower(field_text(field));
    if (!made_of(name, LOWER_CASE DIGITS "._-+@") || !strchr(LOWER_CASE DIGITS, *name) ||
        strlen(name) > LONGEST_MEMBER)
        return reject_value(field, "a list of names",
                            "write [alice, bob]; a name has at most 48 letters, digits, '.', '_', "
                            "'-', '+' and '@', and starts with a letter or digit");
    return add_member(field, &((struct team *)team)->members, name);
}

static int read_notebook(const struct field *field, void *target)
{
    static const struct key keys[] = {
        {"gpus", .type = KEY_NUMBER, INTO(team_notebook, gpus), .max = MOST_GPUS},
        {"image", .read = field_image, INTO(team_notebook, image)},
        {0},
    };
    struct team_notebook *notebook = target;
    notebook->is_wanted = field->value->kind == YAML_MAP;
    return notebook->is_wanted ? field_map(field, keys, notebook)
                               : field_boolean(field, &notebook->is_wanted);
}

static int check_name(const struct field *field, const struct cluster *cluster, const char *name)
{
    if (!is_dns_label(name))
        return reject_key(field,
                          "it also names a namespace: use at most 63 letters, digits and '-', with "
                          "a letter or digit at each end",
                          "\"%.120s\" cannot be a team's name", field->key->text);
    if (str_starts(name, "kube-") || str_starts(name, "gkube-") ||
        strlist_has(str_words(RESERVED_NAMES), name))
        return reject_key(field, "give the team another name",
                          "the namespace %s is reserved for the cluster", name);
    if (cluster_team(cluster, name))
        return reject_key(field, "merge the two, or rename one", "the team %s is listed twice",
                          name);
    return cluster->team_count < MOST_TEAMS
               ? 0
               : reject_key(field, "merge some", "there cannot be more than %d teams", MOST_TEAMS);
}

static int read_team(const struct field *field, void *target)
{
    static const struct key keys[] = {
        {"members", read_member, .type = KEY_LIST},
        {"gpus", .type = KEY_NUMBER, INTO(team, gpus), .max = MOST_GPUS},
        {"borrow", .type = KEY_NUMBER, INTO(team, borrow), .max = MOST_GPUS},
        {"notebook", read_notebook, INTO(team, notebook)},
        {0},
    };
    struct cluster *cluster = target;
    struct team team = {str_lower(str_trim(field->key->text)), .gpus = LEFT_OUT, .borrow = LEFT_OUT,
                        .notebook.gpus = LEFT_OUT};
    if (check_name(field, cluster, team.name) ||
        (!yaml_tree_is_empty(field->value) && field_map(field, keys, &team)))
        return -1;
    if (team.gpus == LEFT_OUT)
        return reject_key(field, "write {members: [alice, bob], gpus: 4}; 0 gives it no GPUs",
                          "teams.%s needs `gpus`, its share", team.name);
    /* A map without keys is skipped as empty. */
    struct field notebook = field_at(field, "notebook");
    team.notebook.is_wanted |= notebook.value != field->value && notebook.value->kind == YAML_MAP;
    if (team.notebook.gpus == LEFT_OUT)
        team.notebook.gpus = MIN(team.gpus, 1);
    if (team.notebook.gpus > team.gpus + MAX(team.borrow, 0))
        return reject(&notebook, "lower its `gpus`, or raise the team's",
                      "the notebook of %s asks for more GPUs than the team can have", team.name);
    APPEND(cluster->teams, cluster->team_count) = team;
    return 0;
}

int read_teams(const struct field *field, void *draft)
{
    return field_entries(field, read_team, ((struct draft *)draft)->cluster);
}

static int check_members(const struct field *field, struct cluster *cluster,
                         const struct team *team)
{
    bool has_oidc = cluster->kubernetes.api_server.oidc.issuer;
    if (!has_oidc && team->oidc_users.count + team->oidc_groups.count)
        return reject(field, "name the provider under `kubernetes.api_server.oidc`",
                      "the team %s has members from OIDC, which the cluster does not use",
                      team->name);
    STRLIST_EACH(name, team->members)
        if (has_oidc && strchr(name, '@'))
            strlist_add_once(&cluster->warnings,
                             str_format("%s needs a kubeconfig from gkube; a user of the OIDC "
                                        "provider is written {oidc_user: %s}",
                                        name, name));
    return 0;
}

int check_teams(const struct field *root, struct cluster *cluster)
{
    const char *version = cluster->kubernetes.version;
    struct field teams = field_at(root, "teams");
    if (cluster->team_count && version && !version_at_least(version, FIRST_WITH_TEAMS))
        return reject_key(&teams, "upgrade the cluster first",
                          "teams need Kubernetes " FIRST_WITH_TEAMS " or later, not %s", version);
    for (struct team *team = cluster->teams; team < cluster->teams + cluster->team_count; team++) {
        struct field field = field_at(&teams, team->name);
        if (check_members(&field, cluster, team) ||
            (team->notebook.is_wanted && team->notebook.gpus &&
             check_limits_are_served(&field, cluster)))
            return -1;
        if (team->borrow != LEFT_OUT)
            addon_imply(root, cluster, KUEUE);
        if (team->borrow > 0 && !cluster_addon(cluster, KUEUE))
            return reject(&field, "remove `borrow`, or `" KUEUE ": false` under `addons`",
                          "the team %s cannot borrow without Kueue", team->name);
        team->borrow = MAX(team->borrow, 0);
        if (team->notebook.is_wanted && !cluster_addon(cluster, "nfs"))
            addon_imply(root, cluster, "local_storage");
    }
    return 0;
}

json_t *teams_describe(const struct cluster *cluster)
{
    json_t *teams = json_object();
    for (const struct team *team = cluster->teams; team < cluster->teams + cluster->team_count;
         team++) {
        json_t *notebook = json_pack("{s:I, s:s?}", "gpus", (json_int_t)team->notebook.gpus,
                                     "image", team->notebook.image);
        json_set_member(teams, team->name,
                        json_pack("{s:o, s:o, s:o, s:I, s:I, s:o?}", "members",
                                  json_from_strlist(team->members), "oidc_users",
                                  json_from_strlist(team->oidc_users), "oidc_groups",
                                  json_from_strlist(team->oidc_groups), "gpus",
                                  (json_int_t)team->gpus, "borrow", (json_int_t)team->borrow,
                                  "notebook", team->notebook.is_wanted ? notebook : NULL));
    }
    return teams;
}

const struct team *cluster_team(const struct cluster *cluster, const char *name)
{
    for (size_t i = 0; i < cluster->team_count; i++)
        if (str_equal(cluster->teams[i].name, name))
            return &cluster->teams[i];
    return NULL;
}
