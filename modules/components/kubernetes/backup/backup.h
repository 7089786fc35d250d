/* The steps that take etcd's snapshots, and restore a backup. */
#pragma once

#include "components/component.h"

/* The members of a backup. */
#define BACKUP_SNAPSHOT "etcd.db"
#define BACKUP_FILES "kubernetes.tar"

extern const struct step step_snapshots, step_undo_snapshots, step_restore_unpack,
    step_restore_withdraw, step_restore;
