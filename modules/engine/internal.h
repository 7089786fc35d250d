/* What the engine's files share. */
#pragma once

#include "engine/run.h"

/* A task as it is being carried out. */
struct job {
    struct run *run;
    struct task *task;
    struct member *member;
    struct scene scene;
    struct plan plan;
    bool alone;     /* no other task works on the host */
    bool took_slot; /* it counts against --max-unavailable */
    bool cordoned, drained;
    const char *earlier_cordon; /* the reason for which gkube had cordoned the node already */
    bool acted;
    int attempts; /* the one under way included */
};

/* run.c */
void job_announce(struct job *job, const char *message, const char *detail);
void job_note(struct job *job, const char *message);
void job_report_eviction(struct job *job, const char *namespace, const char *name);
/* Stops a host that cannot be read or must not be touched. It is reported later, if at all. */
void member_complain(struct member *member, const struct error *err);
bool has_purpose(const struct run *run, enum purpose purpose);
millis run_deadline(const struct run *run, millis timeout);
struct task *member_task(const struct run *run, const struct member *member, const char *step);
/* Takes over the arena of a worker that has ended. */
void run_keep_arena(struct run *run, struct arena *arena);

/* connections.c */
/* `note` gets what the operator must be told of the login, or NULL. */
struct remote *pool_log_in(struct remote_pool *pool, const struct host *host, millis deadline,
                           const char **note, struct error *err);
int member_run(struct run *run, struct member *member, const char *script, millis deadline,
               struct remote_output *output, struct error *err);
/* `input` may be NULL. */
int member_feed(struct run *run, struct member *member, const char *script,
                const struct file_part *input, millis deadline, struct remote_output *output,
                struct error *err);
/* For a script that only waits, which an interruption may therefore end. */
int member_watch(struct run *run, struct member *member, const char *script, millis deadline,
                 struct remote_output *output, struct error *err);
/* The IP address that the host answers SSH on, or NULL. */
const char *member_peer_address(struct run *run, struct member *member);
void member_disconnect(struct run *run, struct member *member);
/* Waits until the API answers; then run->kube is set. */
int run_connect_api(struct run *run, const struct facts *master, millis deadline,
                    struct error *err);

/* lease.c */
/* A master that does not answer gets a complaint. */
int lease_acquire(struct run *run, struct error *err);
/* For a run that looks first: takes the lease now if a master is silent, or shows it taken. */
int lease_after_looking(struct run *run, struct error *err);
/* Fails if the run needs the lease and has lost it. */
int lease_check(struct run *run, struct error *err);
void lease_release(struct run *run);

/* masters.c */
bool has_several_masters(const struct run *run);
/* Once they are read: makes the first that works the run's master, and reads its API. */
void masters_elect(struct run *run);
/* Settles the target's endpoint and masters. */
void masters_resolve(struct run *run);
int masters_refuse_minority(struct run *run, struct error *err);
int masters_refuse_blind_start(struct run *run, struct error *err);
/* Fails if the job's host is a master that etcd cannot do without. */
int masters_check_quorum(struct job *job, struct error *err);

/* observe_api.c */
void run_observe_api(struct run *run);
int run_read_api(struct run *run, struct error *err);

/* node_names.c */
bool node_is_host(const json_t *node, const struct facts *facts);
/* Before the hosts are read: names their Nodes by what the API says. */
int node_names_recall(struct run *run, struct error *err);
void node_names_guess(struct run *run, const json_t *nodes);
/* After: corrects that by what the hosts say, and then reads the API again. */
int node_names_confirm(struct run *run, struct error *err);
void node_names_settle(struct run *run, const json_t *nodes);

/* other_kubernetes.c */
struct strlist other_kubernetes_paths(void);
int refuse_other_kubernetes(const struct facts *facts, struct error *err);

/* refresh.c */
const struct facts *member_read_facts(struct run *run, struct member *member, struct error *err);
/* Between workflows: reads the host again if it was changed. */
int member_refresh(struct run *run, struct member *member, struct error *err);
/* Fills the job's scene, reading again what may have changed, or everything if `afresh`. */
int job_observe(struct job *job, bool afresh, struct error *err);

/* identity.c */
json_t *host_record(const struct facts *facts, struct error *err);
/* Fails for the cluster as a whole; a single host that is refused gets a complaint. */
int identity_check_hosts(struct run *run, struct error *err);
/* The name under which the host joined this cluster, if the inventory now has another. */
const char *identity_former_name(const struct run *run, const struct member *member);
/* Whether someone else built the cluster. Its id must be known. */
bool identity_is_adopted(const struct run *run);
int identity_check_api(const struct run *run, struct error *err);

/* consent.c */
unsigned plan_effects_on_workloads(const struct plan *plan, const struct scene *scene,
                                   struct strlist *victims);
int refuse_effects(unsigned effects, const struct plan *plan, struct strlist victims,
                   struct error *err);

/* encryption.c: settles the target's. */
void encryption_resolve(struct run *run);

/* chain.c: adds the slowest chain of the workflow that has just been executed to the run's. */
void chain_extend(struct run *run);

/* job.c: decides and carries out a task, on the calling thread. */
enum outcome job_perform(struct job *job, struct error *err);

/* placement.c: the Nodes that take new pods, but for the job's own and those on their way out. */
json_t *job_list_open_nodes(struct job *job, struct error *err);

/* disruption.c */
int disruption_reserve(struct job *job, struct error *err);
int disruption_begin(struct job *job, struct error *err);
int disruption_end(struct job *job, bool succeeded, struct error *err);
/* With the lock held: frees the slot of a node whose checks are over, or wait for other hosts. */
void disruption_review_slot(struct run *run, struct member *member);

/* scripts.c: these return 0 when the script ran, whatever its status. `out` has both streams. */
int job_run_script(struct job *job, const struct action *action, const char *script,
                   millis deadline, struct remote_output *output, struct error *err);
/* Runs it again while its output tells of a passing_fault(). */
int job_run_patiently(struct job *job, const struct action *action, const char *script,
                      millis deadline, struct remote_output *output, struct error *err);
/* The line that says why another try could end differently, or NULL. */
const char *passing_fault(const char *output, bool *is_lock);

/* act.c */
int plan_carry_out(struct job *job, struct error *err);
/* Fails unless the script succeeds. */
int action_run_script(struct job *job, const struct action *action, const char *script,
                      millis deadline, struct error *err);

/* bundle.c: sends the host what it lacks for an installation. */
int bundle_supply_packages(struct job *job, const struct action *action, millis deadline,
                           struct error *err);

/* pods.c */
int test_pod_run(struct job *job, const struct action *action, struct error *err);
/* Waits until the node runs a pod that matches the action's `suspects`, and it is ready. */
int pod_wait_until_ready(struct job *job, const struct action *action, millis deadline,
                         struct error *err);
int pods_wait_until_gone(struct job *job, const struct action *action, millis deadline,
                         struct error *err);
/* The state and last words of the action's suspects. */
const char *pods_explain(struct job *job, const struct action *action);

/* evidence.c */
const char *output_of_last_command(const char *output);
const char *output_evidence(const char *output);
