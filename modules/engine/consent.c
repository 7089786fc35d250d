/* Which effects would touch someone's work, and whether the operator has agreed to them. */
#include "engine/history.h"
#include "engine/internal.h"

static unsigned add_pods(const struct scene *scene, bool all, struct strlist *victims)
{
    unsigned effects = 0;
    for (size_t i = 0; i < scene->node.pod_count; i++) {
        const struct pod *pod = &scene->node.pods[i];
        if (pod_holds_gpus(pod) ? scene->wishes->waits_for_jobs && !pod->stays : !all)
            continue;
        if (pod->is_workload)
            strlist_add(victims, str_format("pod %s/%s%s", pod->namespace, pod->name,
                                            pod->loses_data ? " (would lose data)" : ""));
        if (pod->loses_data)
            effects |= EFFECT_DELETE_DATA;
    }
    if (facts_joined(scene->facts) && !scene->api_answers)
        strlist_add(victims, "pods that cannot be listed while the API is down");
    return effects;
}

unsigned effects_on_workloads(unsigned declared, const struct scene *scene, struct strlist *victims)
{
    *victims = (struct strlist){0};
    unsigned effects = declared & (EFFECT_DELETE_DATA | EFFECT_DELETE_MACHINES);
    /* Destroying the cluster was agreed to with all its pods. A node leaves without harm to others.
     */
    bool spares_cluster = cluster_outlives_run(scene),
         reaches_outside = scene->purpose != TO_SHRINK;

    if (declared & (EFFECT_DISRUPT | EFFECT_EVICT | EFFECT_STOP_GPU_PODS) && spares_cluster)
        effects |= add_pods(scene, declared & (EFFECT_DISRUPT | EFFECT_EVICT), victims);
    if (declared & (EFFECT_DISRUPT | EFFECT_RELOAD_SYSTEMD) && reaches_outside)
        STRLIST_EACH(workload, scene->facts->workloads)
            strlist_add(victims, workload);
    if (declared & EFFECT_RELOAD_SYSTEMD && !(declared & EFFECT_DISRUPT) && spares_cluster) {
        struct strlist pods = facts_found(scene->facts, HOOKED_PODS);
        STRLIST_EACH(pod, pods)
            strlist_add(victims, str_format("pod %s", pod));
    }
    if (declared & EFFECT_STOP_NOTEBOOK)
        strlist_add(victims, "the notebook's kernels");
    if (declared & EFFECT_DISRUPT && spares_cluster && scene->host->is_master &&
        facts_in_cluster(scene->facts))
        strlist_add(victims, cluster_master_count(scene->cluster) > 1 ? "its control plane"
                                                                      : "the control plane");

    /* An idle host cannot be disrupted. */
    return victims->count ? effects | EFFECT_DISRUPT : effects;
}

unsigned plan_effects_on_workloads(const struct plan *plan, const struct scene *scene,
                                   struct strlist *victims)
{
    unsigned effects = effects_on_workloads(plan_effects(plan), scene, victims);
    for (const struct action *action = plan->actions; action < plan->actions + plan->count;
         action++)
        STRLIST_EACH(work, action->harmed)
            strlist_add_once(victims, work);
    return victims->count ? effects | EFFECT_DISRUPT : effects;
}

static unsigned effects_to_agree_to(const struct plan *plan)
{
    return plan_effects(plan) & ~(unsigned)EFFECT_TAKE_TURNS;
}

static const char *causes(const struct plan *plan)
{
    struct strlist summaries = {0};
    for (size_t i = 0; i < plan->count; i++)
        if (plan->actions[i].effects & ~(unsigned)EFFECT_TAKE_TURNS &&
            !strlist_has(summaries, plan->actions[i].summary))
            strlist_add(&summaries, plan->actions[i].summary);
    return summaries.count > 3 ? strlist_summary(summaries, 3) : strlist_join(summaries, " and ");
}

int refuse_effects(unsigned effects, const struct plan *plan, struct strlist victims,
                   struct error *err)
{
    if (!victims.count) {
        error_set(err, ERROR_CONSENT, "needs to %s, which deletes data", causes(plan));
        return fail_hint(err, "save what you need, and agree with `--allow %s`",
                         strlist_join(effect_names(effects), ","));
    }
    error_set(err, ERROR_CONSENT, "needs to %s, which %s %s", causes(plan),
              effects_to_agree_to(plan) == EFFECT_RELOAD_SYSTEMD
                  ? "reloads systemd and so can take the GPUs from"
                  : "would stop",
              strlist_summary(victims, 5));
    return fail_hint(err, "wait until that work is done, or agree with `--allow %s`",
                     strlist_join(effect_names(effects), ","));
}

/* One `--allow` covers every step on the host, so a refusal names them all. */
static struct plan all_predicted(const struct run *run, const struct member *member)
{
    struct plan all = {0};
    EACH_TASK(task, member, run)
        for (size_t i = 0; i < task->predicted.count; i++)
            if (task->predicted.actions[i].effects)
                APPEND(all.actions, all.count) = task->predicted.actions[i];
    return all;
}

unsigned member_effects(const struct member *member, const struct run *run, struct strlist *victims)
{
    struct plan all = all_predicted(run, member);
    struct scene scene = member_scene(run, member);
    return plan_effects_on_workloads(&all, &scene, victims);
}

static struct task *first_with_effects(const struct run *run, const struct member *member)
{
    EACH_TASK(task, member, run)
        if (effects_to_agree_to(&task->predicted))
            return task;
    return NULL;
}

static unsigned unapproved(const struct run *run, const struct member *member,
                           struct strlist *victims)
{
    return member->stopped ? 0 : member_effects(member, run, victims) & ~member->approved;
}

static bool operator_agrees(struct run *run)
{
    struct strbuf question = {0};
    EACH_MEMBER(member, run) {
        struct strlist victims;
        unsigned effects = unapproved(run, member, &victims);
        if (!effects)
            continue;
        strbuf_addf(&question, "%s (%s):\n", member->host->name,
                    strlist_join(effect_names(effects), ", "));
        EACH_TASK(task, member, run)
            if (effects_to_agree_to(&task->predicted))
                strbuf_addf(&question, "  needs to %s\n", causes(&task->predicted));
        STRLIST_EACH(victim, victims)
            strbuf_addf(&question, "  stops %s\n", victim);
    }
    return question.data && run->options.confirm &&
           run->options.confirm(str_printable(question.data), run->options.context);
}

static void refuse(struct run *run, struct member *member, unsigned effects, struct strlist victims)
{
    struct error err = {0};
    struct task *task = first_with_effects(run, member);
    struct plan all = all_predicted(run, member);
    refuse_effects(effects | member->approved, &all, victims, &err);
    const json_t *entry = history_last_change(run, task);
    if (entry)
        error_set_detail(&err, str_format("last changed by %s", history_entry_text(entry)));
    task->outcome = OUTCOME_FAILED;
    task->error = member_fail(run, member, task->step->name, &err);
    member->stopped = run->was_refused = true;
}

void run_obtain_consent(struct run *run)
{
    bool agreed = operator_agrees(run);
    EACH_MEMBER(member, run) {
        struct strlist victims;
        unsigned effects = unapproved(run, member, &victims);
        if (agreed)
            member->approved |= effects;
        else if (effects)
            refuse(run, member, effects, victims);
    }
    /* What the other hosts and the API would get may be one half of the same change. */
    EACH_MEMBER(member, run)
        EACH_TASK(task, member, run)
            if (run->was_refused && task->outcome == OUTCOME_PENDING)
                task->outcome = OUTCOME_SKIPPED;
}
