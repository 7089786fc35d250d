/*
 * A Node's labels and taints. Those of one place are kept as one text, in kubectl's words
 * ("team=vision old-", "gpu=a100:NoSchedule"), which takes a tenth of the memory of a tree.
 */
#pragma once

#include "base/json.h"

/* Copies of an object of labels, or of an array of taints, with the words applied. */
json_t *labels_with(const json_t *labels, const char *words);
json_t *taints_with(const json_t *taints, const char *words);

/* The key (for a taint, KEY:EFFECT) to which two texts give different values, or NULL. */
const char *marks_conflict(const char *a, const char *b);
