/* gkube's own objects: where they live, whether they are in place, and older servers. */
#pragma once

#include "base/json.h"

/* Names an object without its API's version: one that moves to a newer is the same object. */
const char *api_object_key(const json_t *object);
/* Its live counterpart among objects that were read, by path; or NULL. */
json_t *api_object_find(const json_t *objects, const json_t *wanted);
/* Whether `live` has all that `wanted` says. What the server or others added does not count. */
bool api_object_covers(const json_t *live, const json_t *wanted);
/* Leaves out what that version's server lacks. False if it lacks the object's very kind. */
bool api_object_fit(json_t *object, const char *kubernetes_version);
