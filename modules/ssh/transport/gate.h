/* Keeps the logins in flight to one sshd below the ten at which MaxStartups begins to drop them. */
#pragma once

#include "base/clock.h"

/*
 * Waits for a place among the logins through `gateway`. Safe on any thread. A place is given up
 * by itself after a few seconds, so that dead hosts behind one proxy do not hold up live ones.
 */
struct gate_pass {
    size_t place;
    uint64_t serial;
};
struct gate_pass gate_enter(const char *gateway);
void gate_leave(struct gate_pass pass);
