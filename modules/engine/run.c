#include "base/secret.h"
#include "engine/admission.h"
#include "engine/internal.h"
#include "host/kubelet_facts.h"
#include "host/mounts.h"
#include "host/site_proxy.h"

const char *outcome_name(enum outcome outcome)
{
    static const char *const names[] = {
        [OUTCOME_PENDING] = "pending", [OUTCOME_OK] = "ok",           [OUTCOME_CHANGED] = "changed",
        [OUTCOME_BUSY] = "busy",       [OUTCOME_SKIPPED] = "skipped", [OUTCOME_FAILED] = "failed",
    };
    return names[outcome];
}

static void add_all_once(struct strlist *list, const char *const *items)
{
    for (; items && *items; items++)
        strlist_add_once(list, *items);
}

static const char *script_for(const struct cluster *cluster, const struct workflow *workflow)
{
    struct facts_query query = {.paths = other_kubernetes_paths()};
    if (workflow->purpose == TO_BUILD || workflow->purpose == TO_GROW)
        query.gates = gates_flag(cluster->kubernetes.feature_gates);
    add_all_once(&query.probes, LIST_OF(KUBELET_PROBE, MISSING_DISKS_PROBE, "probes/lease.sh"));
    add_all_once(&query.paths, LIST_OF(KUBEADM_MARK, ADOPTED_MARK));
    add_all_once(&query.files, LIST_OF(HOST_RECORD, ADMIN_CONF, CLUSTER_CA, API_SERVER_MANIFEST));
    /* The engine itself judges what a reload of systemd or a start of the kubelet would harm. */
    if (workflow->takes_lease || workflow->purpose == TO_BUILD) {
        add_all_once(&query.probes, LIST_OF(RELOAD_PROBE, MEMORY_PROBE, SITE_PROXY_PROBE));
        add_all_once(&query.files, LIST_OF(KUBELET_CONFIG, ENCRYPTION_CONFIG));
    }
    const char *resolv_conf = json_text(cluster->kubernetes.kubelet, "resolvConf");
    add_all_once(&query.files, LIST_OF(resolv_conf));
    add_all_once(&query.paths, LIST_OF(resolv_conf));
    add_all_once(&query.paths, LIST_OF(JOINED_MARK, KUBELET_CONF, CLUSTER_CA_KEY, ETCD_DATA));
    add_all_once(&query.services, LIST_OF("kubelet.service"));
    add_all_once(&query.packages, LIST_OF("dpkg"));
    for (size_t i = 0; i < workflow->step_count; i++) {
        const struct step *step = workflow->steps[i];
        add_all_once(&query.files, step->files);
        add_all_once(&query.paths, step->paths);
        add_all_once(&query.services, step->services);
        add_all_once(&query.packages, step->packages);
        add_all_once(&query.sysctls, step->sysctls);
        add_all_once(&query.probes, step->probes);
    }
    for (size_t i = 0; i < cluster->host_count; i++)
        add_all_once(&query.data_dirs, LIST_OF(cluster->hosts[i].data_dir));
    return facts_script(&query);
}

static void take_up(struct run *run, const struct workflow *workflow, const bool *selected)
{
    run->workflow = workflow;
    EACH_MEMBER(member, run) {
        /* Nothing that is left of a cluster is of use, so maintenance shields no host from that. */
        bool shielded = member->host->maintenance && workflow->purpose != TO_DESTROY &&
                        workflow->purpose != TO_SHRINK;
        /* A run that grows has not read what the masters' steps need, and they would undo it. */
        bool is_chosen = (!selected || selected[member - run->members]) &&
                         !(member->host->is_master && workflow->purpose == TO_GROW);
        member->selected = is_chosen && !shielded;
        member->skipped = is_chosen && shielded ? SKIPPED_IN_MAINTENANCE : NULL;
        member->tasks_done = 0;
        member->tasks = NEW_ARRAY(struct task, workflow->step_count);
        for (size_t s = 0; s < workflow->step_count; s++)
            member->tasks[s] = (struct task){.step = workflow->steps[s], .member = member};
    }
}

struct run *run_new(const struct cluster *cluster, const struct workflow *workflow,
                    const struct run_options *options)
{
    struct run *run = NEW(struct run);
    run->cluster = cluster;
    run->options = *options;
    run->options.wishes.may_disrupt = options->allowed & EFFECT_DISRUPT;
    run->options.wishes.may_delete_data = options->allowed & EFFECT_DELETE_DATA;
    run->pool = remote_pool_new(options->credentials);
    run->master = run->members = NEW_ARRAY(struct member, cluster->host_count);
    run->tunnel = tunnel_new(run->pool, &cluster->hosts[0]);
    pthread_mutex_init(&run->lock, NULL);
    pthread_mutex_init(&run->event_lock, NULL);
    pthread_mutex_init(&run->api_lock, NULL);
    pthread_mutex_init(&run->idle_lock, NULL);
    pthread_cond_init(&run->progress, NULL);

    for (size_t h = 0; h < cluster->host_count; h++) {
        struct member *member = &run->members[h];
        member->host = member->login = &cluster->hosts[h];
        member->approved = options->allowed;
    }
    run->facts_script = script_for(cluster, workflow);
    take_up(run, workflow, options->selected);
    return run;
}

int run_continue(struct run *run, const struct workflow *workflow, const bool *selected,
                 struct error *err)
{
    take_up(run, workflow, selected ? selected : NEW_ARRAY(bool, run->cluster->host_count));
    /* What the master's steps change here is the cluster's, so its maintenance does not matter. */
    run->master->selected |= !selected;
    if (run_read_api(run, err))
        return -1;
    EACH_MEMBER(member, run)
        if (member->selected && !member->stopped && member_refresh(run, member, err))
            return -1;
    run->acted = run->lacks_a_master = false;
    run->unavailable = 0;
    run->left_broken = NULL;
    run_predict(run);
    run_execute(run);

