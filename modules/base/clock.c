#include "base/clock.h"

#include <ctype.h>
#include <stdatomic.h>

#include "base/str.h"

static atomic_bool interrupted;

millis clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return SECONDS(now.tv_sec) + now.tv_nsec / 1000000;
}

void clock_sleep(millis duration)
{
    millis end = clock_now() + duration;
    for (millis left = duration; left > 0 && !interrupted; left = end - clock_now())
        nanosleep(&(struct timespec){.tv_nsec = MIN(left, 100) * 1000000}, NULL);
}

void clock_wait(pthread_cond_t *condition, pthread_mutex_t *lock, millis duration)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    millis total = until.tv_nsec / 1000000 + duration;
    until.tv_sec += total / 1000;
    until.tv_nsec = total % 1000 * 1000000;
    pthread_cond_timedwait(condition, lock, &until);
}

const char *clock_timestamp(millis offset)
{
    time_t moment = time(NULL) + offset / 1000;
    struct tm parts;
    char text[32];
    strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&moment, &parts));
    return str_copy(text);
}

millis clock_since(const char *timestamp)
{
    struct tm moment = {0};
    const char *rest = timestamp ? strptime(timestamp, "%Y-%m-%dT%H:%M:%S", &moment) : NULL;
    if (!rest)
        return NEVER;
    rest += strspn(rest, ".0123456789");
    if (*rest && !strptime(rest, "%z", &moment))
        return NEVER;
    long offset = moment.tm_gmtoff;
    return SECONDS(time(NULL) - timegm(&moment) + offset);
}

bool duration_parse(const char *text, millis *duration)
{
    millis total = 0;
    const char *rest = text;
    do {
        char *unit;
        long count = isdigit((unsigned char)*rest) ? strtol(rest, &unit, 10) : -1;
        if (count < 0 || count > 1000000)
            return false;
        if (*unit == 's' || (!*unit && rest == text))
            total += SECONDS(count);
        else if (*unit == 'm' || *unit == 'h' || *unit == 'd')
            total += MINUTES(count * (*unit == 'd' ? 24 * 60 : *unit == 'h' ? 60 : 1));
        else
            return false;
        rest = *unit ? unit + 1 : unit;
    } while (*rest);
    *duration = total;
    return true;
}

const char *duration_text(millis duration)
{
    long seconds = (long)(duration / 1000);
    if (seconds < 10)
        return str_format("%ld.%lds", seconds, (long)(duration % 1000 / 100));
    if (seconds < 60)
        return str_format("%lds", seconds);
    if (seconds < 3600)
        return str_format("%ldm%02lds", seconds / 60, seconds % 60);
    return str_format("%ldh%02ldm", seconds / 3600, seconds / 60 % 60);
}

void interrupt_request(void)
{
    interrupted = true;
}

void interrupt_forget(void)
{
    interrupted = false;
}

bool interrupt_requested(void)
{
    return interrupted;
}

int deadline_check(millis deadline, const char *awaited, struct error *err)
{
    if (interrupted)
        return fail(err, ERROR_INTERRUPTED, "interrupted while waiting for %s", awaited);
    if (clock_now() >= deadline)
        return fail(err, ERROR_TIMEOUT, "timed out waiting for %s", awaited);
    return 0;
}
