/*
 * A task with effects has its host to itself. If the host is in service, the task also takes one
 * of the --max-unavailable slots, drains the node, and afterwards waits for it to come back. The
 * slot of a node that did not come back is never given to another.
 */
#include "engine/internal.h"
#include "engine/placement.h"

#define DRAIN_TIMEOUT MINUTES(15)
#define RETURN_TIMEOUT MINUTES(10)
#define DRAINING_EFFECTS (EFFECT_DISRUPT | EFFECT_STOP_GPU_PODS)

/* With the lock held. Wakes now and then to notice an interruption or the run's deadline. */
static int await_progress(struct run *run, const char *awaited, struct error *err)
{
    clock_wait(&run->progress, &run->lock, SECONDS(1));
    return deadline_check(run->options.deadline, awaited, err);
}

static int take_slot(struct job *job, struct error *err)
{
    struct run *run = job->run;
    if (job->member->holds_slot || node_cordon_reason(job->member->node.node))
        return 0;

    /* Nodes that an earlier run took out of service still count. */
    size_t slots = run->options.max_unavailable;
    EACH_MEMBER(member, run) {
        if (member->host->maintenance || !slots ||
            !str_equal(node_cordon_reason(member->node.node), CORDONED_TO_DRAIN))
            continue;
        if (--slots == 0)
            run->left_broken = member->host;
    }
    bool is_master = job->member->host->is_master;
    while (!run->left_broken && (run->unavailable >= slots || (is_master && run->lacks_a_master)))
        if (await_progress(run, "another node to come back", err))
            return -1;
    if (run->left_broken) {
        error_set(err, ERROR_CONSENT, "not taken out of service, because %s did not come back",
                  run->left_broken->name);
        return fail_hint(err, "mend that node first, or set `maintenance: true` on it");
    }
    run->unavailable++;
    run->lacks_a_master |= is_master;
    job->took_slot = true;
    return 0;
}

int disruption_reserve(struct job *job, struct error *err)
{
    struct run *run = job->run;
    struct member *member = job->member;
    int result = 0;
    pthread_mutex_lock(&run->lock);
    member->want_to_be_alone++;
    member->working--;
    pthread_cond_broadcast(&run->progress);
    while (member->working && !result)
        result = await_progress(run, "the host's other steps", err);
    member->working++;
    job->alone = true;

    bool in_service = facts_joined(member->facts) || member->facts->workloads.count;
    if (!result && in_service && cluster_outlives_run(&job->scene))
        result = take_slot(job, err);
    member->is_being_drained = job->took_slot && plan_effects(&job->plan) & DRAINING_EFFECTS;
    pthread_mutex_unlock(&run->lock);
    return result;
}

/* NULL uncordons. */
static int set_cordon(struct job *job, const char *reason, struct error *err)
{
    job_announce(job,
                 !reason         ? "uncordon the node"
                 : job->cordoned ? "keep the node cordoned"
                                 : "cordon the node",
                 NULL);
    job->cordoned = true;
    if (kube_patch(job->run->kube, node_path(node_name(job->member->host)), cordon_patch(reason),
                   err))
        return -1;
    job->cordoned = reason;
    return 0;
}

static bool leaves_the_cluster(const struct scene *scene)
{
    return scene->purpose == TO_SHRINK ||
           (scene->purpose == TO_DESTROY && !facts_adopted(scene->facts));
}

enum dns_fate {
    DNS_UNDECIDED,
    DNS_MOVES,
    DNS_STAYS
};

/* With nowhere to go it would be down until the node is uncordoned, which may wait for a proof that
 * needs it. */
static int decide_dns_fate(struct job *job, const struct pod *pod, enum dns_fate *fate,
                           struct error *err)
{
    json_t *nodes = job_list_open_nodes(job, err);
    if (!nodes)
        return -1;
    *fate = pod_fits_any(pod->dns_placement, nodes) ? DNS_MOVES : DNS_STAYS;
    if (*fate == DNS_STAYS && leaves_the_cluster(&job->scene))
        run_emit(job->run, (struct event){
                               EVENT_WARNING, job->member->host, job->task->step->name,
                               .message = "no other node can run CoreDNS, so the cluster loses its "
                                          "DNS with this one: uncordon or mend another, or remove "
                                          "its taints"});
    else if (*fate == DNS_STAYS)
        job_note(job, "CoreDNS stays, because no other node can run it");
    return 0;
}

