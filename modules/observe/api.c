/* Reads the API for a run as a whole. */
#include "cluster/adoption.h"
#include "cluster/claims.h"
#include "engine/internal.h"
#include "observe/internal.h"

/* Adding and removing read only the nodes concerned, so they cost the same in any cluster. */
static int read_nodes(struct run *run, struct error *err)
{
    bool only_selected = has_purpose(run, TO_GROW) || has_purpose(run, TO_SHRINK);
    struct strlist names = {0};
    EACH_HOST(run_host, run)
        strlist_add(&names, node_name(run_host->host));
    struct node_facts *nodes = NEW_ARRAY(struct node_facts, names.count);

    run->unlisted_nodes = json_array();
    if (!only_selected &&
        (node_facts_list_nodes(run->kube, names, nodes, run->unlisted_nodes, err) ||
         (!run->workflow->skips_pods && node_facts_list_pods(run->kube, names, nodes, err)) ||
         node_facts_list_claims(run->kube, nodes, names.count, err)))
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        const struct run_host *run_host = &run->hosts[i];
        bool is_adopted = run_host == run->master && facts_adopted(run_host->facts);
        if (only_selected && (run_host->selected || is_adopted) &&
            node_facts_read(run->kube, names.items[i], &nodes[i], err))
            return -1;
        run->hosts[i].node = nodes[i];
    }
    return 0;
}

static bool was_verified(const json_t *node)
{
    return api_annotation(node, DNS_VERIFIED) &&
           !str_equal(node_cordon_reason(node), CORDONED_UNTIL_VERIFIED) &&
           (!node_has_gpus(node) || api_annotation(node, CUDA_VERIFIED));
}

/* With no hosts named, those to add are the ones that the API lacks or that were never verified. */
static int select_new_nodes(struct run *run, struct error *err)
{
    struct strlist names = {0};
    EACH_HOST(run_host, run)
        strlist_add(&names, node_name(run_host->host));
    struct node_facts *nodes = NEW_ARRAY(struct node_facts, names.count);
    if (node_facts_list_nodes(run->kube, names, nodes, json_array(), err))
        return -1;
    for (size_t i = 0; i < names.count; i++)
        run->hosts[i].selected &= !was_verified(nodes[i].node);
    return 0;
}

int run_read_api(struct run *run, struct error *err)
{
    struct strlist paths =
        facts_adopted(run->master->facts)
            ? list_of(LIST_OF(CLUSTER_RECORD, PLUGIN_DAEMONSET, ADOPTION_OBJECTS))
            : list_of(LIST_OF(CLUSTER_RECORD, PLUGIN_DAEMONSET));
    for (size_t i = 0; i < run->workflow->step_count; i++) {
        const struct step *step = run->workflow->steps[i];
        if ((step->has_objects_in && !step->has_objects_in(run->cluster)) ||
            (step->addon && !cluster_addon(run->cluster, step->addon)))
            continue;
        struct strlist own = *step_objects(step);
        STRLIST_EACH(path, own)
            strlist_add_once(&paths, path);
    }
    run->objects = read_nodes(run, err) ? NULL : api_objects_read(run->kube, paths, err);
    run->api_error = run->objects ? NULL : memcpy(NEW(struct error), err, sizeof(*err));
    return run->objects ? 0 : -1;
}

/* An API server that is down is no failure yet: the steps may bring it back. */
void run_observe_api(struct run *run)
{
    struct error err = {0};
    if (!facts_has_path(run->master->facts, ADMIN_CONF))
        return;
    bool chooses =
        has_purpose(run, TO_GROW) && (!run->options.selected || run->options.selects_by_pattern);
    bool is_ready = !run_connect_api(run, run->master->facts, 0, &err);
    if (!is_ready && kube_refused(&err))
        run->api_error = memcpy(NEW(struct error), &err, sizeof(err));
    if (!is_ready || (facts_adopted(run->master->facts) && node_names_recall(run, &err)) ||
        (chooses && select_new_nodes(run, &err)) || run_read_api(run, &err))
        run_emit(run,
                 (struct event){EVENT_WARNING, run->master->host, "connect",
                                .message = str_format("cannot read the API: %s", err.message)});
}

void run_reobserve_nodes(struct run *run)
{
    struct error err = {0};
    if (run->acted && run->kube && !interrupt_requested() && read_nodes(run, &err))
        run_emit(run, (struct event){EVENT_WARNING, .message = str_format(
                                                        "the result shows the Nodes as they were "
                                                        "before the run's changes: %s",
                                                        err.message)});
}
