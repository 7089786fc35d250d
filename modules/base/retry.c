#include "base/retry.h"

#include <poll.h>

static bool pause_with(void (*sleep_for)(millis duration), struct retry *retry)
{
    millis left = retry->deadline - clock_now();
    if (left <= 0)
        return false;
    sleep_for(MIN(retry->pause, left));
    if (retry->longest_pause)
        retry->pause = MIN(retry->pause * 2, retry->longest_pause);
    return true;
}

bool retry_again(struct retry *retry)
{
    return pause_with(clock_sleep, retry) && !interrupt_requested();
}

int retry_wait(struct retry *retry, const char *awaited, struct error *err)
{
    return retry_again(retry) ? 0 : deadline_check(retry->deadline, awaited, err);
}

static void sleep_despite_interrupt(millis duration)
{
    poll(NULL, 0, (int)duration);
}

bool retry_despite_interrupt(struct retry *retry)
{
    return pause_with(sleep_despite_interrupt, retry);
}