/* Asks every pod to leave, and names those that are still there. */
static int evict_round(struct job *job, bool first, enum dns_fate *dns, struct strbuf *remaining,
                       struct error *err)
{
    struct node_facts node;
    if (node_facts_read(job->run->kube, node_name(job->member->host), &node, err))
        return -1;
    for (size_t i = 0; i < node.pod_count; i++) {
        const struct pod *pod = &node.pods[i];
        if (!pod_holds_gpus(pod) && !(plan_effects(&job->plan) & EFFECT_DISRUPT))
            continue;
        /* Without a kubelet to confirm it, an evicted pod never goes. */
        if (pod->stays || (pod->is_ending && !node_is_ready(node.node)))
            continue;
        if (pod->dns_placement && *dns == DNS_UNDECIDED && decide_dns_fate(job, pod, dns, err))
            return -1;
        if (pod->dns_placement && *dns == DNS_STAYS)
            continue;
        /* It may have arrived after consent was judged. */
        if ((pod->is_workload && !(job->member->approved & EFFECT_DISRUPT)) ||
            (pod->loses_data && !(job->member->approved & EFFECT_DELETE_DATA)))
            return fail(err, ERROR_CONFLICT, "pod %s/%s has just arrived", pod->namespace,
                        pod->name);

        bool refused = kube_evict(job->run->kube, pod->namespace, pod->name, err) != 0;
        if (refused && err->code != ERROR_BUSY)
            return -1;
        if (!refused && pod->is_workload && !pod->is_ending)
            job_report_eviction(job, pod->namespace, pod->name);
        const char *line = str_format("%s/%s: %s", pod->namespace, pod->name,
                                      refused ? err->message : "still stopping");
        strbuf_addf(remaining, "%s\n", line);
        if (refused && first)
            run_emit(job->run,
                     (struct event){EVENT_WARNING, job->member->host, job->task->step->name,
                                    .message = str_format("waiting to evict %s", line)});
    }
    return 0;
}

static int list_jobs(struct job *job, struct strlist *names, struct error *err)
{
    struct node_facts node;
    if (node_facts_read(job->run->kube, node_name(job->member->host), &node, err))
        return -1;
    for (const struct pod *pod = node.pods; pod < node.pods + node.pod_count; pod++)
        if (pod_holds_gpus(pod) && pod->is_workload && !pod->stays)
            strlist_add(names, pod_name(pod));
    return 0;
}

/* For days, if need be: only the run's own deadline ends it. */
static int await_jobs(struct job *job, struct error *err)
{
    for (size_t told = 0;; clock_sleep(SECONDS(3))) {
        SCRATCH(scratch);
        struct strlist names = {0};
        if (lease_check(job->run, err) || list_jobs(job, &names, err))
            return -1;
        if (!names.count)
            return 0;
        const char *awaited = str_format("%s to finish", strlist_summary(names, 3));
        if (names.count != told)
            job_announce(job, str_format("wait for %s", awaited), NULL);
        told = names.count;
        if (deadline_check(job->run->options.deadline, awaited, err))
            return -1;
    }
}

static int drain(struct job *job, struct error *err)
{
    if (job->run->options.wishes.waits_for_jobs && await_jobs(job, err))
        return -1;
    millis deadline = run_deadline(job->run, DRAIN_TIMEOUT);
    enum dns_fate dns = DNS_UNDECIDED;
    for (bool first = true;; first = false) {
        SCRATCH(scratch);
        struct strbuf remaining = {0};
        if (lease_check(job->run, err) || evict_round(job, first, &dns, &remaining, err))
            return -1;
        if (!remaining.data)
            return 0;
        if (first)
            job_announce(job, "drain the node", NULL);
        clock_sleep(SECONDS(1));
        if (deadline_check(deadline, "the node's pods to leave", err)) {
            error_set_detail(err, remaining.data);
            return fail_hint(err,
                             "make room for them elsewhere, or relax their disruption budgets");
        }
    }
}

