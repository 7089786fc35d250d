#include "ssh/prompt.h"

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t clock_lock = PTHREAD_MUTEX_INITIALIZER;
static millis spent, began; /* `began` is 0 while nobody has the turn */
static _Atomic millis command_deadline = NEVER;

void prompt_begin(void)
{
    pthread_mutex_lock(&turn);
    pthread_mutex_lock(&clock_lock);
    began = clock_now();
    pthread_mutex_unlock(&clock_lock);
}

void prompt_end(void)
{
    pthread_mutex_lock(&clock_lock);
    spent += clock_now() - began;
    began = 0;
    pthread_mutex_unlock(&clock_lock);
    pthread_mutex_unlock(&turn);
}

millis prompt_time(void)
{
    pthread_mutex_lock(&clock_lock);
    millis total = spent + (began ? clock_now() - began : 0);
    pthread_mutex_unlock(&clock_lock);
    return total;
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
