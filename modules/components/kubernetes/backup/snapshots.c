#include "components/kubernetes/backup/snapshots.h"

#define STAMP_AND_ENDING "2026-01-31T120000Z" SNAPSHOT_ENDING

enum {
    HOUR = MINUTES(60),
    DAY = 24 * HOUR,
    STALE_AGE = 2 * DAY
};

const char *snapshot_stamp(const char *name)
{
    return name + strlen(name) - strlen(STAMP_AND_ENDING);
}

static millis age_of(const char *name, const struct facts *facts)
{
    const char *stamp = snapshot_stamp(name);
    millis age = clock_since(str_format("%.13s:%.2s:%.2sZ", stamp, stamp + 13, stamp + 15));
    return age == NEVER ? NEVER : age + SECONDS(facts->clock_offset);
}

static int newest_first(const void *a, const void *b)
{
    return strcmp(*(const char *const *)b, *(const char *const *)a);
}

static struct strlist names_on(const struct host *master, const struct facts *facts)
{
    struct strlist found = facts_found(facts, "snapshot"), names = {0};
    const char *prefix = str_format("%s-", master->name);
    STRLIST_EACH(name, found)
        if (str_starts(name, prefix) && strlen(name) == strlen(prefix) + strlen(STAMP_AND_ENDING) &&
            age_of(name, facts) != NEVER)
            strlist_add(&names, name);
    if (names.count)
        qsort(names.items, names.count, sizeof(*names.items), newest_first);
    return names;
}

static enum snapshot_state state_of(const struct snapshots *snapshots)
{
    if (!snapshots->newest)
        return snapshots->names.count || snapshots->is_unreadable ? SNAPSHOTS_UNKNOWN
                                                                  : SNAPSHOTS_NONE;
    if (snapshots->age > STALE_AGE)
        return SNAPSHOTS_STALE;
    return snapshots->has_timer ? SNAPSHOTS_OK : SNAPSHOTS_STOPPED;
}

struct snapshots snapshots_of(const struct host *master, const struct facts *facts)
{
    if (!facts)
        return (struct snapshots){SNAPSHOTS_UNKNOWN, .is_unreadable = true};
    struct service timer = facts_service(facts, SNAPSHOT_TIMER);
    struct strlist marks = facts_found(facts, "snapshots");
    struct snapshots snapshots = {.names = names_on(master, facts),
                                  .has_timer = timer.active && timer.enabled,
                                  .is_taking_one = strlist_has(marks, "running"),
                                  .is_unreadable = strlist_has(marks, "unreadable")};
    /* One from a time when the clock was ahead would look recent for ever. */
    STRLIST_EACH(name, snapshots.names) {
        if (age_of(name, facts) < -HOUR)
            continue;
        snapshots.newest = name;
        snapshots.age = MAX(age_of(name, facts), 0);
        break;
    }
    snapshots.state = state_of(&snapshots);
    return snapshots;
}

const char *snapshot_age_text(millis age)
{
    return age >= STALE_AGE ? str_count((size_t)(age / DAY), "day")
           : age >= HOUR    ? str_count((size_t)(age / HOUR), "hour")
                            : str_count((size_t)(age / MINUTES(1)), "minute");
}

const struct step step_snapshot_age = {
    .name = "snapshot-age",
    .applies = on_masters,
    .services = LIST_OF(SNAPSHOT_TIMER),
    .probes = LIST_OF("probes/snapshots.sh"),
    .is_check = true,
};
