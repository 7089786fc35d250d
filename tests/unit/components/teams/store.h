/* An API server's objects, which the teams' steps read and change. */
#pragma once

#include "tests/unit/components/context.h"

#include "components/teams/teams.h"

struct store {
    struct step_context *ctx;
    json_t *objects; /* by path */
};

struct store *store_new(const char *settings);
void store_set_inventory(struct store *store, const char *settings);
json_t *store_add(struct store *store, const char *yaml);
json_t *store_get(const struct store *store, const char *kind, const char *namespace,
                  const char *name);
/* The context, with what the step reads. */
struct step_context *store_read(struct store *store, const struct step *step);
struct plan *store_plan(struct store *store, const struct step *step);
/* The first `count` actions of a plan. */
void store_follow(struct store *store, const struct plan *plan, size_t count);
struct plan *store_run(struct store *store, const struct step *step);
/* All of the teams' steps but Helm's. It returns their summaries. */
const char *store_up(struct store *store);
const char *harms_of(const struct plan *plan);
