/* A step decides, from the inventory and facts alone, which actions a host needs. */
#pragma once

#include "engine/api_facts.h"
#include "engine/target.h"
#include "format/pack.h"
#include "host/platform.h"

/* What a run is for decides which hosts it reads, and which it can do without. */
enum purpose {
    TO_OPERATE, /* on a cluster that runs */
    TO_BUILD,   /* it may start from bare hosts */
    TO_REPAIR,  /* a cluster whose API may be down */
    TO_GROW,    /* it takes only hosts that have not joined, and reads no other worker */
    TO_SHRINK,  /* a host that is dead takes part all the same */
    TO_REPORT,  /* it goes on without the master */
    TO_DESTROY, /* unless the cluster is adopted, it needs no master and drains nothing */
};

/* Flags that steps act on. */
struct wishes {
    bool purge, recreate_pods;
    bool may_disrupt, may_delete_data;
    bool report;
    bool lists_differences; /* another version of Kubernetes is one of them, and no refusal */
    bool collects;          /* the plans only say what a bundle must hold */
    bool waits_for_jobs, needs_no_way_back;
    struct strlist skipped_checks;
    const struct pack *backup, *bundle; /* to restore, and to install from */
    struct strlist readmitted;          /* hosts that were removed, and are to join again */
};

/* All that a step may look at. */
struct scene {
    const struct cluster *cluster;
    const struct target *target;
    const struct host *host;
    const char *address; /* as the other nodes reach the host */
    struct platform platform;
    const struct facts *facts;
    const char *answer;       /* to a step's inquiry, or NULL */
    struct node_facts node;   /* for steps that set `reads_node` */
    const json_t *objects;    /* the step's `objects` that exist, by path */
    const json_t *open_nodes; /* see `reads_open_nodes`; NULL if they were not read */
    const json_t *drift;      /* see `compares`; NULL if nothing was compared */
    bool api_answers;
    /* Steps that this one needs have changes planned, which the facts do not show yet. */
    bool ahead;
    bool host_changed; /* in this run */
    bool host_is_gone; /* it is dead, or no longer this cluster's: its facts are empty */
    const struct wishes *wishes;
    enum purpose purpose;
    bool prove_again; /* whatever was proven before */
};

struct plan;

/* Makes a list for a step's record. */
#define LIST_OF(...) ((const char *const[]){__VA_ARGS__, NULL})

struct strlist list_of(const char *const *items);

struct step {
    const char *name;
    bool (*applies)(const struct scene *scene); /* NULL: to every host */
    /* NULL for a step that only says what to read. */
    int (*decide)(const struct scene *scene, struct plan *plan, struct error *err);

    /* Steps, by name, that come first on this host and on the master. */
    const char *const *needs, *const *needs_master;
    /* And on every master. A step that names itself takes the masters one by one. */
    const char *const *needs_masters;
    const char *follows; /* a step that must first have ended on every host, well or not */

    /* What it reads: see struct facts_query. `objects` are API paths. */
    const char *const *files, *const *paths, *const *services, *const *packages, *const *sysctls;
    const char *const *probes, *const *objects;
    bool reads_node;
    /* Whether it needs the Nodes that take new pods. They are listed only just before an action
     * with effects, since a cluster may have thousands. May be NULL. */
    bool (*reads_open_nodes)(const struct scene *scene);
    /* Objects to compare with the cluster's, or NULL: see drift.h. May be NULL. */
    json_t *(*compares)(const struct scene *scene);
    /* A second look that depends on the first: a script that changes nothing, or NULL. It runs
     * once, before anything is predicted. A workflow has at most one step with this. */
    const char *(*inquiry)(const struct scene *scene);
    /* Spares other clusters the reading of `objects`. May be NULL. */
    bool (*has_objects_in)(const struct cluster *cluster);

    bool is_check; /* its actions prove something, and do not count as changes */
    /* It is for hosts in maintenance alone. They are not read, so its scene has no facts. */
    bool is_for_maintenance;
};

/* A step stands after all that it needs. Needs that are not in the workflow are taken as met. */
struct workflow {
    const struct step *const *steps;
    size_t step_count;
    enum purpose purpose;
    bool takes_lease;
    bool skips_pods;    /* the command lists them itself */
    bool proves_again;  /* whatever was proven before */
    bool keeps_cordons; /* a later workflow of the run puts the nodes back in service */
    /* Whether a step may touch what others built. NULL: any that applies. */
    bool (*admits)(const struct step *step, const struct scene *scene);
};

/* "A=true,B=false" for an object of booleans; NULL for an empty one. */
const char *gates_flag(const json_t *gates);
/* Whether the host's pods have a cluster to move to, so that disrupting it takes a drain. */
bool cluster_outlives_run(const struct scene *scene);

/* In a workflow with this step, a GPU node that was drained stays cordoned until that has run. */
#define STEP_UNCORDON "uncordon"

/* These two checks are the engine's own. */
#define CHECK_ACCESS "access"
#define CHECK_PLATFORM "platform"
bool skips_check(const struct scene *scene, const char *name);

bool has_cards(const struct scene *scene);
/* Where the cards' software is gkube's to look after, and not a GPU Operator's. */
bool on_gpu_hosts(const struct scene *scene);
bool on_the_master(const struct scene *scene); /* of several, the one that the run talks to */
bool on_masters(const struct scene *scene);    /* also one that the inventory no longer lists */
bool on_an_adopted_master(const struct scene *scene);
bool on_adopted_hosts(const struct scene *scene);
bool on_workers(const struct scene *scene);
