/* Brings a task's context up to date with what earlier tasks have changed. */
#include "engine/drift.h"
#include "engine/internal.h"

static const struct facts *read_facts(struct run *run, struct run_host *run_host,
                                      const char *script, struct error *err)
{
    struct remote_output output;
    if (run_host_script(run, run_host, script, run_deadline(run, MINUTES(4)), &output, err))
        return NULL;
    struct facts *facts = facts_parse(output.out, err);
    if (facts)
        facts->query = run->query;
    else
        error_set_detail(err, output.errors);
    return facts;
}

const struct facts *run_host_read_facts(struct run *run, struct run_host *run_host,
                                        struct error *err)
{
    return read_facts(run, run_host, run->facts_script, err);
}

int run_host_refresh(struct run *run, struct run_host *run_host, struct error *err)
{
    if (run_host->edits == run_host->edits_observed)
        return 0;
    const struct facts *facts = run_host_read_facts(run, run_host, err);
    if (!facts) {
        *err = *run_host_fail(run, run_host, "connect", err);
        return -1;
    }
    run_host->facts = facts;
    run_host->edits_observed = run_host->edits;
    return 0;
}

/* With the lock held. A read that is under way, and began late enough, serves this task too. */
static bool must_gather_facts(struct run *run, struct run_host *run_host, unsigned edits)
{
    while (run_host->edits_observed < edits && run_host->looks &&
           run_host->edits_looked_at >= edits)
        pthread_cond_wait(&run->progress, &run->lock);
    return run_host->edits_observed < edits;
}

/* What other tasks are changing meanwhile is no reason to gather facts: the step does not need
 * them. */
static int refresh_host(struct job *job, bool afresh, struct error *err)
{
    struct run *run = job->run;
    struct run_host *run_host = job->run_host;
    pthread_mutex_lock(&run->lock);
    bool looks =
        !run_host->is_gone && (afresh || must_gather_facts(run, run_host, job->task->edits));
    job->ctx = host_context(run, run_host);
    unsigned edits = run_host->edits;
    if (looks) {
        run_host->looks++;
        run_host->edits_looked_at = edits;
    }
    pthread_mutex_unlock(&run->lock);
    if (!looks)
        return 0;

    /* By now preflight has passed, and its slower probes are skipped. */
    job->ctx.facts =
        read_facts(run, run_host, str_format("under_way=1\n%s", run->facts_script), err);
    pthread_mutex_lock(&run->lock);
    if (job->ctx.facts && edits >= run_host->edits_observed) {
        run_host->facts = job->ctx.facts;
        run_host->edits_observed = edits;
    }
    run_host->looks--;
    pthread_cond_broadcast(&run->progress);
    pthread_mutex_unlock(&run->lock);
    return job->ctx.facts ? 0 : -1;
}

int job_observe(struct job *job, bool afresh, struct error *err)
{
    struct run *run = job->run;
    const struct step *step = job->task->step;
    /* Retrying an API step needs no new facts from the host; a disruption does. */
    bool uses_api = step->reads_node || step->objects;
    if (refresh_host(job, afresh && (job->alone || !uses_api), err))
        return -1;

    pthread_mutex_lock(&run->lock);
    bool stale = afresh || run->acted || !run->objects;
    pthread_mutex_unlock(&run->lock);
    struct kube *kube = run_api(run, err);
    job->ctx.api_answers = kube != NULL;
    job->ctx.declared_objects = step->more_objects ? NULL : job->task->objects;
    if (!kube)
        return uses_api ? -1 : 0;

    bool may_have_pods = job->alone && (facts_joined(job->ctx.facts) || job->run_host->is_gone);
    if (stale && (step->reads_node || may_have_pods) &&
        node_facts_read(kube, node_name(job->run_host->host), &job->ctx.node, err))
        return -1;
    if (stale && step->objects)
        job->ctx.objects = api_objects_read(kube, list_of(step->objects), err);
    if (step->objects && !job->ctx.objects)
        return -1;
    if (step->more_objects && !stale)
        job->ctx.objects = job->task->predicted.ctx->objects;
    else if (step_read_more(kube, step, &job->ctx, err))
        return -1;
    if (step->compares && !stale)
        job->ctx.drift = job->task->predicted.ctx->drift;
    else if (drift_read(kube, step, &job->ctx, err))
        return -1;
    if (!job->alone || !step->reads_open_nodes || !step->reads_open_nodes(&job->ctx))
        return 0;
    job->ctx.open_nodes = job_list_open_nodes(job, err);
    return job->ctx.open_nodes ? 0 : -1;
}
