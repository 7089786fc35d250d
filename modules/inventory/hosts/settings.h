/*
 * Settings that may be given at the top level and on a host. They are one flat object, keyed
 * "ssh.port", so that inheriting and comparing go key by key. "labels" and "taints" are each one
 * string of words in kubectl's syntax ("team=vision old-", "gpu=a100:NoSchedule"), which takes a
 * tenth of the memory of a tree.
 */
#pragma once

#include "base/table.h"
#include "inventory/cluster.h"
#include "inventory/field.h"

/* Values that many hosts share are stored once. Begins zeroed. */
struct shared_settings {
    struct table values, fingerprints;
    json_t *labels, *taints; /* the inherited ones */
};

/* The target of these readers is a struct whose first member is the settings object. */
int read_ssh(const struct field *field, void *target);
int read_driver(const struct field *field, void *target);
int read_data_dir(const struct field *field, void *target);
int read_labels(const struct field *field, void *target);
int read_taints(const struct field *field, void *target);
extern const struct key gpu_keys[], toolkit_keys[];

/* Rejects an `ssh` under `map` that is too large to copy for each host. */
int settings_check_size(const struct field *map);

/* Stores a setting in such a target, and returns 0. */
int setting_store(void *target, const char *key, json_t *value);

/* field_by_key() into `settings`. A value that another host already has is shared. */
int settings_read_shared(const struct field *field, const struct key *keys, json_t *settings,
                         struct shared_settings *shared);

/* The first key that both have with different values, or NULL. */
const char *settings_conflict(const json_t *a, const json_t *b);
/* Merges two that have no conflict. */
json_t *settings_join(const json_t *a, const json_t *b);
void settings_apply(const json_t *inherited, const json_t *own, struct shared_settings *shared,
                    struct host *host);

/* labels.c: copies of an object of labels, or of an array of taints, with the words applied. */
json_t *labels_with(const json_t *labels, const char *words);
json_t *taints_with(const json_t *taints, const char *words);
/* The key (for a taint, KEY:EFFECT) to which two strings give different values, or NULL. */
const char *words_conflict(const char *a, const char *b);
