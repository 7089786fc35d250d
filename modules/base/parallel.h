#pragma once

#include <pthread.h>

#include "base/arena.h"

/* WITH_LOCK(&mutex) holds it from there to the end of the block. */
#define WITH_LOCK(mutex) \
    CLEANUP(mutex_release) __attribute__((unused)) pthread_mutex_t *held_lock = mutex_acquire(mutex)
pthread_mutex_t *mutex_acquire(pthread_mutex_t *mutex);
void mutex_release(pthread_mutex_t *const *mutex);

/*
 * Calls `work` for each index below `count`, in order, on up to `width` threads of which the
 * caller's is one. What it allocates ends up in the caller's arena.
 */
void parallel_for(size_t count, size_t width, void (*work)(size_t index, void *context),
                  void *context);
