/* Runs a command of gkube in a child process, in the test's home directory. */
#pragma once

#include "engine/step.h"
#include "tests/unit/ssh/sshd.h"
#include "tests/unit/test.h"

/* What the last one printed. */
extern const char *out, *errors;

/* With `terminal` NULL, the output goes to files. */
pid_t start_gkube(const char *terminal, const char *command, const char *const *words);
/* With descriptors for stdout and stderr; -1 leaves one to its file. */
pid_t start_gkube_into(int output, int progress, const char *command, const char *const *words);
int unread_pipe(void);   /* whose reader has left */
int finish(pid_t child); /* its exit status */
/* Both, for words that are separated by blanks. */
int gkube(const char *format, ...) PRINTF(1);
