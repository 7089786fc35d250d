/* Work on one host outside any step, for commands that take files from it. */
#pragma once

#include "engine/run.h"

struct host_session {
    struct run *run;
    const struct host *host;
    const char *step; /* for events */
    struct remote *remote;
};

int session_open(struct host_session *session, struct error *err);
/* Removes `directory` from the host first, unless that is NULL. */
void session_close(struct host_session *session, const char *directory);
void session_announce(const struct host_session *session, const char *summary);
/* The script's output; NULL unless it succeeds. */
const char *session_run(struct host_session *session, const char *summary, const char *script,
                        struct error *err);
/* Streams a file of the host into a temporary one here. The caller checks what arrives. */
int session_download(struct host_session *session, const char *path, int descriptor,
                     struct error *err);
/* Streams a file of the host into a pack. */
int session_fetch(struct host_session *session, const char *path, struct pack_writer *writer,
                  const char *name, struct error *err);
