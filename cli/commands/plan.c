#include "cli/invocation.h"
#include "workflows/workflows.h"

static int print_template(struct invocation *invocation, struct error *err)
{
    if (!invocation->fleet) {
        error_set(err, ERROR_USAGE, "--template needs an inventory with a `cloud`");
        return invocation_end(invocation, NULL, err, 0);
    }
    struct cloud *cloud = &invocation->fleet->cloud;
    json_t *template = cloud_preview(cloud, cloud_order(cloud), err);
    if (!template)
        return invocation_end(invocation, NULL, err, 0);
    if (!invocation->options->json)
        fputs(json_pretty(template), stdout);
    return invocation_end(invocation, json_pack("{s:o}", "template", template), NULL, EXIT_DONE);
}

/* NULL if `up` would refuse. Hosts that are about to go, or to come, are not read. */
static json_t *cloud_plan(struct invocation *invocation, bool **selected, struct error *err)
{
    if (!invocation->fleet || invocation->options->limit)
        return json_array();
    struct cloud *cloud = &invocation->fleet->cloud;
    struct order order = cloud_order(cloud);
    if (cloud->estate.is_changing)
        strlist_add(&invocation->cluster->warnings,
                    "the cloud is still at work on the machines, so this plan may be out of date");
    else if (cloud_vet(cloud, order, err))
        return NULL;
    *selected = NEW_ARRAY(bool, invocation->cluster->host_count);
    for (size_t i = 0; i < invocation->cluster->host_count; i++)
        (*selected)[i] = !strlist_has(order.remove, invocation->cluster->hosts[i].name);
    return cloud_changes(cloud, order);
}

static bool has_hosts_to_read(const struct invocation *invocation, const json_t *cloud_changes)
{
    return !json_array_size(cloud_changes) || !invocation->cluster->hosts[0].ssh.absence;
}

int command_plan(const struct options *options)
{
    struct error err = {0};
    struct invocation invocation;
    if (invocation_load(&invocation, options, &err))
        return invocation_end(&invocation, NULL, &err, 0);
    if (options->template)
        return print_template(&invocation, &err);

    bool *selected = NULL;
    json_t *in_cloud = cloud_plan(&invocation, &selected, &err);
    json_t *fields = json_pack("{s:i, s:[]}", "changes", 0, "hosts");
    if (invocation.fleet && in_cloud)
        json_set(fields, "cloud.changes", in_cloud);
    if (json_array_size(in_cloud) && !options->json)
        puts(machines_text(&invocation.fleet->cloud, in_cloud));
    if (!in_cloud || (has_hosts_to_read(&invocation, in_cloud)
                          ? invocation_observe(&invocation, &workflow_plan, selected, &err)
                          : invocation_start(&invocation, NULL, &err)))
        return invocation_end(&invocation, invocation.fleet ? fields : NULL, &err, 0);
    invocation_end_progress(&invocation);

    const struct run *run = invocation.run;
    if (run) {
        invocation_report_notes(&invocation);
        if (!json_array_size(in_cloud))
            invocation_warn_of_no_gpus(&invocation);
        if (options->json)
            json_set(fields, "hosts", plan_hosts_json(run));
    }
    bool failed = run && invocation_verdict(&invocation, &err) != 0;
    size_t changes = (run ? plan_change_count(run) : 0) + json_array_size(in_cloud);
    json_set(fields, "changes", json_integer((json_int_t)changes));
    json_t *differences = run ? run_differences(run) : json_array();
    json_set(fields, "differences", differences);
    if (!options->json)
        fputs(run ? plan_text(run) : "Then the cluster is built on those machines.\n\n", stdout);
    if (!options->json && changes)
        printf("%s. Nothing was changed: `%s` makes them.\n", str_count(changes, "change"),
               command_line(options, "up"));
    if (!options->json)
        fputs(differences_text(differences), stdout);
    bool differs = changes || json_array_size(differences);
    if (!options->json && !failed && !differs)
        printf("The cluster matches the inventory%s.\n", invocation_skipped_text(&invocation));
    return invocation_end(&invocation, fields, failed ? &err : NULL,
                          options->check && differs ? EXIT_CHANGES : EXIT_DONE);
}
