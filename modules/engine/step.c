#include "engine/step.h"

#include <string.h>

#include "cluster/admission.h"
#include "host/kubelet_facts.h"
#include "host/mounts.h"
#include "host/other_kubernetes.h"
#include "host/site_proxy.h"

bool steps_include(const struct step *const *steps, const struct step *step)
{
    while (steps && *steps && *steps != step)
        steps++;
    return steps && *steps;
}

const struct strlist *step_objects(const struct step *step)
{
    struct strlist *paths = NEW(struct strlist);
    *paths = list_of(step->objects ? step->objects : LIST_OF(CLUSTER_RECORD, PLUGIN_DAEMONSET));
    for (const struct step *const *used = step->uses; used && *used && !step->objects; used++)
        for (const char *const *path = (*used)->objects; path && *path; path++)
            strlist_add_once(paths, *path);
    return paths;
}

int step_read_more(struct kube *kube, const struct step *step, struct step_context *ctx,
                   struct error *err)
{
    if (!step->more_objects)
        return 0;
    struct strlist *declared = (struct strlist *)step_objects(step);
    json_t *objects = json_object();
    STRLIST_EACH(path, *declared)
        if (json_object_get(ctx->objects, path))
            json_set_member(objects, path, json_object_get(ctx->objects, path));
    ctx->objects = objects;
    for (ctx->declared_objects = NULL;;) {
        struct strlist wanted = {0}, unread = {0};
        step->more_objects(ctx, &wanted);
        STRLIST_EACH(path, wanted)
            if (!strlist_has(*declared, path)) {
                strlist_add(declared, path);
                strlist_add(&unread, path);
            }
        if (!unread.count)
            break;
        json_t *found = api_objects_read(kube, unread, err);
        if (!found)
            return -1;
        json_object_update(objects, found);
    }
    ctx->declared_objects = declared;
    return 0;
}

struct step_list {
    const struct step **items;
    size_t count;
};

static void add_step(struct step_list *list, const struct step *step)
{
    APPEND(list->items, list->count) = step;
    for (const struct step *const *used = step->uses; used && *used; used++)
        add_step(list, *used);
}

static void add_workflow(struct step_list *list, const struct workflow *workflow)
{
    for (size_t i = 0; i < workflow->step_count; i++)
        add_step(list, workflow->steps[i]);
    for (const struct workflow *const *stage = workflow->stages; stage && *stage; stage++)
        add_workflow(list, *stage);
}

const struct step *const *workflow_all_steps(const struct workflow *workflow)
{
    struct step_list list = {0};
    add_workflow(&list, workflow);
    APPEND(list.items, list.count) = NULL;
    return list.items;
}

static void add_all_once(struct strlist *list, const char *const *items)
{
    for (; items && *items; items++)
        strlist_add_once(list, *items);
}

struct facts_query *workflow_query(const struct workflow *workflow, const struct cluster *cluster)
{
    struct facts_query query = {.paths = other_kubernetes_paths()};
    if (workflow->purpose == TO_BUILD || workflow->purpose == TO_GROW)
        query.gates = gates_flag(cluster->kubernetes.feature_gates);
    add_all_once(&query.probes, LIST_OF(KUBELET_PROBE, MISSING_DISKS_PROBE, "probes/lease.sh"));
    add_all_once(&query.files, LIST_OF(HOST_RECORD, JOINED_MARK, ADOPTED_MARK, ADMIN_CONF,
                                       CLUSTER_CA, API_SERVER_MANIFEST));
    /* The engine itself checks what a reload of systemd or a start of the kubelet would harm. */
    if (workflow->takes_lease || workflow->purpose == TO_BUILD) {
        add_all_once(&query.probes, LIST_OF(RELOAD_PROBE, MEMORY_PROBE, SITE_PROXY_PROBE));
        add_all_once(&query.files, LIST_OF(KUBELET_CONFIG, ENCRYPTION_CONFIG));
    }
    const char *resolv_conf = json_text(cluster->kubernetes.kubelet, "resolvConf");
    add_all_once(&query.files, LIST_OF(resolv_conf));
    add_all_once(&query.paths, LIST_OF(resolv_conf));
    add_all_once(&query.paths, LIST_OF(KUBEADM_MARK, KUBELET_CONF, CLUSTER_CA_KEY, ETCD_DATA));
    add_all_once(&query.services, LIST_OF("kubelet.service"));
    add_all_once(&query.packages, LIST_OF("dpkg", "containerd.io"));
    for (const struct step *const *each = workflow_all_steps(workflow); *each; each++) {
        const struct step *step = *each;
        add_all_once(&query.files, step->files);
        add_all_once(&query.paths, step->paths);
        add_all_once(&query.services, step->services);
        add_all_once(&query.packages, step->packages);
        add_all_once(&query.sysctls, step->sysctls);
        add_all_once(&query.probes, step->probes);
        /* A late probe runs with the host's proxy. */
        add_all_once(&query.probes, LIST_OF(step->late_probe ? SITE_PROXY_PROBE : NULL));
    }
    for (size_t i = 0; i < cluster->host_count; i++)
        add_all_once(&query.data_dirs, LIST_OF(cluster->hosts[i].data_dir));
    return memcpy(NEW(struct facts_query), &query, sizeof(query));
}