    EACH_MEMBER(member, run)
        EACH_TASK(task, member, run)
            member->changed_later |= task->outcome == OUTCOME_CHANGED;
    EACH_MEMBER(member, run) {
        EACH_TASK(task, member, run) {
            if (task->outcome == OUTCOME_FAILED) {
                *err = *task->error;
                return -1;
            }
        }
    }
    return deadline_check(run->options.deadline, "the next steps", err);
}

int run_interlude(struct run *run, int (*stages)(struct run *run, struct error *err),
                  struct error *err)
{
    const struct workflow *workflow = run->workflow;
    const struct cluster *cluster = run->cluster;
    struct member *before = NEW_ARRAY(struct member, cluster->host_count);
    for (size_t i = 0; i < cluster->host_count; i++)
        before[i] = (struct member){.selected = run->members[i].selected,
                                    .skipped = run->members[i].skipped,
                                    .tasks = run->members[i].tasks};
    int result = run_read_api(run, err) ? -1 : stages(run, err);
    run->workflow = workflow;
    run->cluster = cluster;
    run->acted = true;
    for (size_t i = 0; i < cluster->host_count; i++) {
        run->members[i].selected = before[i].selected;
        run->members[i].skipped = before[i].skipped;
        run->members[i].tasks = before[i].tasks;
    }
    return result;
}

void run_free(struct run *run)
{
    if (!run)
        return;
    lease_release(run);
    kube_free(run->kube);
    tunnel_free(run->tunnel);
    EACH_MEMBER(member, run)
        member_disconnect(run, member);
    remote_pool_free(run->pool);
    for (size_t i = 0; i < run->arena_count; i++)
        arena_free(run->arenas[i]);
}

void run_keep_arena(struct run *run, struct arena *arena)
{
    APPEND(run->arenas, run->arena_count) = arena;
}

const char *event_presentable(const char *text)
{
    return text ? str_printable(secret_redact(text)) : NULL;
}

void run_emit(struct run *run, struct event event)
{
    SCRATCH(scratch);
    event.message = event_presentable(event.message);
    event.detail = event_presentable(event.detail);
    pthread_mutex_lock(&run->event_lock);
    run->options.on_event(&event, run->options.context);
    pthread_mutex_unlock(&run->event_lock);
}

void job_announce(struct job *job, const char *message, const char *detail)
{
    run_emit(job->run, (struct event){EVENT_ACTION, job->member->host, job->task->step->name,
                                      .message = message, .detail = detail});
}

void job_note(struct job *job, const char *message)
{
    run_emit(job->run, (struct event){EVENT_NOTE, job->member->host, job->task->step->name,
                                      .message = message});
}

void job_report_eviction(struct job *job, const char *namespace, const char *name)
{
    SCRATCH(scratch);
    run_emit(job->run, (struct event){EVENT_WARNING, job->member->host, job->task->step->name,
                                      .message = str_format("evicted pod %s/%s", namespace, name),
                                      .evicted = json_pack("{s:s?, s:s?, s:s}", "namespace",
                                                           namespace, "name", name, "node",
                                                           node_name(job->member->host))});
}

struct error *member_fail(struct run *run, struct member *member, const char *step,
                          const struct error *err)
{
    struct error *kept = NEW(struct error);
    *kept = *err;
    error_prefix(kept, str_format("%s: %s", member->host->name, step));

    pthread_mutex_lock(&run->lock);
    if (!member->error)
        member->error = kept;
    pthread_mutex_unlock(&run->lock);
    run_emit(run, (struct event){EVENT_ERROR, member->host, step, .error = kept});
    return kept;
}

void member_complain(struct member *member, const struct error *err)
{
    member->stopped = true;
    *(member->complaint = NEW(struct error)) = *err;
}

bool has_purpose(const struct run *run, enum purpose purpose)
{
    return run->workflow->purpose == purpose;
}

millis run_deadline(const struct run *run, millis timeout)
{
    millis own = clock_now() + timeout;
    return MIN(own, run->options.deadline);
}

/* Those who joined a node by hand chose its runtime. */
static const struct target *member_target(const struct run *run, const struct member *member)
{
    if (!member->facts || !facts_adopted(member->facts) || !node_runtime(member->node.node))
        return &run->target;
    struct target *target = NEW(struct target);
    *target = run->target;
    target->runtime = node_runtime(member->node.node);
    return target;
}

struct scene member_scene(const struct run *run, const struct member *member)
{
    return (struct scene){
        .cluster = run->cluster,
        .target = member_target(run, member),
        .host = member->host,
        .address = member->address,
        .platform = member->platform,
        .facts = member->facts,
        .answer = member->answer,
        .node = member->node,
        .objects = run->objects,
        .api_answers = run->objects != NULL,
        .host_changed = member->changed,
        .host_is_gone = member->is_gone,
        .purpose = run->workflow->purpose,
        .wishes = &run->options.wishes,
        .prove_again = run->workflow->proves_again,
    };
}

struct task *member_task(const struct run *run, const struct member *member, const char *step)
{
    EACH_TASK(task, member, run)
        if (str_equal(task->step->name, step))
            return task;
    return NULL;
}

enum outcome member_outcome(const struct member *member, const struct run *run)
{
    if (member->error)
        return OUTCOME_FAILED;
    if (!member->selected)
        return OUTCOME_SKIPPED;
    enum outcome worst = member->changed_later ? OUTCOME_CHANGED : OUTCOME_OK;
    EACH_TASK(task, member, run)
        if (task->applies)
            worst = MAX(worst, task->outcome);
    return worst;
}
