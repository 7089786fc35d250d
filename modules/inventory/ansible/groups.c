/* What groups mean to Kubernetes, and the precedence of their variables. */
#include "inventory/ansible/model.h"

static const struct {
    const char *name;
    enum role role;
} known_groups[] = {
    {"kube_control_plane", ROLE_MASTER},
    {"kube-control-plane", ROLE_MASTER},
    {"kube-master", ROLE_MASTER},
    {"kube_master", ROLE_MASTER},
    {"kube_node", ROLE_NODE},
    {"kube-node", ROLE_NODE},
    {"k8s_cluster", ROLE_CLUSTER},
    {"k8s-cluster", ROLE_CLUSTER},
    {"etcd", ROLE_ETCD},
    {"bastion", ROLE_BASTION},
};

unsigned group_name_role(const char *name)
{
    for (size_t i = 0; i < LENGTH(known_groups); i++)
        if (str_equal(name, known_groups[i].name))
            return known_groups[i].role;
    return 0;
}

/* The depth is the longest path up to `all`, which has depth 0. */
static int resolve(struct ansible *ansible, struct group *group, int level)
{
    if (group->depth < 0)
        return refuse(ansible, group->place, "take it out of the children of one of them",
                      "the group %.120s is among its own children, or theirs", group->name);
    if (group->depth || str_equal(group->name, "all"))
        return 0;

    int depth = 1;
    group->depth = -1;
    group->roles = group_name_role(group->name);
    for (size_t i = 0; i < group->parent_count && level <= YAML_DEPTH_LIMIT; i++) {
        if (resolve(ansible, group->parents[i], level + 1))
            return -1;
        depth = MAX(depth, group->parents[i]->depth + 1);
        group->roles |= group->parents[i]->roles;
    }
    group->depth = depth;
    if (MAX(depth, level) <= YAML_DEPTH_LIMIT)
        return 0;
    return refuse(ansible, group->place, "make more of them children of `all`",
                  "groups are nested more than %d levels deep", YAML_DEPTH_LIMIT);
}

int group_resolve(struct ansible *ansible, struct group *group)
{
    return resolve(ansible, group, 1);
}

/* Kubespray puts hosts in the groups' current names at startup, so those group_vars apply. */
static void join(struct ansible *ansible, struct ansible_host *host, const char *name)
{
    struct group *group = group_named(ansible, name, &ansible->top);
    group_resolve(ansible, group);
    APPEND(host->groups, host->group_count) = group;
}

void host_resolve(struct ansible *ansible, struct ansible_host *host)
{
    for (size_t i = 0; i < host->group_count; i++)
        host->roles |= host->groups[i]->roles;
    if (host->roles & ROLE_MASTER)
        join(ansible, host, "kube_control_plane");
    if (host->roles & ROLE_NODE)
        join(ansible, host, "kube_node");
    if (host->roles & IN_CLUSTER)
        join(ansible, host, "k8s_cluster");
}

int groups_resolve(struct ansible *ansible)
{
    const struct group *all = ansible->groups.items[0];
    if (all->parent_count)
        return refuse(ansible, all->parents[0]->place, "take it out of the children",
                      "`all` cannot be a child of %.120s", all->parents[0]->name);
    for (size_t i = 0; i < ansible->groups.count; i++)
        if (group_resolve(ansible, ansible->groups.items[i]))
            return -1;
    for (size_t i = 0; i < ansible->hosts.count; i++)
        host_resolve(ansible, ansible->hosts.items[i]);
    return 0;
}

static int weakest_first(const void *left, const void *right)
{
    const struct group *a = *(struct group *const *)left, *b = *(struct group *const *)right;
    if (a->depth != b->depth)
        return a->depth - b->depth;
    if (a->priority != b->priority)
        return a->priority < b->priority ? -1 : 1;
    return strcmp(a->name, b->name);
}

struct visited {
    struct group **groups;
    size_t count;
};

static void visit(struct ansible *ansible, struct group *group, struct visited *visited)
{
    ansible->memberships++;
    if (group->visit == ansible->visits)
        return;
    group->visit = ansible->visits;
    APPEND(visited->groups, visited->count) = group;
    for (size_t i = 0; i < group->parent_count; i++)
        visit(ansible, group->parents[i], visited);
}

struct group **groups_of(struct ansible *ansible, const struct ansible_host *host, size_t *count)
{
    struct group *all = ansible->groups.items[0], *ungrouped = ansible->groups.items[1];
    struct visited visited = {0};
    all->visit = ungrouped->visit = ++ansible->visits;
    for (size_t i = 0; i < host->group_count; i++)
        visit(ansible, host->groups[i], &visited);
    if (!visited.count)
        APPEND(visited.groups, visited.count) = ungrouped;

    *count = 0;
    if (ansible->memberships > MOST_MEMBERSHIPS) {
        ansible_error(ansible, host->place, "use fewer groups",
                      "hosts belong to groups more than %d times in all", MOST_MEMBERSHIPS);
        return NULL;
    }
    qsort(visited.groups, visited.count, sizeof(struct group *), weakest_first);
    *count = visited.count;
    return visited.groups;
}