int disruption_begin(struct job *job, struct error *err)
{
    struct strlist victims;
    unsigned effects = plan_effects_on_workloads(&job->plan, &job->scene, &victims);
    if (effects & ~job->member->approved)
        return refuse_effects(effects, &job->plan, victims, err);
    struct strlist outside = job->scene.facts->workloads;
    if (effects && job->member->only_drains && outside.count)
        return refuse_effects(EFFECT_DISRUPT, &job->plan, outside, err);

    if (plan_effects(&job->plan) & EFFECT_DISRUPT && masters_check_quorum(job, err))
        return -1;

    json_t *node = job->scene.node.node;
    if (!node || !job->scene.api_answers || !cluster_outlives_run(&job->scene) ||
        !(plan_effects(&job->plan) & DRAINING_EFFECTS))
        return 0;
    if (lease_check(job->run, err))
        return -1;
    /* A node that the operator cordoned stays cordoned. */
    bool stays_as_it_is =
        node_is_cordoned(node) && (!node_cordon_reason(node) || job->run->workflow->keeps_cordons);
    if (!job->cordoned && node_is_cordoned(node))
        job->earlier_cordon = node_cordon_reason(node);
    if (!stays_as_it_is && set_cordon(job, CORDONED_TO_DRAIN, err))
        return -1;
    if (drain(job, err))
        return -1;
    job->drained = true;
    return 0;
}

static int await_return(struct job *job, struct error *err)
{
    job_announce(job, "wait for the node to come back", NULL);
    const struct facts *facts = member_read_facts(job->run, job->member, err);
    if (!facts)
        return -1;
    bool has_rebooted = !str_equal(facts->boot_id, job->scene.facts->boot_id);
    if (has_rebooted && facts->driver.installed && !facts->driver.works) {
        error_set(err, ERROR_CHECK,
                  "the driver does not work after the reboot, so the node stays cordoned");
        error_set_detail(err, facts->driver.complaint);
        return fail_hint(err, "`dmesg | grep NVRM` on the host says why");
    }

    json_t *node;
    struct kube_wait wait = {node_path(node_name(job->member->host)), "the node to be Ready again",
                             node_is_ready_since_boot, facts->boot_id,
                             run_deadline(job->run, RETURN_TIMEOUT)};
    return kube_wait(job->run->kube, &wait, &node, err);
}

static bool is_verified_later(const struct job *job)
{
    const struct task *uncordon = member_task(job->run, job->member, STEP_UNCORDON);
    return uncordon && uncordon->applies && has_cards(&job->scene);
}

/* With the lock held. */
static void end_turn(struct run *run, const struct member *member, bool is_broken)
{
    if (is_broken) {
        run->left_broken = member->host;
    } else {
        run->unavailable--;
        run->lacks_a_master &= !member->host->is_master;
    }
    pthread_cond_broadcast(&run->progress);
}

/* Kept while its checks wait for another host, the slot could be the one that host waits for. */
void disruption_review_slot(struct run *run, struct member *member)
{
    if (!member->holds_slot)
        return;
    enum outcome outcome = member_task(run, member, STEP_UNCORDON)->outcome;
    if (outcome == OUTCOME_PENDING && member->running)
        return;
    member->holds_slot = false;
    end_turn(run, member, outcome >= OUTCOME_SKIPPED);
}

int disruption_end(struct job *job, bool succeeded, struct error *err)
{
    struct run *run = job->run;
    struct error later = {0};
    int result = 0;
    if (leaves_the_cluster(&job->scene) && job->drained)
        job->drained = job->cordoned = false;
    /* One that was not Ready before may need the steps that follow this one. */
    if (succeeded && job->drained && node_is_ready(job->scene.node.node))
        result = await_return(job, err);

    bool is_broken = job->acted && (!succeeded || result);
    bool stays_out = is_broken || (job->acted && run->workflow->keeps_cordons);
    bool awaits_checks = job->cordoned && job->acted && !stays_out && is_verified_later(job);
    if (job->cordoned && !stays_out && !awaits_checks &&
        set_cordon(job, job->acted ? NULL : job->earlier_cordon, succeeded ? err : &later))
        result = -1;

    pthread_mutex_lock(&run->lock);
    job->member->want_to_be_alone--;
    job->member->is_being_drained = false;
    job->member->holds_slot |= job->took_slot && awaits_checks;
    if (job->took_slot && !awaits_checks)
        end_turn(run, job->member, is_broken);
    pthread_cond_broadcast(&run->progress);
    pthread_mutex_unlock(&run->lock);
    return result;
}
