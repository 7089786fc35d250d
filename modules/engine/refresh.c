/* Brings a task's scene up to date with what earlier tasks have changed. */
#include "engine/drift.h"
#include "engine/internal.h"

static const struct facts *read_facts(struct run *run, struct member *member, const char *script,
                                      struct error *err)
{
    struct remote_output output;
    if (member_run(run, member, script, run_deadline(run, MINUTES(4)), &output, err))
        return NULL;
    const struct facts *facts = facts_parse(output.out, err);
    if (!facts)
        error_set_detail(err, output.errors);
    return facts;
}

const struct facts *member_read_facts(struct run *run, struct member *member, struct error *err)
{
    return read_facts(run, member, run->facts_script, err);
}

int member_refresh(struct run *run, struct member *member, struct error *err)
{
    if (member->edits == member->edits_observed)
        return 0;
    const struct facts *facts = member_read_facts(run, member, err);
    if (!facts) {
        *err = *member_fail(run, member, "connect", err);
        return -1;
    }
    member->facts = facts;
    member->edits_observed = member->edits;
    return 0;
}

/* With the lock held. A look that is under way, and began late enough, serves this task too. */
static bool must_look(struct run *run, struct member *member, unsigned edits)
{
    while (member->edits_observed < edits && member->looks && member->edits_looked_at >= edits)
        pthread_cond_wait(&run->progress, &run->lock);
    return member->edits_observed < edits;
}

/* What other tasks are changing meanwhile is no reason to look: the step does not need them. */
static int refresh_host(struct job *job, bool afresh, struct error *err)
{
    struct run *run = job->run;
    struct member *member = job->member;
    pthread_mutex_lock(&run->lock);
    bool looks = !member->is_gone && (afresh || must_look(run, member, job->task->edits));
    job->scene = member_scene(run, member);
    unsigned edits = member->edits;
    if (looks) {
        member->looks++;
        member->edits_looked_at = edits;
    }
    pthread_mutex_unlock(&run->lock);
    if (!looks)
        return 0;

    /* By now preflight has passed, and its slower probes stand aside. */
    job->scene.facts =
        read_facts(run, member, str_format("under_way=1\n%s", run->facts_script), err);
    pthread_mutex_lock(&run->lock);
    if (job->scene.facts && edits >= member->edits_observed) {
        member->facts = job->scene.facts;
        member->edits_observed = edits;
    }
    member->looks--;
    pthread_cond_broadcast(&run->progress);
    pthread_mutex_unlock(&run->lock);
    return job->scene.facts ? 0 : -1;
}

int job_observe(struct job *job, bool afresh, struct error *err)
{
    struct run *run = job->run;
    const struct step *step = job->task->step;
    /* Trying an API step again needs no new look at the host; a disruption does. */
    bool uses_api = step->reads_node || step->objects;
    if (refresh_host(job, afresh && (job->alone || !uses_api), err))
        return -1;

    pthread_mutex_lock(&run->lock);
    bool stale = afresh || run->acted || !run->objects;
    pthread_mutex_unlock(&run->lock);
    struct kube *kube = run_api(run, err);
    job->scene.api_answers = kube != NULL;
    if (!kube)
        return uses_api ? -1 : 0;

    bool may_have_pods = job->alone && (facts_joined(job->scene.facts) || job->member->is_gone);
    if (stale && (step->reads_node || may_have_pods) &&
        node_facts_read(kube, node_name(job->member->host), &job->scene.node, err))
        return -1;
    if (stale && step->objects)
        job->scene.objects = api_objects_read(kube, list_of(step->objects), err);
    if (step->objects && !job->scene.objects)
        return -1;
    if (step->compares && !stale)
        job->scene.drift = job->task->predicted.scene->drift;
    else if (drift_read(kube, step, &job->scene, err))
        return -1;
    if (!job->alone || !step->reads_open_nodes || !step->reads_open_nodes(&job->scene))
        return 0;
    job->scene.open_nodes = job_list_open_nodes(job, err);
    return job->scene.open_nodes ? 0 : -1;
}
