/* Splits a line as Python's shlex does for Ansible: quotes and backslashes, and no expansion. */
#pragma once

#include "base/str.h"

struct shell_words {
    struct strlist words;
    int *columns; /* where each begins, in characters from 1 */
};

/* With `comments`, an unquoted # ends the line, even inside a word. Returns the error or NULL. */
const char *shell_words_split(const char *line, bool comments, struct shell_words *split);
