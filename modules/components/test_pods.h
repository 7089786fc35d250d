/* Test pods, and the record on a Node that lets the next run skip the same test. */
#pragma once

#include "components/component.h"

struct test {
    const char *name, *summary, *image, *expected, *hint;
    const char *key, *fingerprint; /* the Node's annotation that records a pass */
    json_t *command, *env, *resources;
    const char *claim; /* in kube-system, mounted at /data; or NULL */
    bool is_gpushare;
    bool claims_gpu; /* through DRA, in place of `resources` */
};
/* Runs the pod on the host's node, and records nothing. */
void plan_test_pod(struct plan *plan, struct test test);
/* The same, unless the Node records a pass with this software and these `parts`. */
int plan_test_once(struct plan *plan, struct test test, json_t *parts, struct error *err);

/* The parts of plan_test_once(). */
const char *test_fingerprint(const struct step_context *ctx, json_t *parts);
bool is_verified(const struct step_context *ctx, const char *key, const char *fingerprint);
void plan_test(const struct step_context *ctx, struct plan *plan, struct test test);
