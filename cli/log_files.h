/* Where the logs of runs go, and how long they stay. */
#pragma once

#include "cli/cli.h"

/* Where logs and backups go unless the operator says otherwise, or NULL without a home. */
const char *state_folder(void);

/* Begins the run's log and sets `path`. In the state folder, this also removes old logs. */
FILE *log_open(const struct options *options, const char *cluster, const char **path,
               struct error *err);
