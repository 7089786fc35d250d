/*
 * One run of a workflow: run_observe(), run_predict(), and then, to make the changes,
 * run_obtain_consent() and run_execute(). Only run_execute() changes anything.
 */
#pragma once

#include <pthread.h>

#include "engine/event.h"
#include "engine/plan.h"
#include "ssh/tunnel.h"

struct run_options {
    const bool *selected;    /* a flag for each host, or NULL for all */
    bool selects_by_pattern; /* and not by naming each host */
    size_t parallel, max_unavailable;
    millis deadline;
    unsigned allowed; /* effects */
    struct wishes wishes;
    const char *holder;   /* who runs what, for those who find the cluster locked */
    const json_t *author; /* the same for the history: see history.h */
    millis lock_timeout;
    bool looks_first;                /* see run_lock_for_changes() */
    bool strict;                     /* a busy node fails */
    struct credentials *credentials; /* may be NULL */
    const struct inputs *inputs;     /* NULL: the run loads them */
    event_handler *on_event;
    /* Asks the operator, if there is one. May be NULL. */
    bool (*confirm)(const char *question, void *context);
    void *context;
};

/* One step on one host. */
struct task {
    const struct step *step;
    struct member *member;
    bool applies, started;
    struct plan predicted;
    bool ahead;
    bool leaves_work; /* for a later workflow: see plan_later() */
    enum outcome outcome;
    struct error *error; /* why it failed or is busy */
    millis began, duration;
    unsigned edits; /* of the host, up to the last one by this task or by one that it needs */
    size_t ended;   /* its place in the order in which the tasks did */
};

/* Something that the run's end had to wait for. */
struct chain_link {
    const struct host *host; /* NULL for the run as a whole */
    const char *step;
    millis duration, began;
};

/* These are in JSON output. */
#define SKIPPED_IN_MAINTENANCE "maintenance"
#define SKIPPED_AS_REMOVED "removed"
#define SKIPPED_AS_UNREACHABLE "unreachable"

/* One host's part in a run. The run's lock guards what changes during run_execute(). */
struct member {
    const struct host *host;
    const struct host *login; /* the same, unless its address came from the API */
    bool selected;
    const char *skipped;       /* why it is not, although the operator chose it; or NULL */
    const struct facts *facts; /* NULL if the host did not answer */
    const char *answer;        /* to the workflow's inquiry */
    struct node_facts node;
    struct platform platform;
    const char *address;

    struct error *error;     /* the first */
    struct error *complaint; /* why it could not be read, until that is judged */
    bool is_gone, was_removed;
    bool stopped; /* nothing may change on it */
    bool changed;
    bool changed_later; /* in a workflow after the one that `tasks` are of */
    unsigned approved;  /* effects */
    bool only_drains;   /* what is approved does not reach work outside Kubernetes */
    struct task *tasks;
    size_t tasks_done;

    unsigned edits, edits_observed;  /* its facts are stale while these differ */
    unsigned looks, edits_looked_at; /* under way, and when the latest began */
    size_t running, working;         /* its tasks; those that wait to be alone do not work */
    size_t want_to_be_alone;
    bool is_being_drained; /* from before its cordon shows in the API */
    bool holds_slot;       /* of --max-unavailable, while its GPUs are checked after a drain */
    struct remote *idle[4];
    size_t idle_count;
};

struct run {
    const struct cluster *cluster;
    const struct workflow *workflow;
    struct run_options options;
    struct member *members, *master;
    struct target target;
    const char *facts_script;

    json_t *strays; /* Nodes that the inventory lacks */
    struct lease *lease;
    millis looked_at;   /* when run_observe() began */
    bool was_overtaken; /* another run may have changed what it saw without the lock */
    struct remote_pool *pool;
    struct tunnel *tunnel;
    struct kube *kube;       /* NULL until the API has answered */
    json_t *objects;         /* as first observed */
    struct error *api_error; /* why a server that answers could not be read */
    bool acted;              /* what was first observed of the API may be stale */
    bool was_refused;        /* for lack of consent, before any change */
    json_t *history;         /* this run's entry, once it has one */

    /* Renewing the lease takes only `idle_lock`, so output that blocks cannot hold it up. */
    pthread_mutex_t lock, event_lock, api_lock, idle_lock;
    pthread_cond_t progress;
    size_t unavailable;             /* nodes that this run has taken out of service */
    bool lacks_a_master;            /* one of them is a master */
    const struct host *left_broken; /* one of them that did not come back */
    struct chain_link *chain;       /* the slowest, through every workflow that was executed */
    size_t chain_length, tasks_ended;
    struct arena **arenas; /* of finished workers, whose results live on */
    size_t arena_count;
};

#define EACH_MEMBER(member, run)                    \
    for (struct member * (member) = (run)->members; \
         (member) < (run)->members + (run)->cluster->host_count; (member)++)
#define EACH_TASK(task, member, run)             \
    for (struct task * (task) = (member)->tasks; \
         (task) < (member)->tasks + (run)->workflow->step_count; (task)++)

struct run *run_new(const struct cluster *cluster, const struct workflow *workflow,
                    const struct run_options *options);
void run_free(struct run *run); /* accepts NULL */

/* Reads the hosts and the API, and checks identities. Fails when no host may be touched. */
int run_observe(struct run *run, struct error *err);
/* Decides every task on what was observed. A host on which a step refuses is stopped. */
void run_predict(struct run *run);
/*
 * A run that `looks_first` observes without the lock, and takes it here unless it has nothing to
 * change. After a failure with `was_overtaken`, here or before, start a run that locks first.
 */
int run_lock_for_changes(struct run *run, struct error *err);
/* Stops the whole run unless every host's predicted effects are allowed or agreed to. */
void run_obtain_consent(struct run *run);
void run_execute(struct run *run);
/* Goes on with another workflow, on other hosts: predicts and executes it. NULL selects the master.
 * Hosts are read as for the first workflow. */
int run_continue(struct run *run, const struct workflow *workflow, const bool *selected,
                 struct error *err);
/* Lets `stages` go on with other workflows, and then returns to this one and its results. */
int run_interlude(struct run *run, int (*stages)(struct run *run, struct error *err),
                  struct error *err);
/* Keeps and reports an error that has no host or step in its message yet. */
struct error *member_fail(struct run *run, struct member *member, const char *step,
                          const struct error *err);
/* Fails if hosts have joined a cluster whose only control plane has lost its data. */
int run_check_control_plane(const struct run *run, struct error *err);
/* What differs from the inventory and this run would leave: `host` or null, `message`, `command`.
 */
json_t *run_differences(const struct run *run);
/* The host that has joined under this Node's name, and has another in the inventory; or NULL. */
const struct member *run_renamed_host(const struct run *run, const json_t *node);
void run_emit(struct run *run, struct event event);
/* The API client, or NULL and an error if the API has never answered. */
struct kube *run_api(struct run *run, struct error *err);
/* Why the API could not be read. */
int fail_for_silent_api(const struct run *run, struct error *err);
/* Brings the members' Node objects up to date, for a report. */
void run_reobserve_nodes(struct run *run);

struct scene member_scene(const struct run *run, const struct member *member);
enum outcome member_outcome(const struct member *member, const struct run *run);
unsigned effects_on_workloads(unsigned declared, const struct scene *scene,
                              struct strlist *victims);
/* What a host's predicted actions would do to its workloads; `victims` names those. */
unsigned member_effects(const struct member *member, const struct run *run,
                        struct strlist *victims);
