/*
 * `verify --deep` and `--fabric`. Their result is a list of checks, each with `node`, `test`,
 * `subject`, `status` and `message`. One with a figure also has `value`, `unit` and `hardware`, and
 * what it was compared with: `others`, `known` and `last`.
 */
#pragma once

#include "engine/run.h"

#define PASSED "passed"
#define FAILED "failed"
#define UNTESTED "untested"
/* On a Node: the figures of its last checks that passed. */
#define FIGURES "gkube/figures"

/* `verify`, with the lock, and with the facts that these tests need. */
extern struct workflow workflow_acceptance;

struct acceptance {
    struct run *run;
    json_t *checks;
    json_t *pairs;           /* {round, nodes, value, is_slow} */
    struct strlist suspects; /* names of nodes */
};

/* Removes what a killed run has left. It comes before the ordinary checks, which need a free GPU.
 */
int acceptance_begin(struct acceptance *acceptance, struct run *run, struct error *err);
int acceptance_deep(struct acceptance *acceptance, struct error *err);
int acceptance_fabric(struct acceptance *acceptance, struct error *err);

json_t *all_reduce_pod(const struct run *run, const struct run_host *run_host, bool over_tcp,
                       size_t rank, size_t nodes);

/* checks.c */
json_t *check_add(json_t *checks, const char *node, const char *test, const char *subject,
                  const char *status, const char *message);
void check_set_figure(json_t *check, double value, const char *unit, const char *hardware);
const char *figure_text(double value);
/* Fails the figures below this part of what they are compared with. `records` has each node's
 * FIGURES. */
void figures_judge(const json_t *checks, const json_t *records, double least);
json_t *figures_to_record(const json_t *checks, const char *node, const json_t *record);
/* Judges the new checks, records their figures, and adds them to the result. */
int acceptance_conclude(struct acceptance *acceptance, json_t *checks, double least,
                        struct error *err);
/* Whether its GPUs can be tested. If they cannot, a check says why. It reads the node's pods again.
 */
bool node_is_testable(struct run *run, struct run_host *run_host, json_t *checks, const char *test);
/* The GPUs that no pod has. */
long idle_gpus(const struct run_host *run_host);
const char *gpu_model(const struct run_host *run_host);
void acceptance_announce(struct run *run, const char *step, const char *message);

/* pods.c */
enum group_end {
    GROUP_RUNS,
    GROUP_SUCCEEDED,
    GROUP_FAILED,
    GROUP_HUNG,
    GROUP_DISPLACED /* one of its pods lacked room, or gave way to a job */
};

/* Pods that work together. All but the first get its address as MASTER_ADDR. */
struct pod_group {
    json_t *pods;
    enum group_end end;
    size_t cause;      /* the pod that ended it, unless it succeeded or hung */
    const char *log;   /* of that pod, or of the first */
    const char *state; /* likewise */
    bool has_started;  /* all pods exist */
};

/* `variables` are for the script, which is a template. */
json_t *acceptance_pod(const struct run *run, const struct run_host *run_host, const char *image,
                       const char *script, const json_t *variables, long gpus);
void pod_set_variable(json_t *pod, const char *name, const char *value);
/* Runs all groups at once, and deletes their pods whatever happens. */
int pod_groups_run(struct run *run, struct pod_group *groups, size_t count, millis limit,
                   struct error *err);
int acceptance_remove_pods(struct run *run, struct error *err);
/* For one that did not succeed. */
const char *group_trouble(const struct pod_group *group);
