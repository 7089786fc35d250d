/* The commands of ssh_config's `Match exec`. Safe on any thread. */
#pragma once

#include "base/clock.h"

enum match_result {
    MATCH_FAILED,
    MATCH_SUCCEEDED,
    MATCH_UNFINISHED, /* an interruption or prompt_deadline() came first */
};

/* Each line runs once in a process, and later calls get the same result. */
enum match_result match_exec(const char *line);
/* How long this thread has waited for such commands so far. */
millis match_exec_time(void);
