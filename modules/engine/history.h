/*
 * Who changed the cluster, kept in its record. An entry has the run's author (`user`, `command`,
 * `inventory`, `inventory_sha256`), its `time`, and the `steps` and `hosts` that it set out to
 * change.
 */
#pragma once

#include "engine/run.h"

/* Adds the workflow's predicted changes to the run's entry. False if that is still to be done. */
bool history_record(struct run *run);
/* The entries that the run found, the newest first. */
json_t *history_entries(const struct run *run);
/* The entry of the last other run that changed what this task is about to; or NULL. */
const json_t *history_last_change(const struct run *run, const struct task *task);
/* "alice@ws, with `gkube up` and /srv/inventory.yml (sha256 1a2b3c4d), at 2027-01-02T10:00:00Z" */
const char *history_entry_text(const json_t *entry);
