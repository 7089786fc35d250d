/* Work on one host outside any step, for commands that take files from it. */
#pragma once

#include "engine/run.h"

struct courier {
    struct run *run;
    const struct host *host;
    const char *step; /* for events */
    struct remote *remote;
};

int courier_open(struct courier *courier, struct error *err);
/* Removes `folder` from the host first, unless that is NULL. */
void courier_close(struct courier *courier, const char *folder);
void courier_announce(const struct courier *courier, const char *summary);
/* The script's output; NULL unless it succeeds. */
const char *courier_run(struct courier *courier, const char *summary, const char *script,
                        struct error *err);
/* Streams a file of the host into a temporary one here. The caller checks what arrives. */
int courier_download(struct courier *courier, const char *path, int descriptor, struct error *err);
/* Streams a file of the host into a pack. */
int courier_fetch(struct courier *courier, const char *path, struct pack_writer *writer,
                  const char *name, struct error *err);
