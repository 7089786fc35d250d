#include "cli/invocation.h"
#include "observe/observe.h"
#include "workflows/workflows.h"

static int print_template(struct invocation *invocation, struct error *err)
{
    if (!invocation->fleet)
        return fail(err, ERROR_USAGE, "--template needs an inventory with a `cloud`");
    struct cloud *cloud = &invocation->fleet->cloud;
    json_t *template = cloud_preview(cloud, cloud_order(cloud), err);
    if (!template)
        return -1;
    json_set(invocation->result, "template", template);
    invocation_print(invocation, "%s", json_pretty(template));
    return 0;
}

/* NULL if `up` would refuse. Hosts that are about to go, or to come, are not read. */
static json_t *cloud_plan(struct invocation *invocation, bool **selected, struct error *err)
{
    if (!invocation->fleet || invocation->options->limit)
        return json_array();
    struct cloud *cloud = &invocation->fleet->cloud;
    struct order order = cloud_order(cloud);
    if (cloud->resources.is_changing)
        strlist_add(&invocation->cluster->warnings,
                    "the cloud is still changing the machines, so this plan may be out of date");
    else if (cloud_validate(cloud, order, err))
        return NULL;
    *selected = machines_kept(invocation->cluster, order);
    return cloud_changes(cloud, order);
}

int report_plan(struct invocation *invocation, size_t cloud_changes, struct error *err)
{
    const struct options *options = invocation->options;
    const struct run *run = invocation->run;
    bool shows_diff = options->diff || options->verbose;
    size_t changes = cloud_changes;
    json_t *differences = json_array();
    invocation_end_progress(invocation);
    if (run) {
        invocation_report_notes(invocation);
        if (!cloud_changes)
            invocation_warn_of_no_gpus(invocation);
        changes += plan_change_count(run);
        differences = run_differences(run);
        if (options->json)
            json_set(invocation->result, "hosts", plan_hosts_json(run));
        else
            printf("%s%s", shows_diff ? plan_diff(run) : "", plan_summary(run));
    } else {
        invocation_print(invocation, "Then the cluster is built on those machines.\n\n");
    }
    json_set(invocation->result, "changes", json_integer((json_int_t)changes));
    json_set(invocation->result, "differences", differences);
    if (changes)
        invocation_print(invocation, "%s. Nothing was changed: `%s` makes them%s.\n",
                         str_count(changes, "change"), command_line(options, "up"),
                         shows_diff || !run ? "" : ", and --diff lists them");
    invocation_print(invocation, "%s", differences_text(differences));

    if (run && invocation_verdict(invocation, err))
        return -1;
    if (!changes && !json_array_size(differences))
        invocation_print(invocation, "The cluster matches the inventory%s.\n",
                         invocation_skipped_text(invocation));
    else if (options->check)
        invocation->status = EXIT_CHANGES;
    return 0;
}

int command_plan(struct invocation *invocation, struct error *err)
{
    if (invocation_load(invocation, err))
        return -1;
    if (invocation->options->template)
        return print_template(invocation, err);

    if (invocation->fleet)
        invocation->result = json_pack("{s:i, s:[]}", "changes", 0, "hosts");
    bool *selected = NULL;
    json_t *in_cloud = cloud_plan(invocation, &selected, err);
    if (!in_cloud)
        return -1;
    if (invocation->fleet)
        json_set(invocation->result, "cloud.changes", in_cloud);
    size_t count = json_array_size(in_cloud);
    if (count)
        invocation_print(invocation, "%s\n", machines_text(&invocation->fleet->cloud, in_cloud));
    bool has_hosts = !count || !invocation->cluster->hosts[0].ssh.absence;
    if (has_hosts ? invocation_observe(invocation, &workflow_plan, selected, err)
                  : invocation_start(invocation, NULL, err))
        return -1;
    return report_plan(invocation, count, err);
}
