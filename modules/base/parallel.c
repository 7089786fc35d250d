#include "base/parallel.h"

#include <stdatomic.h>

pthread_mutex_t *mutex_acquire(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

void mutex_release(pthread_mutex_t *const *mutex)
{
    pthread_mutex_unlock(*mutex);
}

struct loop {
    void (*work)(size_t index, void *context);
    void *context;
    size_t count;
    atomic_size_t next;
};

static void *run_worker(void *argument)
{
    struct loop *loop = argument;
    WITHIN(arena_new());
    for (size_t index; (index = loop->next++) < loop->count;)
        loop->work(index, loop->context);
    return arena_current();
}

void parallel_for(size_t count, size_t width, void (*work)(size_t index, void *context),
                  void *context)
{
    struct loop loop = {work, context, count, 0};
    size_t wanted = MIN(count, width), started = 0;
    pthread_t *threads = NEW_ARRAY(pthread_t, wanted);
    while (started + 1 < wanted && !pthread_create(&threads[started], NULL, run_worker, &loop))
        started++;
    arena_absorb(run_worker(&loop));
    while (started--) {
        void *arena;
        pthread_join(threads[started], &arena);
        arena_absorb(arena);
    }
}
