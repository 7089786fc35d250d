#include "cli/invocation.h"
#include "cluster/claims.h"
#include "diagnosis/team_use.h"
#include "workflows/workflows.h"

int command_gpus(struct invocation *invocation, struct error *err)
{
    const struct options *options = invocation->options;
    if (invocation_load(invocation, err))
        return -1;
    const char *node = options->operands.count ? str_lower(options->operands.items[0]) : NULL;
    const struct cluster *cluster = invocation->cluster;
    bool *selected = NEW_ARRAY(bool, cluster->host_count);
    for (size_t i = 0; i < cluster->host_count; i++)
        selected[i] = !node || str_equal(cluster->hosts[i].name, node);
    if (invocation_observe(invocation, &workflow_gpus, selected, err))
        return -1;

    for (size_t i = 0; node && i < cluster->host_count; i++)
        if (selected[i])
            node = node_name(&cluster->hosts[i]);
    struct gpu_use use = gpu_use_new();
    struct kube *kube = run_api(invocation->run, err);
    if (!kube || claims_read_all(kube, &use.slices, &use.claims, err) ||
        gpu_use_read(kube, node, &use, err))
        return -1;
    EACH_HOST(run_host, invocation->run) {
        const struct host *host = run_host->host;
        if (host->gpu_count != GPU_COUNT_ANY)
            json_set_member(use.limits, node_name(host), json_integer(host->gpu_count));
        if (run_host->facts)
            gpu_use_locate(&use, node_name(host), run_host->facts);
    }
    invocation->result = gpu_use_report(&use);
    json_t *teams = node ? json_array() : team_use_read(kube, cluster, invocation->result, err);
    if (!teams)
        return -1;
    json_set(invocation->result, "teams", teams);
    invocation_print(invocation, "%s", gpus_text(invocation->result, options->details));
    return invocation_verdict(invocation, err);
}
