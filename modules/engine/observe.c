/* Reads the hosts, all at once, and the API. The master's thread goes on to the API by itself. */
#include "base/parallel.h"
#include "base/version.h"
#include "engine/access.h"
#include "engine/adoption.h"
#include "engine/bundle.h"
#include "engine/chain.h"
#include "engine/inputs.h"
#include "engine/internal.h"
#include "engine/peers.h"
#include "format/hostlist.h"
#include "host/mounts.h"

/* A node that the inventory no longer has is looked for where the API last saw it. */
static int find_address(struct member *member, struct error *err)
{
    if (member->host->address)
        return 0;
    struct host *host = NEW(struct host);
    *host = *member->host;
    host->address = node_address(member->node.node);
    if (!host->address)
        return fail(err, ERROR_UNREACHABLE, "neither the inventory nor the API has its address");
    member->login = host;
    return 0;
}

static bool skips(const struct run *run, const char *check)
{
    return strlist_has(run->options.wishes.skipped_checks, check);
}

static int find_platform(const struct run *run, struct member *member, struct error *err)
{
    struct facts assumed = *member->facts;
    if (skips(run, CHECK_PLATFORM))
        assumed.os_version = platform_nearest_version(member->facts);
    return platform_find(&assumed, &member->platform, err);
}

static int observe_member(struct run *run, struct member *member, struct error *err)
{
    run_emit(run, (struct event){EVENT_ACTION, member->host, "connect",
                                 .message = "read the host's state"});
    if (deadline_check(run->options.deadline, "its turn", err) || find_address(member, err))
        return -1;
    member->facts = member_read_facts(run, member, err);
    if (!member->facts || find_platform(run, member, err)) {
        error_set_check(err, member->facts ? CHECK_PLATFORM : CHECK_ACCESS);
        return -1;
    }
    /* Without its disk, what the host says of the cluster is not the truth. */
    if (check_missing_disks(member->facts, err)) {
        member->facts = NULL;
        return -1;
    }
    member->address =
        target_host_address(member->host, member->facts, member_peer_address(run, member), err);
    if (!member->address) {
        error_set_check(err, "interface");
        return -1;
    }
    if (member == run->master && !has_several_masters(run))
        run_observe_api(run);
    return 0;
}

struct survey {
    struct run *run;
    int (*visit)(struct run *run, struct member *member, struct error *err);
    struct member **members;
    size_t count;
};

static void visit_one(size_t index, void *context)
{
    struct survey *survey = context;
    struct error err = {0};
    if (survey->visit(survey->run, survey->members[index], &err))
        member_complain(survey->members[index], &err);
}

static void visit_all(struct survey *survey)
{
    struct arena *arena = arena_new(), *callers = arena_use(arena);
    parallel_for(survey->count, survey->run->options.parallel, visit_one, survey);
    arena_use(callers);
    run_keep_arena(survey->run, arena);
}

enum reach {
    THE_MASTERS,
    THE_SELECTED,
    EVERYONE
};

/* Reads the masters and other hosts, unless they have been tried. */
static void survey(struct run *run, enum reach reach)
{
    struct survey survey = {run, observe_member, .count = 0};
    EACH_MEMBER(member, run) {
        enum reach needed = member->host->is_master ? THE_MASTERS
                            : member->selected      ? THE_SELECTED
                                                    : EVERYONE;
        if (reach >= needed && !member->facts && !member->stopped)
            APPEND(survey.members, survey.count) = member;
    }

    visit_all(&survey);
}

static int load_inputs(struct run *run, struct error *err)
{
    const struct inputs *inputs = run->options.inputs;
    if (!inputs)
        inputs = inputs_load(run->cluster, run->workflow->purpose, run->options.wishes.bundle,
                             run->options.deadline, err);
    if (!inputs)
        return -1;
    run->target.inputs = *inputs;
    return 0;
}

