/* Scenes and runs made from a few lines of facts, and short ways to look at what steps decide. */
#pragma once

#include "tests/unit/test.h"

#include "diagnosis/diagnosis.h"

/* Lines as templates/host/facts.sh prints them. */
#define T4_CARD "pci 0000:01:00.0 0x030200 0x1eb8 \n"
#define DRIVER_LOADED                                                            \
    "driver-loaded NVRM version: NVIDIA UNIX x86_64 Kernel Module  580.95.05 \n" \
    "module nvidia\nmodule nvidia_uvm\n"
#define WORKING_T4 \
    T4_CARD DRIVER_LOADED "driver-installed 580.95.05\nsmi GPU-aa, 15360, Tesla T4\nsmi =0\n"
#define UBUNTU "os ubuntu\nos-version 24.04\n"
#define JOINED "path " KUBELET_CONF "\npath " JOINED_MARK "\n"
#define CONTROL_PLANE "path " ETCD_DATA "\npath " CLUSTER_CA_KEY "\n"
#define RUNNING(name)                                          \
    "unit \nunit Id=" name ".service\nunit LoadState=loaded\n" \
    "unit ActiveState=active\nunit UnitFileState=enabled\n"
#define INSTALLED(name, version) "package " name " install installed " version "\n"

/* Inventory settings. */
#define WITH_DOCKER "runtime: docker\nkubernetes: {version: 1.23.17}\n"

/* A bare Debian 12 host, as far as `lines` do not say otherwise. */
struct facts *facts_of(const char *lines);
/* `lines`, and after them a file. */
const char *with_file(const char *lines, const char *path, const char *text);
/* The master m1 (192.0.2.10) and the worker n1 (192.0.2.21), with top-level `settings`. */
struct cluster *cluster_of(const char *settings);
/* The message and the hint with which such an inventory is refused. */
const char *inventory_refusal(const char *settings);
json_t *tree_of(const char *yaml);
void merge_patch(json_t *target, const json_t *patch);

struct step_context *master_context(const char *settings, const char *lines);
struct step_context *worker_context(const char *settings, const char *lines);
/* Right for the kinds that tests use. */
const char *api_object_path(const json_t *object);
void context_add_object(struct step_context *ctx, const char *path, json_t *object);
/* Makes the scene show the plan's files and applied objects. */
void context_follow(struct step_context *ctx, const struct plan *plan);
/* The same, with its patches of the cluster's record, and Deployments that run. */
void context_carry_out(struct step_context *ctx, const struct step *step);
/* Someone else writes a file. */
void context_set_file(struct step_context *ctx, const char *path, const char *text);
/* Follows a step's plan, and keeps each file's first original as put-file.sh does. */
void context_run(struct step_context *ctx, const struct step *step);
/* A run as observation leaves it, before identities are checked. */
struct run *run_of(const struct workflow *workflow, const char *master, const char *worker);

/* These fail the test if the step refuses, or if it does not. */
struct plan *plan_of(const struct step *step, const struct step_context *ctx);
const struct error *refusal_of(const struct step *step, const struct step_context *ctx);

const char *summaries(const struct plan *plan); /* joined by "; " */
const char *notes_of(const struct plan *plan);
/* These fail the test if there is no such thing. */
const struct action *action_with(const struct plan *plan, const char *part_of_summary);
const char *text_written(const struct plan *plan, const char *path);
const char *script_variable(const struct action *action, const char *name);

#define assert_plan(step, ctx, expected) \
    assert_string_equal(summaries(plan_of(step, ctx)), expected)
#define assert_tree(value, yaml) \
    assert_string_equal(json_compact(value), json_compact(tree_of(yaml)))

/* Those with different steps. It ends with {0}. */
extern const struct named_workflow {
    const char *name;
    const struct workflow *workflow;
} all_workflows[];
const struct step *step_named(const char *name); /* of `up` */
