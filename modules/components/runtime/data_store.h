/* The directories in which containerd and Docker keep their data. */
#pragma once

#include "components/component.h"

#define STORE_PROBE "probes/data-dir.sh"
/* In gkube's drop-in, which is also its record of the directory. */
#define MOUNT_SETTING "RequiresMountsFor="
#define HAD_DATA "# It has the data from before the cluster, so `gkube down` leaves it.\n"

struct store {
    const char *name, *key, *config, *drop_in;
    const char *mark;         /* of an unfinished move: its two directories, each on a line */
    const char *const *flags; /* of the daemon: with these, the file does not decide */
};

enum {
    STORE_COUNT = 2
};
extern const struct store stores[STORE_COUNT];
#define CONTAINERD_STORE (&stores[0])
#define DOCKER_STORE (&stores[1])
#define EACH_STORE(store) \
    for (const struct store *(store) = stores; (store) < stores + STORE_COUNT; (store)++)

/* What a step must read for all this. */
extern const char *const store_files[];

/* The probe's first line about a store or a directory, or NULL. */
const char *store_finding(const struct facts *facts, const char *subject, const char *suffix);
/* Sets the directory in the runtime's configuration. A `root` of NULL leaves it to the runtime. */
int plan_store_root(struct plan *plan, const struct store *store, const json_t *root,
                    struct error *err);
