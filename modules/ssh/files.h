/* The files on this machine that logins read. */
#pragma once

#include "inventory/cluster.h"

/* An object: for each path what it is, as in "an SSH key". They need not exist. */
json_t *login_files(const struct cluster *cluster);