static bool needs_the_master(const struct run *run)
{
    return !has_purpose(run, TO_REPORT) && !has_purpose(run, TO_DESTROY);
}

/* gkube repairs no control plane but its own, and others of this one's masters may be at work. */
static int require_adopted_cluster(const struct run *run, struct error *err)
{
    const struct member *master = run->master;
    if (has_purpose(run, TO_REPORT))
        return 0;
    if (!run->objects) {
        error_set(err, ERROR_API,
                  "nothing was changed: gkube did not build this cluster, and cannot reach its API "
                  "server on %s",
                  master->host->name);
        return fail_hint(err, "repair it, or list a master that works first; if the cluster is "
                              "finished with, run `kubeadm reset` and remove " STATE_FOLDER
                              " on each host");
    }
    bool is_known = json_object_get(run->objects, CLUSTER_RECORD);
    if (is_known || has_purpose(run, TO_DESTROY) ||
        (has_purpose(run, TO_BUILD) && master->selected))
        return 0;
    error_set(err, ERROR_CHECK, "gkube has not adopted the cluster on %s yet", master->host->name);
    return fail_hint(err,
                     "run `gkube up` with that master included; `gkube plan` shows what it adds");
}

static int require_a_cluster(const struct run *run, struct error *err)
{
    const struct member *master = run->master;
    bool builds = has_purpose(run, TO_BUILD);
    if (identity_is_adopted(run))
        return require_adopted_cluster(run, err);
    if (!needs_the_master(run) || (builds && master->selected))
        return 0;
    if (!facts_has_path(master->facts, JOINED_MARK)) {
        error_set(err, ERROR_CHECK, "there is no cluster on %s yet", master->host->name);
        return fail_hint(err, "run `gkube up`%s",
                         builds ? " with the master included, and not in maintenance" : "");
    }
    if (run->objects || !run->workflow->step_count || has_purpose(run, TO_REPAIR))
        return 0;
    return fail_for_silent_api(run, err);
}

static void warn(struct run *run, const struct host *host, const char *message)
{
    run_emit(run, (struct event){EVENT_WARNING, host, .message = message});
}

static bool is_not_ready(const json_t *node, const void *unused)
{
    (void)unused;
    return !node_is_ready(node);
}

/* A kubelet that still reports would go on running. Kubernetes takes most of a minute to miss one.
 */
static bool is_dead(struct run *run, struct member *member)
{
    if (node_is_ready(member->node.node) && member->complaint->code == ERROR_UNREACHABLE) {
        struct error ignored = {0};
        run_emit(run, (struct event){EVENT_ACTION, member->host, "connect",
                                     .message =
                                         "no answer: wait to see whether its kubelet is gone too"});
        struct kube_wait wait = {node_path(node_name(member->host)), "the node", is_not_ready, NULL,
                                 run_deadline(run, SECONDS(75))};
        json_t *node;
        if (kube_wait(run->kube, &wait, &node, &ignored) == 0)
            member->node.node = node;
    }
    return !node_is_ready(member->node.node);
}

