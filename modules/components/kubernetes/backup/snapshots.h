/* The daily snapshots that a master keeps. */
#pragma once

#include "components/component.h"

#define SNAPSHOT_DIR "/var/backups/gkube"
#define SNAPSHOT_SERVICE "gkube-snapshot.service"
#define SNAPSHOT_TIMER "gkube-snapshot.timer"
#define SNAPSHOT_ENDING ".backup"

/* It only gathers the facts for snapshots_of(). */
extern const struct step step_snapshot_age;

/* From the best to the worst. */
enum snapshot_state {
    SNAPSHOTS_OK,
    SNAPSHOTS_STOPPED, /* the newest is recent, but the timer does not run */
    SNAPSHOTS_UNKNOWN,
    SNAPSHOTS_STALE,
    SNAPSHOTS_NONE,
};

struct snapshots {
    enum snapshot_state state;
    struct strlist names; /* the newest first */
    const char *newest;   /* NULL if there is none, or all are dated in the future */
    millis age;           /* of that one, by the master's own clock */
    bool has_timer, is_taking_one, is_unreadable;
};

/* `facts` is NULL for a master that could not be read. */
struct snapshots snapshots_of(const struct host *master, const struct facts *facts);
/* The part of a name that orders snapshots of any master by their time. */
const char *snapshot_stamp(const char *name);
/* "5 minutes", "3 days" */
const char *snapshot_age_text(millis age);
