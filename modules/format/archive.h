/* A .tar.gz of texts. */
#pragma once

#include "base/json.h"

/* `files` has each text under its path, which goes below `directory`. The archive has mode 0600. */
int archive_write(const char *path, const char *directory, const json_t *files, struct error *err);