/* Reports a host that could not be read, unless the run can do without it. */
static void judge(struct run *run, struct member *member)
{
    const char *name = member->host->name;
    member->was_removed = node_is_removed(json_object_get(run->objects, CLUSTER_RECORD), name);
    if (member->was_removed && member->selected &&
        !strlist_has(run->options.wishes.readmitted, name) &&
        (has_purpose(run, TO_BUILD) || has_purpose(run, TO_OPERATE) ||
         has_purpose(run, TO_REPAIR))) {
        member->selected = false;
        member->skipped = SKIPPED_AS_REMOVED;
        warn(run, member->host,
             str_format("skipped, because it was removed from the cluster; take it out of the "
                        "inventory, or bring it back with `gkube %s %s`",
                        member->host->is_master ? "up --readmit" : "add-node", name));
    }

    const struct error *complaint = member->complaint;
    if (!complaint)
        return;
    if (!member->selected && member != run->master) {
        if (member->host->is_master && !member->host->maintenance)
            warn(run, member->host, str_format("this master is left out: %s", complaint->message));
        return;
    }
    if (str_equal(complaint->check, CHECK_ACCESS) && skips(run, CHECK_ACCESS) &&
        member != run->master) {
        warn(run, member->host, str_format("skipped: %s", complaint->message));
        member->selected = false;
        member->skipped = SKIPPED_AS_UNREACHABLE;
        return;
    }
    if (has_purpose(run, TO_SHRINK) && complaint->code != ERROR_INTERRUPTED &&
        (member->node.node || !identity_former_name(run, member)) && is_dead(run, member)) {
        warn(run, member->host, str_format("the host itself is not reset: %s", complaint->message));
        member->facts = NEW(struct facts);
        member->is_gone = true;
        member->stopped = false;
        return;
    }
    member_fail(run, member, complaint->code == ERROR_IDENTITY ? "identity" : "connect", complaint);
}

static void report_strays(struct run *run)
{
    struct strlist names = {0};
    JSON_EACH(node, run->strays) {
        const char *name = json_text(node, "metadata.name");
        const struct member *renamed = run_renamed_host(run, node);
        if (renamed)
            warn(run, renamed->host,
                 str_format("this machine is the cluster's node %s, and a node cannot be renamed: "
                            "restore that name in the inventory",
                            name));
        else
            strlist_add(&names, name);
    }
    if (names.count && !has_purpose(run, TO_REPORT))
        warn(run, NULL,
             str_format("in the cluster but not in the inventory, and left alone: %s; `gkube "
                        "remove-node` takes a node out",
                        hostlist_fold(names)));
}

static void report_maintenance(struct run *run)
{
    struct strlist names = {0};
    EACH_MEMBER(member, run)
        if (str_equal(member->skipped, SKIPPED_IN_MAINTENANCE))
            strlist_add(&names, member->host->name);
    if (names.count && run->workflow->step_count)
        warn(run, NULL, str_format("skipped, being in maintenance: %s", hostlist_fold(names)));
}

/* A report is of what runs, whatever the inventory would like to run. */
static int resolve_target(struct run *run, struct error *err)
{
    struct cluster wanted = *run->cluster;
    if (!has_purpose(run, TO_BUILD) && !has_purpose(run, TO_GROW)) {
        wanted.kubernetes = (struct kubernetes_settings){0};
        wanted.runtime = NULL;
    }
    const struct facts *master = run->master->facts ? run->master->facts : NEW(struct facts);
    json_t *record = host_record(master, err);
    const struct pack *backup = run->options.wishes.backup;
    if (backup && !running_version(master)) {
        record = json_deep_copy(json_at(backup->manifest, "record"));
        if (host_record_migrate(record, backup->path, err))
            return -1;
        json_put(record, "kubernetes_version", json_text(backup->manifest, "kubernetes_version"));
        json_object_del(record, "master_address");
    }
    if (identity_is_adopted(run) &&
        adoption_describe(master, run->master->node.node, run->objects, record, &run->target, err))
        return -1;
    const struct pack *bundle = run->options.wishes.bundle;
    bool is_new = !running_version(master) && !backup;
    if (bundle && is_new)
        wanted.kubernetes.version = bundle_kubernetes(bundle, wanted.kubernetes.version);
    if (run->options.wishes.lists_differences && !is_new && !run->target.adopted &&
        version_compare(wanted.kubernetes.version, running_version(master)) > 0)
        wanted.kubernetes.version = NULL;
    if (target_resolve(&wanted, master, record, &run->target, err))
        return -1;
    if (bundle)
        bundle_set_defaults(bundle, run->cluster, is_new ? NULL : record, &run->target);
    target_keep_plugin(&run->target, json_object_get(run->objects, PLUGIN_DAEMONSET));
    masters_resolve(run);
    encryption_resolve(run);
    return 0;
}

