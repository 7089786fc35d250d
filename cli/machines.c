/* What commands show and ask about a cloud's machines. */
#include "cli/invocation.h"
#include "cluster/inputs.h"
#include "observe/observe.h"
#include "workflows/workflows.h"

const char *machines_text(const struct cloud *cloud, const json_t *changes)
{
    struct strbuf text = {0};
    strbuf_addf(&text, "In %s:\n", cloud_place(cloud));
    JSON_EACH(change, changes)
        strbuf_addf(&text, "  %s\n", json_text(change, "summary"));
    return text.data;
}

json_t *machines_json(const struct fleet *fleet)
{
    const struct cloud *cloud = &fleet->cloud;
    json_t *machines = json_array();
    struct strlist names = cloud_machine_names(cloud), created = {0};
    STRLIST_EACH(name, names) {
        const struct machine *machine = cloud_machine(cloud, name);
        json_push(machines,
                  json_pack("{s:s, s:s?, s:s?}", "name", name, "public_address",
                            machine->public_address, "private_address", machine->private_address));
        if (strlist_has(fleet->created, name))
            strlist_add(&created, name);
    }
    return json_pack("{s:s, s:s, s:o, s:o, s:o}", "provider", cloud->cluster->cloud->provider,
                     "zone", cloud->cluster->cloud->zone, "machines", machines, "created",
                     json_from_strlist(created), "deleted", json_from_strlist(fleet->deleted));
}

bool *machines_kept(const struct cluster *cluster, struct order order)
{
    bool *kept = NEW_ARRAY(bool, cluster->host_count);
    for (size_t i = 0; i < cluster->host_count; i++)
        kept[i] = !strlist_has(order.remove, cluster->hosts[i].name);
    return kept;
}

int machines_start(struct invocation *invocation, struct error *err)
{
    struct fleet *fleet = invocation->fleet;
    invocation->cluster = cloud_cluster(&fleet->cloud, cloud_order(&fleet->cloud).create);
    if (invocation_start(invocation, NULL, err))
        return -1;
    fleet_attach(fleet, invocation_run_options(invocation, NULL), invocation->cluster);
    return 0;
}

static int obtain_consent(struct invocation *invocation, struct order order, struct error *err)
{
    const struct options *options = invocation->options;
    const struct cloud *cloud = &invocation->fleet->cloud;
    json_t *changes = cloud_changes(cloud, order);
    if (!json_array_size(changes))
        return 0;
    struct strlist flags = {0};
    if ((order.create.count || cloud_needs_balancer(cloud)) && !options->yes)
        strlist_add(&flags, "--yes");
    if (order.remove.count && !(options->allowed & EFFECT_DELETE_MACHINES))
        strlist_add(&flags, "--allow delete-machines");

    const char *listing = machines_text(cloud, changes), *answer = NULL;
    if (flags.count)
        answer = invocation_ask(invocation,
                                str_format("%sMachines are billed until they are deleted, and "
                                           "their disks are deleted with them. Continue? [y/N] ",
                                           listing));
    if (!answer)
        invocation_report(
            &(struct event){flags.count ? EVENT_WARNING : EVENT_NOTE, .message = str_trim(listing)},
            invocation);
    if (!flags.count || is_yes(answer))
        return 0;
    error_set(err, ERROR_CONSENT, "nothing was changed: %s machines was not agreed to",
              order.remove.count ? "changing the" : "paying for new");
    return fail_hint(err, "agree with `%s`%s", strlist_join(flags, " "),
                     order.remove.count ? ", or raise `count` to keep them" : "");
}

static void report_refusal(const struct event *event, void *invocation)
{
    if (event->type == EVENT_ERROR && event->error->code == ERROR_CONSENT)
        invocation_report(&(struct event){EVENT_ERROR, .error = event->error}, invocation);
}

/* Before the cloud changes. Whatever else is wrong with the hosts, the run itself reports. */
static int obtain_consent_for_hosts(struct invocation *invocation, struct order order,
                                    struct error *err)
{
    const struct cloud *cloud = &invocation->fleet->cloud;
    if (!json_array_size(cloud_changes(cloud, order)) ||
        !cloud_machine(cloud, cloud->cluster->hosts[0].name))
        return 0;
    const struct cluster *cluster = cloud_cluster(cloud, (struct strlist){0});
    struct run_options options = invocation->fleet->options;
    options.selected = machines_kept(cluster, order);
    options.on_event = report_refusal;

    struct run *run = run_new(cluster, &workflow_plan, &options);
    if (run_observe(run, &(struct error){0}) == 0) {
        run_predict(run);
        run_obtain_consent(run);
    }
    invocation->agreed = consent_given(run);
    bool was_refused = run->was_refused;
    run_free(run);
    if (!was_refused)
        return 0;
    error_set(err, ERROR_CONSENT, "nothing was changed, for lack of consent");
    return fail_hint(err, "agree with `--allow` as the errors above say");
}

static int provide(struct invocation *invocation, enum purpose purpose, struct error *err)
{
    struct fleet *fleet = invocation->fleet;
    struct cloud *cloud = &fleet->cloud;
    /* Finds a missing password or manifest before anything is billed. */
    fleet->options.inputs = invocation->inputs =
        inputs_load(cloud->cluster, purpose, invocation->bundle, cloud->deadline, err);
    if (!invocation->inputs || cloud_wait(cloud, err))
        return -1;
    if (!cloud->resources.machine_count &&
        network_check(cloud->cluster, invocation->inputs, NULL, err))
        return -1;
    struct order order = cloud_order(cloud);
    if (purpose != TO_BUILD)
        order.remove.count = 0;
    if (purpose != TO_BUILD && !cloud_machine(cloud, cloud->cluster->hosts[0].name)) {
        error_set(err, ERROR_CHECK, "there is no cluster in %s yet", cloud_place(cloud));
        return fail_hint(err, "run `gkube up`");
    }
    if (cloud_validate(cloud, order, err) || obtain_consent(invocation, order, err) ||
        (purpose == TO_BUILD && obtain_consent_for_hosts(invocation, order, err)))
        return -1;
    return fleet_provide(fleet, order, err);
}

int machines_provide(struct invocation *invocation, enum purpose purpose, struct error *err)
{
    const struct cloud *cloud = &invocation->fleet->cloud;
    /* With --limit, a run is about some hosts and not about which there are. */
    if (invocation->options->limit)
        return 0;
    if (machines_start(invocation, err) || provide(invocation, purpose, err))
        return -1;
    invocation->cluster = cloud_cluster(cloud, (struct strlist){0});
    return 0;
}
