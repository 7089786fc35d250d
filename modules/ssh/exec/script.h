/* Wraps a script so that its output comes back between random markers, and parses that output. */
#pragma once

#include "base/str.h"

struct wrapping {
    const char *marker;
    bool keeps_environment; /* the login's PATH, locale, umask and directory */
    bool takes_input;       /* which may be sent once it has begun */
    bool can_be_stopped;    /* with its process group, by a line of input once it has begun */
    /* If not 0, there is only stdout: this much of stderr is held back, and follows it. */
    size_t errors_limit;
};

/* What to feed to `sh -s`. The status comes with the end of stderr, or of both streams. */
const char *script_wrap(const char *script, struct wrapping wrapping);

/* One output stream of a wrapped script. Starts as {0}. */
struct capture {
    struct strbuf received;
    bool has_begun, has_ended;
    size_t begin, end; /* of the script's own output */
    int status;
};

/* Returns how many of the bytes lie beyond the stream's end. */
size_t capture_add(struct capture *capture, const char *marker, const char *bytes, size_t length);
/* What the script has written so far; before it begins, what the login has. */
const char *capture_text(const struct capture *capture);
/* The same, with a '?' for each zero byte. */
const char *capture_whole_text(const struct capture *capture);