static int read_everything(struct run *run, struct error *err)
{
    if (run->workflow->takes_lease && !run->options.looks_first && lease_acquire(run, err))
        return -1;
    if (has_several_masters(run)) {
        survey(run, THE_MASTERS);
        if (lease_after_looking(run, err))
            return -1;
        masters_elect(run);
    }
    struct member *master = run->master;
    /* Here the API says which hosts to read, or where they are. */
    if (has_purpose(run, TO_GROW) || has_purpose(run, TO_SHRINK) || master->stopped)
        survey(run, THE_MASTERS);
    bool hopeless = needs_the_master(run) && (master->stopped || (master->facts && !run->objects));
    if (!hopeless)
        survey(run, THE_SELECTED);
    if (lease_after_looking(run, err))
        return -1;

    if (master->stopped && needs_the_master(run)) {
        member_fail(run, master, "connect", master->complaint);
        return fail(err, master->error->code,
                    "nothing was changed: without the master, no host's cluster can be confirmed");
    }
    /* Any host may hold the proof that this cluster has had a control plane before. */
    if (!has_purpose(run, TO_BUILD) || facts_in_cluster(master->facts))
        return 0;
    survey(run, EVERYONE);
    return masters_refuse_blind_start(run, err);
}

static void gather_claims(struct run *run)
{
    json_t *claims = run->target.claims = json_object();
    EACH_MEMBER(member, run) {
        const char *marks[] = {member->facts ? member->facts->machine_id : NULL, member->address};
        for (size_t i = 0; i < LENGTH(marks) && !member->stopped; i++) {
            if (str_empty(marks[i]))
                continue;
            json_append_under(claims, marks[i], json_string(member->host->name));
        }
    }
}

static const char *inquiry_for(const struct run *run, const struct member *member)
{
    struct scene scene = member_scene(run, member);
    EACH_TASK(task, member, run) {
        bool inquires = task->step->inquiry &&
                        (!run->workflow->admits || run->workflow->admits(task->step, &scene));
        const char *script = inquires ? task->step->inquiry(&scene) : NULL;
        if (script)
            return action_script(&(struct action){.script = script, .uses_network = true}, &scene);
    }
    return NULL;
}

/* A host that is lost meanwhile is the news of its first action. */
static int inquire(struct run *run, struct member *member, struct error *err)
{
    run_emit(run, (struct event){EVENT_ACTION, member->host, "connect",
                                 .message = "take a closer look"});
    struct remote_output output;
    if (!member_run(run, member, inquiry_for(run, member), run_deadline(run, MINUTES(5)), &output,
                    err))
        member->answer = str_printable(output.out);
    return 0;
}

static bool has_inquiry(const struct run *run, const struct member *member)
{
    SCRATCH(scratch);
    return member->selected && !member->stopped && !member->is_gone && inquiry_for(run, member);
}

static void make_inquiries(struct run *run)
{
    struct survey survey = {run, inquire, .count = 0};
    EACH_MEMBER(member, run)
        if (has_inquiry(run, member))
            APPEND(survey.members, survey.count) = member;
    visit_all(&survey);
}

int run_observe(struct run *run, struct error *err)
{
    millis began = run->looked_at = clock_now();
    if (load_inputs(run, err) || read_everything(run, err) || node_names_confirm(run, err))
        return -1;
    run->target.master_name = run->master->host->name;
    run->target.master_address = run->master->address;
    run->target.external_address = remote_resolve(run->master->host).hostname;
    if (identity_check_hosts(run, err) || identity_check_api(run, err) ||
        require_a_cluster(run, err) || resolve_target(run, err))
        return -1;

    EACH_MEMBER(member, run)
        judge(run, member);
    report_strays(run);
    report_maintenance(run);
    gather_claims(run);
    if (peers_resolve(run, err))
        return -1;
    make_inquiries(run);
    chain_add(run, "connect", began);
    return 0;
}
