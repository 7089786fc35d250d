/* gkube's own objects: where they live, and whether they are in place. */
#pragma once

/* An annotation on every object that gkube keeps as it wants it. */
#define APPLIED_HASH "gkube/applied"
/* And one on every object that an add-on created. */
#define OWNER_MARK "gkube/addon"

#include "base/json.h"

/* Names an object without its API's version: one that moves to a newer is the same object. */
const char *api_object_key(const json_t *object);
/* Its live counterpart among objects that were read, by path; or NULL. */
json_t *api_object_find(const json_t *objects, const json_t *wanted);
/* Whether `live` has all that `wanted` says. What the server or others added does not count. */
bool api_object_covers(const json_t *live, const json_t *wanted);
