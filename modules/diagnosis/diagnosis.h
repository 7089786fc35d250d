/* Named checks that only look: preflight before the first change, and doctor at any time. */
#pragma once

#include "engine/run.h"

extern const struct step step_preflight, step_doctor, step_unfinished;

/* What --skip-check takes. docs/troubleshooting.md has a row for each. */
struct strlist preflight_names(void);
struct strlist doctor_names(void);

struct finding {
    const struct host *host;
    struct error error; /* with its `check` */
};

struct findings {
    struct finding *items;
    size_t count;
};

/* For a run of workflow_doctor that has been observed and predicted. */
struct findings doctor_examine(struct run *run);
/* The files of a support archive, as an object of texts. They hold no secrets. */
json_t *doctor_report(struct run *run);
