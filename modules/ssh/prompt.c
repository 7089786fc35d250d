#include "ssh/prompt.h"

#include "base/parallel.h"

static pthread_mutex_t prompt_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t clock_lock = PTHREAD_MUTEX_INITIALIZER;
static millis spent, began; /* `began` is 0 while no prompt is open */
static _Atomic millis command_deadline = NEVER;

void prompt_begin(void)
{
    pthread_mutex_lock(&prompt_lock);
    WITH_LOCK(&clock_lock);
    began = clock_now();
}

void prompt_end(void)
{
    WITH_LOCK(&clock_lock);
    spent += clock_now() - began;
    began = 0;
    pthread_mutex_unlock(&prompt_lock);
}

millis prompt_time(void)
{
    WITH_LOCK(&clock_lock);
    return spent + (began ? clock_now() - began : 0);
}

void prompt_set_deadline(millis deadline)
{
    command_deadline = deadline;
}

millis prompt_deadline(void)
{
    return command_deadline;
}

millis prompt_extend(millis deadline, millis waited)
{
    millis end = command_deadline;
    return deadline >= end ? deadline : deadline + MIN(waited, end - deadline);
}
