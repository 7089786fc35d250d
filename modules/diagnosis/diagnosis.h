/* `gkube doctor`. */
#pragma once

#include "engine/run.h"

extern const struct step step_doctor;

/* What --skip-check takes. */
struct strlist doctor_names(void);

struct finding {
    const struct host *host;
    struct error error; /* with its `check` */
};

struct findings {
    struct finding *items;
    size_t count;
    json_t *unknown; /* by host: the checks that could not be made */
};

/* For a run of workflow_doctor that has been observed and predicted. */
struct findings doctor_examine(struct run *run);
/* The files of a support archive, as an object of texts. They hold no secrets. */
json_t *doctor_report(struct run *run);

void doctor_check_host(const struct step_context *ctx, struct findings *findings);
/* Arrays of {name, role, evidence} by Node name, "" for pods without a node. */
json_t *list_unhealthy_pods(struct run *run, struct error *err);
