#include "cli/invocation.h"
#include "diagnosis/gpu_use.h"
#include "workflows/workflows.h"

static int report_gpus(struct invocation *invocation, const char *node, json_t **report,
                       struct error *err)
{
    const struct cluster *cluster = invocation->cluster;
    bool *selected = NEW_ARRAY(bool, cluster->host_count);
    for (size_t i = 0; i < cluster->host_count; i++)
        selected[i] = !node || str_equal(cluster->hosts[i].name, node);

    struct gpu_use use;
    if (invocation_observe(invocation, &workflow_gpus, selected, err))
        return -1;
    for (size_t i = 0; node && i < cluster->host_count; i++)
        if (selected[i])
            node = node_name(&cluster->hosts[i]);
    struct kube *kube = run_api(invocation->run, err);
    if (!kube || gpu_use_read(kube, node, &use, err))
        return -1;
    EACH_MEMBER(member, invocation->run)
        if (member->facts)
            gpu_use_locate(&use, node_name(member->host), member->facts);
    *report = gpu_use_report(&use);
    return 0;
}

int command_gpus(const struct options *options)
{
    struct error err = {0};
    struct invocation invocation;
    struct options quiet = *options;
    quiet.quiet = !options->verbose;
    const char *node = options->operands.count ? str_lower(options->operands.items[0]) : NULL;
    json_t *report = NULL;
    if (invocation_load(&invocation, &quiet, &err) || report_gpus(&invocation, node, &report, &err))
        return invocation_end(&invocation, NULL, &err, 0);

    if (!options->json)
        fputs(gpus_text(report, options->details), stdout);
    bool failed = invocation_verdict(&invocation, &err) != 0;
    return invocation_end(&invocation, report, failed ? &err : NULL, EXIT_DONE);
}
