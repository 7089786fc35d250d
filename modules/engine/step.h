/* A step decides, from the inventory and facts alone, which actions a host needs. */
#pragma once

#include "cluster/context.h"

struct plan;

typedef bool host_filter(const struct step_context *ctx);
typedef int step_function(const struct step_context *ctx, struct plan *plan, struct error *err);

#define STEPS(...) ((const struct step *const[]){__VA_ARGS__, NULL})

struct step {
    const char *name;
    host_filter *applies;  /* NULL: to every host */
    step_function *decide; /* NULL for a step that only says what to read */
    /* Where it may run on nodes that gkube did not join. NULL: on none. */
    host_filter *if_adopted;

    /* Steps that come first on this host and on the master. */
    const struct step *const *needs, *const *needs_master;
    /* And on every master. A step that lists itself takes the masters one by one. */
    const struct step *const *needs_masters;
    const struct step *follows; /* must first have ended on every host, well or not */
    bool needs_all;             /* every step that stands before it in the workflow */

    /* What it reads: see struct facts_query. `objects` are API paths. */
    const char *const *files, *const *paths, *const *services, *const *packages, *const *sysctls;
    const char *const *probes, *const *objects;
    /* Adds paths that depend on the inventory or on other objects. It is called again with those
     * read, until it adds no new one. */
    void (*more_objects)(const struct step_context *ctx, struct strlist *paths);
    const struct step *const *uses; /* it calls their code, so it reads their facts too */
    bool reads_node;
    /* Whether it needs the Nodes that take new pods. They are listed only just before an action
     * with effects, since a cluster may have thousands. */
    host_filter *reads_open_nodes;
    json_t *(*compares)(const struct step_context *ctx); /* objects, or NULL: see drift.h */
    /* A read-only script that depends on the facts, or NULL. It runs once, before the dry run. */
    const char *(*late_probe)(const struct step_context *ctx);
    bool (*has_objects_in)(const struct cluster *cluster); /* spares others reading `objects` */
    const char *addon; /* its `objects` are read only if the inventory has this add-on */

    /* A bundle holds what `decide` would download for a bare host, unless this replaces it. Its
     * notes are then warnings. */
    step_function *decide_for_bundle;
    const char *images_for; /* the hosts that run its objects' images; NULL for all */
    bool adds_repositories;

    bool is_check;      /* its actions verify something, and do not count as changes */
    bool closes_window; /* it needs the node's checks, and uncordons it: see window.c */
    /* It is only for hosts in maintenance. They are not read, so it has no facts. */
    bool is_for_maintenance;
};

/* What the operator agrees to with `--yes`, or by answering the command's question. */
enum confirmation {
    CONFIRMS_NOTHING,
    CONFIRMS_REMOVAL, /* draining the nodes that leave the cluster */
    CONFIRMS_DRAINS,  /* those that consent_review_drains() names */
};

/* A step stands after all that it needs. Needs that are not in the workflow are taken as met. */
struct workflow {
    const struct step *const *steps;
    size_t step_count;
    enum purpose purpose;
    enum confirmation confirmation;
    bool takes_lease;
    bool skips_pods;     /* the command lists them itself */
    bool verifies_again; /* whatever was verified before */
    bool only_evicts;    /* it changes no host, so one that cannot be read takes part too */
    bool is_serial;      /* on each host, a step needs the one before it */
    /* Whether a step takes part on a host. NULL: any that applies. */
    bool (*admits)(const struct step *step, const struct step_context *ctx);
    /* The workflows that its run may go on with. Their facts are gathered from the start. */
    const struct workflow *const *stages;
};

/* For a workflow's initializer. */
#define WITH_STEPS(...) .steps = STEPS(__VA_ARGS__), .step_count = LENGTH(STEPS(__VA_ARGS__)) - 1
#define STAGES(...) ((const struct workflow *const[]){__VA_ARGS__, NULL})

bool steps_include(const struct step *const *steps, const struct step *step);
/* Its steps, those that they use, and those of its stages. It ends with NULL. */
const struct step *const *workflow_all_steps(const struct workflow *workflow);
/* The objects that a step may ask for: once anything has changed, it gets only its own. */
const struct strlist *step_objects(const struct step *step);
/* Reads the step's `more_objects` into the context, and declares them. */
int step_read_more(struct kube *kube, const struct step *step, struct step_context *ctx,
                   struct error *err);
/* The facts that a run of the workflow gathers. */
struct facts_query *workflow_query(const struct workflow *workflow, const struct cluster *cluster);
